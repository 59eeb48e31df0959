//! The manual's rule and its trial delivery, run from the page itself.

use oda_tests::{Process, repository};

use super::{Server, prompt_of, with_rules};

#[test]
fn the_manuals_delivery_matches_the_manuals_rule() {
    let oda = with_rules(&[]);
    let page = oda.read(repository().join("docs/webhooks.md"));
    let example = |part: &str| {
        let block = page.split("```").skip(1).step_by(2).find(|block| block.contains(part)).unwrap();
        block.split_once('\n').unwrap().1
    };
    oda.config(&example("[[webhook.rules]]").replace("/srv/app", "../workspace"));
    let server = Server::start(&oda);
    let trial = example("curl").replace("127.0.0.1:3081", &server.address);
    assert_eq!(Process::spawn(oda.program("sh").args(["-ec", &trial])).finish().success().stdout, "accepted\n");
    server.wait_for_lines(1, " completed");
    assert!(prompt_of(&oda, &oda.session_ids()[0]).to_string().contains(">Fix it</untrusted>"));
}
