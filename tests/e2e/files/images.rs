//! Only an image that providers will take enters the history.

use base64::{Engine, prelude::BASE64_STANDARD};
use oda_tests::{Fixture, SESSION, assert_has};
use serde_json::json;

use super::read;

/// Files written by Pillow, in each format and its main variants. The `wide` ones have 8,001 by 1 pixels.
fn samples(label: &str) -> impl Iterator<Item = Vec<u8>> {
    let lines = include_str!("images.txt").lines().filter_map(move |line| line.strip_prefix(label));
    lines.map(|data| BASE64_STANDARD.decode(data.trim()).unwrap())
}

fn sighted() -> Fixture {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.images = true");
    oda
}

fn images_sent(oda: &Fixture) -> usize {
    oda.mock.last_request().messages.iter().map(|message| message.images.len()).sum()
}

#[test]
fn whole_images_pass_with_or_without_trailing_bytes() {
    let oda = sighted();
    let mut sdk = oda.sdk();
    for bytes in samples("good").flat_map(|bytes| [[&bytes[..], b"trailer"].concat(), bytes]) {
        oda.write("picture", bytes);
        read(&mut sdk, "picture").ok();
    }
    assert_eq!(images_sent(&oda), 18);
}

#[test]
fn cut_corrupt_and_oversized_images_are_refused() {
    let oda = sighted();
    let mut sdk = oda.sdk();
    let cut = samples("good").flat_map(|bytes| [14, bytes.len() / 2, bytes.len() - 1].map(|end| bytes[..end].to_vec()));
    let mut corrupt = samples("good").next().unwrap();
    corrupt[45] ^= 1;
    let damaged = cut.chain([corrupt, b"\x89PNG\r\n\x1a\n".to_vec()]).map(|bytes| (bytes, "damaged or incomplete"));
    for (bytes, fault) in damaged.chain(samples("wide").map(|bytes| (bytes, "8001 by 1 pixels"))) {
        oda.write("picture", &bytes);
        assert_has(&read(&mut sdk, "picture").err(), &[fault]);
        let blocks = json!([{"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(bytes)}]);
        let refusal = sdk.refusal("session/prompt", json!({"sessionId": SESSION, "contentBlocks": blocks}));
        assert_has(refusal["message"].as_str().unwrap(), &[fault]);
    }
    assert_eq!(images_sent(&oda), 0);
}

#[test]
fn a_text_that_begins_with_a_signature_is_text() {
    let oda = sighted();
    oda.write("notes", "GIF89a is a header\n");
    assert_eq!(read(&mut oda.sdk(), "notes").ok(), "1\tGIF89a is a header\n[lines 1-1 of 1]");
}
