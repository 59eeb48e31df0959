//! Removes secrets from a response before an adapter sees it, in case the provider echoes them.

use memchr::memmem;

use crate::config::Secret;

/// Removing a shorter secret from an error would garble more than it hides.
const MIN_BYTES_IN_ERRORS: usize = 6;
/// Local servers take placeholder keys such as `not-needed`, which a model may well write for itself.
const MIN_BYTES_IN_REPLIES: usize = 20;

pub(super) struct Redactor {
    secrets: Vec<String>,
    /// The end of the bytes so far, while it could be the beginning of a secret.
    held: Vec<u8>,
}

impl Redactor {
    /// For headers, error bodies and messages.
    pub(super) fn for_errors(secrets: impl Iterator<Item = String>) -> Self {
        Self::new(secrets.filter(|secret| secret.len() >= MIN_BYTES_IN_ERRORS))
    }

    /// For a reply, where a false match would change what the model said.
    pub(super) fn for_replies(key: Option<&Secret>) -> Self {
        Self::new(key.map(|key| key.expose().to_owned()).filter(|key| key.len() >= MIN_BYTES_IN_REPLIES).into_iter())
    }

    fn new(secrets: impl Iterator<Item = String>) -> Self {
        // Some JSON writers escape slashes, which base64 keys have.
        let mut secrets: Vec<String> = secrets.flat_map(|secret| [secret.replace('/', "\\/"), secret]).collect();
        secrets.dedup();
        Self { secrets, held: Vec::new() }
    }

    pub(super) fn text(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, Secret::HIDDEN))
    }

    /// Cleans the next bytes of a stream. Unless it has `ended`, a few may be held for the next call.
    pub(super) fn stream(&mut self, bytes: &mut Vec<u8>, ended: bool) {
        bytes.splice(..0, self.held.drain(..));
        for secret in &self.secrets {
            let mut from = 0;
            while let Some(found) = memmem::find(&bytes[from..], secret.as_bytes()) {
                from += found;
                bytes.splice(from..from + secret.len(), Secret::HIDDEN.bytes());
                from += Secret::HIDDEN.len();
            }
        }
        let overlap =
            |secret: &String| (1..secret.len()).rfind(|&length| bytes.ends_with(&secret.as_bytes()[..length]));
        if let Some(length) = self.secrets.iter().filter_map(overlap).max().filter(|_| !ended) {
            self.held = bytes.split_off(bytes.len() - length);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_removed_wherever_the_stream_is_split() {
        let stream = b"sk-ab, sk-abc/def and sk-abc\\/def. sk-a";
        for split in 0..stream.len() {
            let mut redactor = Redactor::for_errors(["sk-abc/def".to_owned()].into_iter());
            let (mut first, mut second) = (stream[..split].to_vec(), stream[split..].to_vec());
            redactor.stream(&mut first, false);
            redactor.stream(&mut second, true);
            assert_eq!([first, second].concat(), b"sk-ab, <hidden> and <hidden>. sk-a", "split at {split}");
        }
    }
}
