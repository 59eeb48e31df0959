//! What Oda tells the model unasked: workspace instructions and skills.

mod instructions;
mod office;
mod skills;

use oda_tests::{Events, Fixture, Reply};

/// The texts of the messages of one source kind.
fn told(events: &Events, kind: &str) -> Vec<String> {
    let messages = events.all("user/message").into_iter().map(|event| &event["data"]);
    let of_kind = messages.filter(|message| message["source"]["kind"] == kind);
    of_kind.map(|message| message["content"][0]["text"].as_str().unwrap().to_owned()).collect()
}

/// Runs one task. Gives the message of this source kind, which the model must have seen, and stderr.
fn first_step(oda: &Fixture, kind: &str) -> (Option<String>, String) {
    oda.mock.push(Reply::text("Done."));
    let output = oda.run(&["run", "Go."]).success();
    let mut messages = told(&oda.log(&output.session_id()), kind);
    assert!(messages.len() <= 1 && messages.iter().all(|text| oda.mock.last_request().mentions(text)));
    (messages.pop(), output.stderr)
}

/// The ways in which people save the text `clean`.
fn as_saved(clean: &str) -> [String; 5] {
    let crlf = clean.replace('\n', "\r\n");
    [
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}{crlf}"),
        clean.trim_end().to_owned(),
        format!("\n{clean}\n\n"),
    ]
}
