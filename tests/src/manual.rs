//! The examples in the manual, for the tests that run them.

use std::fs;

use crate::programs::repository;

/// The code blocks of a page that are marked with this language, in order.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    let text =
        fs::read_to_string(repository().join(page)).unwrap_or_else(|error| panic!("cannot read {page}: {error}"));
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}
