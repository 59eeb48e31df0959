//! The example in `docs/sdk.md`.

use oda_tests::{Fixture, Process, examples, programs};

#[test]
fn the_client_prints_the_answer() {
    let oda = Fixture::new();
    let [example] = &examples("docs/sdk.md", "python")[..] else { panic!("expected one example") };
    let script = oda.write("client.py", example.replace(r#"["oda","#, &format!("[{:?},", programs::oda())));
    let output = Process::spawn(oda.program(programs::python()).arg(script)).finish().success();
    assert!(output.stdout.ends_with(&format!("{}\ncompleted\n", oda.log("demo").answer())), "{}", output.stdout);
}
