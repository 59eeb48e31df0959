//! HTTPS to a server with a private authority, directly and through a proxy.

use oda_tests::{Fixture, KEY, Process, Reply, programs, repository};

#[test]
fn ca_file_trusts_a_private_authority_and_one_handshake_serves_the_turn() {
    let oda = Fixture::new();
    let front = Front::start(&oda, "IP:127.0.0.1");
    // A relative path counts from the configuration file.
    oda.config("providers.mock.ca_file = 'authority.pem'");
    check_turn(&oda);
    assert_eq!(front.process.wait_for_stdout("handshake").matches("handshake").count(), 1);
}

#[test]
fn the_systems_authorities_are_trusted() {
    let oda = Fixture::new();
    let _front = Front::start(&oda, "IP:127.0.0.1");
    check_turn(oda.env("SSL_CERT_FILE", oda.home.join("authority.pem")));
}

#[test]
fn an_unknown_authority_is_refused_and_the_remedy_named() {
    let oda = Fixture::new();
    let _front = Front::start(&oda, "IP:127.0.0.1");
    oda.run(&["run", "Hi"]).failure().says("certificate").says("ca_file");
    assert_eq!(oda.mock.connections(), 0);
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let oda = Fixture::new();
    let _front = Front::start(&oda, "DNS:other.test");
    oda.config("providers.mock.ca_file = 'authority.pem'").run(&["run", "Hi"]).failure().says("certificate");
    assert_eq!(oda.mock.connections(), 0);
}

#[test]
fn a_ca_file_that_is_missing_or_holds_no_certificate_is_named() {
    let oda = Fixture::new();
    let _front = Front::start(&oda, "IP:127.0.0.1");
    oda.write(oda.home.join("notes.pem"), "no certificate here");
    for file in ["missing.pem", "notes.pem"] {
        oda.config(&format!("providers.mock.ca_file = '{file}'")).run(&["run", "Hi"]).failure().says(file);
    }
}

#[test]
fn a_ca_file_may_be_saved_on_windows() {
    let oda = Fixture::new();
    let _front = Front::start(&oda, "IP:127.0.0.1");
    let authority = oda.home.join("authority.pem");
    oda.write(&authority, format!("\u{feff}{}", oda.read(&authority).replace('\n', "\r\n")));
    check_turn(oda.config("providers.mock.ca_file = 'authority.pem'"));
}

#[test]
fn a_proxy_carries_one_tunnel_and_never_sees_the_key() {
    let oda = Fixture::new();
    let front = Front::start(&oda, "IP:127.0.0.1");
    oda.config("providers.mock.ca_file = 'authority.pem'");
    oda.unset("NO_PROXY").env("HTTPS_PROXY", format!("http://user:pass@127.0.0.1:{}", front.proxy_port));
    check_turn(&oda);
    let seen = front.process.wait_for_stdout("handshake");
    assert_eq!(seen.matches("CONNECT 127.0.0.1:").count(), 1, "{seen}");
    assert!(seen.contains("Basic dXNlcjpwYXNz") && !seen.contains(KEY), "{seen}");

    check_turn(oda.env("NO_PROXY", "127.0.0.1"));
    assert_eq!(front.process.stdout().matches("CONNECT").count(), 1);
}

#[track_caller]
fn check_turn(oda: &Fixture) {
    oda.mock.script([Reply::bash("true"), Reply::bash("true"), Reply::text("Safe and sound.")]);
    assert_eq!(oda.run(&["run", "Go"]).success().stdout, "Safe and sound.\n");
}

/// A TLS server and a proxy in front of the mock. Its authority is `authority.pem` in Oda's home.
pub(super) struct Front {
    pub(super) url: String,
    process: Process,
    proxy_port: String,
}

impl Front {
    /// Issues a certificate for `name`, starts the servers and aims the provider entry at them.
    pub(super) fn start(oda: &Fixture, name: &str) -> Self {
        let issue = |arguments: &str| {
            let mut openssl = oda.program("openssl");
            openssl
                .current_dir(&oda.home)
                .args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
            Process::spawn(openssl.args(arguments.split_whitespace())).finish().success();
        };
        issue("-subj /CN=authority -keyout authority.key -out authority.pem");
        issue(&format!(
            "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key
             -addext basicConstraints=CA:FALSE -addext subjectAltName={name}"
        ));

        let mut python = oda.program(programs::python());
        python.current_dir(&oda.home).arg(repository().join("tests/e2e/providers/tls_front.py"));
        let process = Process::spawn(python.args(["server.pem", "server.key", &oda.mock.address().port().to_string()]));
        let announcement = process.wait_for_stdout("ready");
        let ports: Vec<&str> = announcement.split(' ').collect();
        let url = format!("https://127.0.0.1:{}", ports[0]);
        oda.config(&format!("providers.mock.base_url = '{url}'"));
        Self { url, proxy_port: ports[1].to_owned(), process }
    }
}
