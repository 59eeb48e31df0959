//! `oda doctor`.

use oda_tests::{Fixture, KEY, Output, Process, ROUTE, Reply, assert_has};

use super::machine::Machine;

fn doctor(oda: &Fixture, machine: Machine) -> Output {
    Process::spawn(&mut machine.command(oda, &["doctor"])).finish()
}

#[test]
fn it_says_what_each_machine_enforces() {
    let oda = Fixture::new();
    let report = doctor(&oda, Machine::User).success().stdout;
    assert_has(&report, &["Landlock", "and namespaces", ROUTE, "MOCK_API_KEY", ".git/hooks"]);
    assert!(!report.contains(KEY) && !report.contains("fail"), "{report}");
    assert_has(&doctor(&oda, Machine::NoNamespaces).success().stdout, &["alone", "not enforced", "sysctl"]);
    assert_has(&doctor(&oda, Machine::NoLandlock).failure().stdout, &["fail", "no Landlock", "danger-full-access"]);
    assert_eq!((oda.mock.requests().len(), oda.session_ids().len()), (0, 0));
}

#[test]
fn it_names_what_is_missing_and_the_remedy() {
    let oda = Fixture::new();
    oda.config("terminal.shell_path = '/nowhere/shell'\nplugins.gone.path = 'gone.wasm'");
    oda.env("ODA_SESSIONS_DIR", oda.write("a-file", "").join("sessions"));
    assert_has(&oda.run(&["doctor"]).failure().stdout, &["/nowhere/shell", "gone.wasm", "ODA_SESSIONS_DIR"]);

    std::fs::remove_file(oda.config_path()).unwrap();
    assert_has(&oda.run(&["doctor"]).stdout, &["oda login"]);
}

#[test]
fn a_probe_makes_one_real_request() {
    let oda = Fixture::new();
    oda.mock.push(Reply::text("pong"));
    assert_has(&oda.run(&["doctor", "--probe", ROUTE]).success().stdout, &["pong"]);
    oda.mock.push(Reply::error(401, "bad key"));
    assert_has(&oda.run(&["doctor", "--probe", ROUTE]).failure().stdout, &["bad key"]);
    assert_eq!(oda.mock.requests().len(), 2);
}
