//! Images for a model. One that a provider refuses would fail every later request of its session, so each is
//! checked before it enters the history.

mod structure;

use base64::{Engine, prelude::BASE64_STANDARD};
use oda_events::{Block, Image};

use super::Fault;

/// In base64 this is just under 5 MB, the least that a provider takes.
pub const MAX_IMAGE_BYTES: usize = 3 << 20;
pub const SHRINK_IMAGE: &str = "make a smaller copy of the image";
/// The longest side that every provider takes.
const MAX_SIDE_PIXELS: u32 = 8_000;

/// Why bytes cannot be sent as an image. Its text reads well after a subject.
#[derive(Debug, thiserror::Error)]
pub enum ImageFault {
    #[error("is not a PNG, JPEG, WebP or GIF image")]
    Unknown,
    #[error("begins like {0}, but is damaged or incomplete; save it again")]
    Damaged(&'static str),
    #[error("has {0} by {1} pixels, over the limit of {MAX_SIDE_PIXELS} a side; {SHRINK_IMAGE}")]
    TooLarge(u32, u32),
}

/// The block that shows `bytes` to a model, if it takes images and they are one.
pub fn image_block(bytes: &[u8], takes_images: bool) -> Result<Block, Fault> {
    let mime_type = check_image(bytes).map_err(|fault| Fault::Invalid(format!("it {fault}")))?;
    if !takes_images {
        return Err(Fault::UnusableImage);
    }
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(Fault::TooLarge { limit: MAX_IMAGE_BYTES, remedy: SHRINK_IMAGE });
    }
    Ok(Block::Image { attachment: Image { mime_type: mime_type.to_owned(), data: BASE64_STANDARD.encode(bytes) } })
}

/// The type of the image, if it is whole and providers take its dimensions.
pub fn check_image(bytes: &[u8]) -> Result<&'static str, ImageFault> {
    let (mime_type, measure) = format_of(bytes).ok_or(ImageFault::Unknown)?;
    match measure(bytes) {
        None | Some((0, _) | (_, 0)) => Err(ImageFault::Damaged(mime_type)),
        Some((width, height)) if width.max(height) > MAX_SIDE_PIXELS => Err(ImageFault::TooLarge(width, height)),
        Some(_) => Ok(mime_type),
    }
}

/// The type of the image that starts with `bytes`.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    format_of(bytes).map(|(mime_type, _)| mime_type)
}

fn format_of(bytes: &[u8]) -> Option<(&'static str, structure::Measure)> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some(("image/png", structure::png)),
        [0xff, 0xd8, 0xff, ..] => Some(("image/jpeg", structure::jpeg)),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(("image/gif", structure::gif)),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(("image/webp", structure::webp)),
        _ => None,
    }
}
