//! `oda webhook`, driven over HTTP as GitHub drives it.

mod chats;
mod endpoint;
mod load;
mod manual;
mod rules;
mod templates;

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use hmac::{Hmac, KeyInit, Mac};
use oda_tests::{Fixture, Output, Process, Reply, Signal, wait_for};
use serde_json::{Value, json};
use sha2::Sha256;

/// The secret of the worked example in GitHub's documentation.
const SECRET: &str = "It's a Secret to Everybody";
const SECRET_VARIABLE: &str = "ODA_GITHUB_WEBHOOK_SECRET";
const FORM: &str = "application/x-www-form-urlencoded";

/// A fixture with these rules, each of which is the keys that it adds to a plain one.
fn with_rules(rules: &[&str]) -> Fixture {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Reviewed."));
    let rule = |keys: &&str| {
        let plain = "id = 'review'\nevent = 'pull_request'\nprompt = 'Review {{number}}'\nworkspace = '../workspace'";
        let mut rule: toml::Table = plain.parse().unwrap();
        rule.extend(keys.parse::<toml::Table>().unwrap());
        format!("[[webhook.rules]]\n{rule}")
    };
    oda.env(SECRET_VARIABLE, SECRET).config("webhook.listen = '127.0.0.1:0'");
    oda.config(&rules.iter().map(rule).collect::<String>());
    oda
}

fn pull_request(title: &str) -> Value {
    json!({
        "action": "opened",
        "number": 7,
        "pull_request": {"title": title, "body": null, "draft": false, "labels": [{"name": "bug"}]},
        "repository": {"full_name": "acme/app"},
    })
}

/// A running `oda webhook`.
struct Server {
    process: Process,
    address: String,
}

impl Server {
    fn start(oda: &Fixture) -> Self {
        let mut process = oda.spawn(&["webhook"]);
        process.close_stdin();
        process.wait_for_stderr("listening on http://");
        let bound = || Some(process.stderr().split_once("http://")?.1.split_once('/')?.0.to_owned());
        Self { address: wait_for("the address", bound), process }
    }

    fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.address).unwrap()
    }

    /// Sends a request, and returns the response's status.
    fn send(&self, delivery: &Delivery) -> u16 {
        let mut stream = self.connect();
        stream.write_all(&[delivery.head().as_bytes(), &delivery.body].concat()).unwrap();
        status_of(stream)
    }

    /// Delivers a pull request under this id.
    fn deliver(&self, id: &str) -> u16 {
        self.send(&Delivery::of(id, &pull_request("Fix it")))
    }

    /// Waits until `count` lines of the log contain `text`.
    fn wait_for_lines(&self, count: usize, text: &str) {
        wait_for(text, || (self.process.stderr().matches(text).count() >= count).then_some(()));
    }

    fn stop(mut self) -> Output {
        self.process.signal(Signal::TERM);
        self.process.wait().success()
    }
}

fn status_of(mut stream: TcpStream) -> u16 {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response.split(' ').nth(1).and_then(|status| status.parse().ok()).unwrap_or_else(|| panic!("got {response:?}"))
}

/// A request as GitHub sends it, which a test may then spoil.
#[derive(Clone)]
struct Delivery {
    target: &'static str,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Delivery {
    fn of(id: &str, payload: &Value) -> Self {
        Self::signed(id, payload.to_string())
    }

    fn signed(id: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let digest = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(&body).finalize();
        let headers = vec![
            ("Host", "oda.example".to_owned()),
            ("User-Agent", "GitHub-Hookshot/1a2b3c4".to_owned()),
            ("Content-Type", "application/json".to_owned()),
            ("Content-Length", body.len().to_string()),
            ("X-GitHub-Delivery", id.to_owned()),
            ("X-GitHub-Event", "pull_request".to_owned()),
            ("X-Hub-Signature-256", format!("sha256={}", hex::encode(digest.into_bytes()))),
        ];
        Self { target: "POST /github", headers, body }
    }

    fn with(self, name: &'static str, value: &str) -> Self {
        let mut delivery = self.without(name);
        delivery.headers.push((name, value.to_owned()));
        delivery
    }

    fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self
    }

    fn head(&self) -> String {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        format!("{} HTTP/1.1\r\n{headers}\r\n", self.target)
    }
}

/// The message that opened a stored chat.
fn prompt_of(oda: &Fixture, session: &str) -> Value {
    oda.log(session).all("agent/inbox/spliced")[0]["data"]["inserted"][0].clone()
}
