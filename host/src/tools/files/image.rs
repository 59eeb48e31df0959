//! Images in tool results.

use base64::{Engine, prelude::BASE64_STANDARD};
use oda_events::{Block, Image};

use super::Fault;

/// In base64 this is just under 5 MB, the least that a provider takes.
pub const MAX_IMAGE_BYTES: usize = 3 << 20;
pub const SHRINK_IMAGE: &str = "make a smaller copy of the image";

/// The block that shows `bytes` to a model, if it takes images and they are one.
pub fn image_block(bytes: &[u8], takes_images: bool) -> Result<Block, Fault> {
    let mime_type =
        image_type(bytes).ok_or_else(|| Fault::Invalid("it is not a PNG, JPEG, WebP or GIF image".into()))?;
    if !takes_images {
        return Err(Fault::UnusableImage);
    }
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(Fault::TooLarge { limit: MAX_IMAGE_BYTES, remedy: SHRINK_IMAGE });
    }
    Ok(Block::Image { attachment: Image { mime_type: mime_type.to_owned(), data: BASE64_STANDARD.encode(bytes) } })
}

/// The type of the image that starts with `bytes`.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
