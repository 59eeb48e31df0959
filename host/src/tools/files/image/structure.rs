//! Walks the parts of an image file to its end marker, without decoding any pixels. Bytes after that marker are
//! allowed, since cameras and editors leave some.

/// Gives the width and height of a file that has its format's signature, unless it is malformed.
pub type Measure = fn(&[u8]) -> Option<(u32, u32)>;

pub fn png(bytes: &[u8]) -> Option<(u32, u32)> {
    let (mut rest, mut size, mut has_pixels) = (Reader(bytes.get(8..)?), None, false);
    loop {
        let length = rest.big_endian(4)? as usize;
        let chunk = rest.take(length.checked_add(4)?)?;
        // Decoders forgive a bad checksum on an optional chunk, whose name starts in lower case.
        if rest.big_endian(4)? != crc32fast::hash(chunk) && chunk.first()?.is_ascii_uppercase() {
            return None;
        }
        let mut body = Reader(chunk);
        match body.take(4)? {
            b"IHDR" => size = Some((body.big_endian(4)?, body.big_endian(4)?)),
            _ if size.is_none() => return None,
            b"IDAT" => has_pixels |= length > 0,
            b"IEND" => return size.filter(|_| has_pixels),
            _ => {}
        }
    }
}

pub fn jpeg(bytes: &[u8]) -> Option<(u32, u32)> {
    const END: u8 = 0xd9;
    const SCAN: u8 = 0xda;
    let (mut rest, mut size, mut has_pixels) = (Reader(bytes.get(2..)?), None, false);
    loop {
        // This passes over a scan's data, in which 0xff is followed only by padding, a zero or a restart marker.
        let at = rest.0.array_windows().position(|pair| matches!(pair, [0xff, 0xc0..=0xcf | 0xd8..=0xfe]))?;
        let marker = *rest.take(at + 2)?.last()?;
        if marker == END {
            return size.filter(|_| has_pixels);
        }
        let length = (rest.big_endian(2)? as usize).checked_sub(2)?;
        let mut body = Reader(rest.take(length)?);
        match marker {
            // These start a frame. The gaps are tables.
            0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf => {
                let (_precision, height, width) = (body.take(1)?, body.big_endian(2)?, body.big_endian(2)?);
                size = Some((width, height));
            }
            SCAN => has_pixels = size.is_some(),
            _ => {}
        }
    }
}

pub fn gif(bytes: &[u8]) -> Option<(u32, u32)> {
    let palette_bytes = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
    let (mut rest, mut has_pixels) = (Reader(bytes.get(6..)?), false);
    let size = (rest.little_endian(2)?, rest.little_endian(2)?);
    let flags = rest.take(3)?[0];
    rest.take(palette_bytes(flags))?;
    loop {
        // An extension has a label before its blocks, and a picture a palette and a code size.
        let lead = match rest.take(1)? {
            b"!" => 1,
            b"," => {
                has_pixels = true;
                palette_bytes(rest.take(9)?[8]) + 1
            }
            b";" => return has_pixels.then_some(size),
            _ => return None,
        };
        rest.take(lead)?;
        while let length @ 1.. = rest.little_endian(1)? {
            rest.take(length as usize)?;
        }
    }
}

pub fn webp(bytes: &[u8]) -> Option<(u32, u32)> {
    const SIDE: u32 = (1 << 14) - 1;
    let mut file = Reader(bytes.get(4..)?);
    let length = file.little_endian(4)? as usize;
    let (mut rest, mut canvas, mut picture) = (Reader(file.take(length)?.get(4..)?), None, None);
    while !rest.0.is_empty() {
        let (kind, length) = (rest.take(4)?, rest.little_endian(4)? as usize);
        let mut body = Reader(rest.take(length)?);
        // Some writers leave out the last chunk's padding.
        rest.take(length % 2);
        match kind {
            b"VP8X" => {
                body.take(4)?;
                canvas = Some((body.little_endian(3)? + 1, body.little_endian(3)? + 1));
            }
            b"VP8 " if body.take(6)?.ends_with(b"\x9d\x01\x2a") => {
                picture = Some((body.little_endian(2)? & SIDE, body.little_endian(2)? & SIDE));
            }
            b"VP8L" if body.take(1)? == b"/" => {
                picture = body.little_endian(4).map(|bits| ((bits & SIDE) + 1, (bits >> 14 & SIDE) + 1));
            }
            b"ANMF" => picture = canvas,
            _ => {}
        }
    }
    picture.map(|size| canvas.unwrap_or(size))
}

/// What is left to read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn big_endian(&mut self, count: usize) -> Option<u32> {
        Some(self.take(count)?.iter().fold(0, append))
    }

    fn little_endian(&mut self, count: usize) -> Option<u32> {
        Some(self.take(count)?.iter().rfold(0, append))
    }
}

fn append(number: u32, byte: &u8) -> u32 {
    number << 8 | u32::from(*byte)
}
