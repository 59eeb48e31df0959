//! The status of each kind of request.

use std::{io::Write, net::Shutdown};

use serde_json::json;

use super::{Delivery, FORM, SECRET, Server, pull_request, status_of, with_rules};

const SIGNATURE: &str = "X-Hub-Signature-256";

#[test]
fn a_request_that_is_not_a_signed_delivery_opens_nothing_and_leaks_nothing() {
    let oda = with_rules(&[""]);
    let server = Server::start(&oda);
    let good = || Delivery::of("d1", &pull_request("a private title"));
    let signature = good().headers.pop().unwrap().1;
    let cases = [
        (404, Delivery { target: "POST /", ..good() }),
        (404, Delivery { target: "POST /github/", ..good() }),
        (405, Delivery { target: "GET /github", ..good() }),
        (405, Delivery { target: "PUT /github", ..good() }),
        (415, good().with("Content-Type", "text/plain")),
        (415, good().with("Content-Type", "application/jsonp")),
        (415, good().without("Content-Type")),
        (400, good().without(SIGNATURE)),
        (400, good().without("X-GitHub-Delivery")),
        (400, good().with("X-GitHub-Delivery", "")),
        (400, good().without("X-GitHub-Event")),
        (401, good().with(SIGNATURE, &format!("sha256={}", "0".repeat(64)))),
        (401, good().with(SIGNATURE, "sha256=")),
        (401, good().with(SIGNATURE, &signature[..signature.len() - 2])),
        (401, good().with(SIGNATURE, &format!("{signature}00"))),
        (401, good().with(SIGNATURE, &signature["sha256=".len()..])),
        (401, Delivery { body: pull_request("a private titlf").to_string().into(), ..good() }),
        (401, Delivery::signed("d1", "not JSON").with(SIGNATURE, &signature)),
        (401, good().with("X-GitHub-Event", "ping").with(SIGNATURE, "sha256=zz")),
        (400, Delivery::signed("d1", "[\"a private title\"]")),
        (400, Delivery::signed("d1", "{\"a private title\":")),
        (400, Delivery::signed("d1", "")),
        (400, Delivery::signed("d1", b"{\"a\":\"\xff\"}")),
        (400, Delivery::signed("d1", "other=%7B%7D").with("Content-Type", FORM)),
        (431, good().with("X-Padding", &"x".repeat(100_000))),
        (200, good().with("X-GitHub-Event", "ping")),
    ];
    for (status, request) in cases {
        assert_eq!(server.send(&request), status, "{:.400}", request.head());
    }
    let output = server.stop();
    assert!(oda.session_ids().is_empty() && output.stdout.is_empty());
    for private in [SECRET, &signature["sha256=".len()..], "private title"] {
        assert!(!output.stderr.contains(private), "{output}");
    }
}

#[test]
fn the_signature_in_githubs_documentation_verifies() {
    let oda = with_rules(&[]);
    let documented = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    // 400 for not being JSON, which is found only after the signature has passed.
    assert_eq!(Server::start(&oda).send(&Delivery::signed("d1", "Hello, World!").with(SIGNATURE, documented)), 400);
}

#[test]
fn the_path_and_the_secrets_variable_are_settings() {
    let oda = with_rules(&[]);
    oda.config("[webhook]\npath = '/hooks/gh'\nsecret_env = 'HOOK'").env("HOOK", SECRET).unset(super::SECRET_VARIABLE);
    let server = Server::start(&oda);
    let delivery = Delivery::of("d1", &json!({})).with("Content-Type", "Application/JSON; charset=utf-8");
    assert_eq!(server.send(&delivery), 404);
    assert_eq!(server.send(&Delivery { target: "POST /hooks/gh?from=proxy", ..delivery }), 202);
}

#[test]
fn a_body_over_the_limit_is_refused_whether_declared_or_received() {
    let oda = with_rules(&[]);
    oda.config("webhook.max_body_bytes = 1000");
    let server = Server::start(&oda);
    let of_length = |length: usize| Delivery::signed("d1", format!("{{}}{}", " ".repeat(length - 2)));
    let chunked = |length: usize| {
        let delivery = of_length(length).without("Content-Length").with("Transfer-Encoding", "chunked");
        let chunks = delivery.body.chunks(300).chain([&[][..]]);
        let body = chunks.flat_map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        Delivery { body: body.collect(), ..delivery.clone() }
    };
    let statuses = [of_length(1000), of_length(1001), chunked(1000), chunked(1001)].map(|it| server.send(&it));
    assert_eq!(statuses, [202, 413, 202, 413]);
    // The refusal does not wait for a body that never comes, and is not lost under one that does.
    assert_eq!(server.send(&of_length(2).with("Content-Length", "99999999999")), 413);
    assert_eq!(server.send(&of_length(1 << 20)), 413);
}

#[test]
fn a_body_that_is_cut_short_is_refused() {
    let oda = with_rules(&[""]);
    let server = Server::start(&oda);
    let mut stream = server.connect();
    write!(stream, "{}{{\"action\"", Delivery::of("d1", &pull_request("Fix it")).head()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(status_of(stream), 400);
}
