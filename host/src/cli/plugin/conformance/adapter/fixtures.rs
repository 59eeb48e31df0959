//! Recorded responses: `NAME.body` holds the bytes, and `NAME.json` what they mean.

use std::fs;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use oda_events::Block;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Subject, probe::Sent};

/// Each built-in format: its name, how the path of its requests ends, the list in their bodies, and its fixtures.
static FORMATS: [(&str, &str, &str, Dir<'_>); 4] = [
    (
        "Chat Completions",
        "/chat/completions",
        "messages",
        include_dir!("$CARGO_MANIFEST_DIR/../plugins/adapters/chat-completions/fixtures"),
    ),
    (
        "Gemini",
        ":streamGenerateContent",
        "contents",
        include_dir!("$CARGO_MANIFEST_DIR/../plugins/adapters/gemini/fixtures"),
    ),
    ("Messages", "/v1/messages", "messages", include_dir!("$CARGO_MANIFEST_DIR/../plugins/adapters/messages/fixtures")),
    ("Responses", "/responses", "input", include_dir!("$CARGO_MANIFEST_DIR/../plugins/adapters/responses/fixtures")),
];

pub(super) struct Fixture {
    pub name: String,
    pub body: Vec<u8>,
    pub expected: Expected,
}

/// What `NAME.json` holds: either `content` or `failure`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Expected {
    status: Option<u16>,
    /// The message as it is stored, so without the calls of a reply that was cut off.
    pub content: Option<Vec<Block>>,
    #[serde(default)]
    pub cut_off: bool,
    /// Only the counts that it names are compared.
    #[serde(default)]
    pub usage: Map<String, Value>,
    /// Texts that the next request must hold for the same model, and must not for another.
    #[serde(default)]
    pub replayed: Vec<String>,
    /// The failure's code.
    pub failure: Option<String>,
    /// Part of the failure's message.
    #[serde(default)]
    pub message: String,
}

impl Fixture {
    pub(super) fn status(&self) -> u16 {
        self.expected.status.unwrap_or(200)
    }
}

/// The author's, if there are any.
pub(super) fn own(subject: &Subject) -> Result<Vec<Fixture>> {
    let Some(folder) = &subject.fixtures else { return Ok(Vec::new()) };
    let load = |(name, expected): (String, Expected)| {
        ensure!(
            expected.content.is_some() != expected.failure.is_some(),
            "the {name} needs either `content` or `failure`"
        );
        let path = folder.join(format!("{}.body", name.strip_prefix("fixture ").unwrap_or(&name)));
        let body = fs::read(&path).with_context(|| format!("cannot read the recorded response {}", path.display()))?;
        Ok(Fixture { name, body, expected })
    };
    subject.json_fixtures()?.into_iter().map(load).collect()
}

/// Those of the built-in format that `request` is in; none if it is in another.
pub(super) fn built_in(request: &Sent) -> Result<Vec<Fixture>> {
    let path = request.path.split('?').next().unwrap_or_default();
    let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let known = FORMATS.iter().find(|(_, end, list, _)| path.ends_with(end) && body[list].is_array());
    let Some((format, .., folder)) = known else { return Ok(Vec::new()) };
    let bodies = folder.files().filter(|file| file.path().extension().is_some_and(|extension| extension == "body"));
    let load = |body: &include_dir::File<'_>| {
        let expected =
            folder.get_file(body.path().with_extension("json")).context("a built-in fixture is incomplete")?;
        Ok(Fixture {
            name: format!("{format} {}", body.path().with_extension("").display()),
            body: body.contents().to_vec(),
            expected: serde_json::from_slice(expected.contents())?,
        })
    };
    bodies.map(load).collect()
}
