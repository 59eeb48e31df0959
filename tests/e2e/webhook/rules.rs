//! What stops the start, and which rules a delivery matches.

use std::net::TcpListener;

use oda_tests::Fixture;

use super::{Delivery, SECRET_VARIABLE, Server, prompt_of, pull_request, with_rules};

#[track_caller]
fn check_does_not_start(oda: &Fixture, faults: &[&str]) {
    let output = faults.iter().fold(oda.run(&["webhook"]).failure(), |output, fault| output.says(fault));
    assert!(output.stderr.lines().count() == 1 && !output.stderr.contains("listening"), "{output}");
}

/// The ids of the rules that have opened a chat, sorted.
fn rules_that_ran(oda: &Fixture) -> Vec<String> {
    let rule = |session: &String| prompt_of(oda, session)["source"]["ruleId"].as_str().unwrap().to_owned();
    let mut rules: Vec<String> = oda.session_ids().iter().map(rule).collect();
    rules.sort();
    rules
}

#[test]
fn an_unset_or_empty_secret_stops_the_start() {
    let oda = with_rules(&[""]);
    check_does_not_start(oda.env(SECRET_VARIABLE, ""), &[SECRET_VARIABLE]);
    check_does_not_start(oda.unset(SECRET_VARIABLE), &[SECRET_VARIABLE]);
}

#[test]
fn a_taken_address_or_a_bad_path_stops_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    check_does_not_start(
        with_rules(&[""]).config(&format!("webhook.listen = '{address}'")),
        &[&address, "webhook.listen"],
    );
    check_does_not_start(with_rules(&[""]).config("webhook.path = 'github'"), &["webhook.path"]);
}

#[test]
fn a_bad_rule_stops_the_start_and_is_named() {
    for (keys, fault) in [
        ("promt = 'x'", "promt"),
        ("prompt = ' '", "prompt"),
        ("title = ''", "title"),
        ("event = 3", "event"),
        ("prompt = 'See {{number'", "{{ without }}"),
        ("title = '{{pull_request..title}}'", "{{pull_request..title}}"),
        ("mode = 'root'", "root"),
        ("model = 'model'", "PROVIDER/MODEL"),
        ("model = 'nobody/model'", "nobody"),
        ("workspace = 'absent'", "absent"),
        ("workspace = 'config.toml'", "not a folder"),
        ("workspace = '{{repository.name}}'", "workspace"),
    ] {
        check_does_not_start(&with_rules(&["id = 'fine'", keys]), &["rule \"review\"", fault]);
    }
    check_does_not_start(&with_rules(&["", ""]), &["rule \"review\"", "same id"]);
    check_does_not_start(with_rules(&[]).config("webhook.rules = [{event = 'push'}]"), &["rule number 1", "id"]);
}

#[test]
fn help_starts_no_server() {
    let output = Fixture::new().spawn(&["webhook", "--help"]).wait().success().says("[[webhook.rules]]");
    assert_eq!(output.stdout, "");
}

#[test]
fn every_rule_whose_conditions_hold_opens_a_chat_of_its_own() {
    let oda = with_rules(&[
        "id = 'any'",
        "id = 'exact'\naction = 'opened'\nrepository = 'acme/app'",
        "id = 'other-event'\nevent = 'issues'",
        "id = 'other-action'\naction = 'closed'",
        "id = 'other-repository'\nrepository = 'acme/app2'",
    ]);
    let server = Server::start(&oda);
    assert_eq!(server.send(&Delivery::of("d0", &pull_request("x")).with("X-GitHub-Event", "push")), 202);
    assert_eq!(server.deliver("d1"), 202);
    assert_eq!(server.send(&Delivery::signed("d2", "{\"number\": 8}")), 202);
    server.wait_for_lines(3, " completed");
    server.stop();
    assert_eq!(rules_that_ran(&oda), ["any", "any", "exact"]);
}

#[test]
fn a_rule_that_fails_is_logged_and_the_others_run() {
    let oda = with_rules(&["id = 'field'\ntitle = '{{issue.title}}'", "id = 'folder'\nworkspace = '../outside'", ""]);
    let server = Server::start(&oda);
    std::fs::remove_dir(&oda.outside).unwrap();
    assert_eq!(server.deliver("d1"), 202);
    server.wait_for_lines(1, " completed");
    server.stop().says("rule \"field\": the payload has no field issue.title").says("rule \"folder\": ");
    assert_eq!(rules_that_ran(&oda), ["review"]);
}
