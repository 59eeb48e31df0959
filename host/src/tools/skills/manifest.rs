//! `SKILL.md`: YAML front matter, then the instructions.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::{config::Home, tools::files::read_document};

const MAX_NAME_BYTES: usize = 64;

/// A valid `SKILL.md`.
pub struct Manifest {
    pub name: String,
    /// On one line.
    pub description: String,
    /// The model is not to see the skill.
    pub hidden: bool,
    pub body: String,
}

/// Other agents put keys of their own here, so unknown ones are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FrontMatter {
    name: String,
    description: String,
    disable_model_invocation: Option<bool>,
}

impl Manifest {
    /// Reads the skill in `folder`, if there is one. An error starts with the file's path.
    pub fn read(home: &Home, folder: &Path) -> Result<Option<Self>> {
        let path = folder.join("SKILL.md");
        let read = || read_document(home, &path)?.map(|text| Self::parse(&text)).transpose();
        read().with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        let (yaml, body) = split(text).context("it must start with YAML front matter between two lines of ---")?;
        let FrontMatter { name, description, disable_model_invocation } =
            serde_saphyr::from_str(yaml).map_err(|error| anyhow!("bad front matter: {}", error.without_snippet()))?;
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
        ensure!(
            name.len() <= MAX_NAME_BYTES && name.split('-').all(is_word),
            "the name {name:?} must be lower-case words joined by -, in at most {MAX_NAME_BYTES} characters"
        );
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(!description.is_empty(), "the description is empty; say when the skill applies");
        Ok(Self { name, description, hidden: disable_model_invocation == Some(true), body: body.trim().to_owned() })
    }
}

/// The front matter and the body. The former keeps its opening lines, so that errors count as the file does.
fn split(text: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    let spans = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (line.trim_end(), end - line.len(), end)
    });
    let mut lines = spans.skip_while(|(line, ..)| line.is_empty());
    lines.next().filter(|(line, ..)| *line == "---")?;
    let (_, start, end) = lines.find(|(line, ..)| *line == "---")?;
    Some((&text[..start], &text[end..]))
}
