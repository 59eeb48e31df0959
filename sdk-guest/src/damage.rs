//! Damaged copies of good input, for testing a parser. They are the same on every run.

/// How many copies [`damaged`] makes.
const COPIES: usize = 2_000;
/// Bytes that mean something to JSON, to markup or to UTF-8.
const TELLING_BYTES: &[u8] = b"019\"'\\{}[]<>&#;:,./-e \r\n\0\xc3\xff";

/// Copies of `sample` in which up to four short stretches are dropped, repeated or overwritten, or the end is cut off.
pub fn damaged(sample: &str) -> impl Iterator<Item = Vec<u8>> {
    let mut dice = Dice::default();
    (0..COPIES).map(move |copy| (0..=copy % 4).fold(sample.as_bytes().to_vec(), |bytes, _| dice.damage_stretch(bytes)))
}

/// Numbers that follow from a fixed seed.
#[derive(Default)]
pub(crate) struct Dice(oda_events::Digest);

impl Dice {
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.then("roll");
        (self.0.0 % bound.max(1) as u64) as usize
    }

    /// Changes a byte, or drops, repeats or moves a line.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn damage_line(&mut self, mut body: Vec<u8>) -> Vec<u8> {
        let mut lines: Vec<&[u8]> = body.split_inclusive(|byte| *byte == b'\n').collect();
        let (from, to) = (self.below(lines.len()), self.below(lines.len()));
        match self.below(4) {
            _ if lines.is_empty() => {}
            0 => drop(lines.remove(from)),
            1 => drop(lines.splice(to..to, [b"\n", lines[from], b"\n"])),
            2 => lines.swap(from, to),
            _ => {
                let at = self.below(body.len());
                body[at] = self.telling_byte();
                return body;
            }
        }
        lines.concat()
    }

    fn damage_stretch(&mut self, mut bytes: Vec<u8>) -> Vec<u8> {
        let start = self.below(bytes.len());
        let stretch = start..bytes.len().min(start + 1 + self.below(8));
        let replacement = match self.below(8) {
            0 => return bytes[..start].to_vec(),
            1 | 2 => Vec::new(),
            3 | 4 => bytes[stretch.clone()].repeat(2 << self.below(11)),
            _ => vec![self.telling_byte()],
        };
        bytes.splice(stretch, replacement);
        bytes
    }

    fn telling_byte(&mut self) -> u8 {
        TELLING_BYTES[self.below(TELLING_BYTES.len())]
    }
}
