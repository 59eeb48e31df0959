//! What a prompt may hold.

use base64::{Engine, prelude::BASE64_STANDARD};
use oda_events::{Block, Failure, Image, code};

use crate::{model::Model, tools::files::check_image};

const MAX_IMAGES: usize = 20;
const MAX_IMAGE_BYTES: usize = 20 << 20;

/// Refuses a prompt that is empty, or that holds anything but text and images which `model` can take.
pub(super) fn validate(content: &[Block], model: Option<&Model>) -> Result<(), Failure> {
    let refuse = |message: String| Failure::new(code::INVALID_ARGUMENT, message);
    let (mut images, mut has_text) = (0, false);
    for (position, block) in content.iter().enumerate() {
        match block {
            Block::Text { text } => has_text |= !text.trim().is_empty(),
            Block::Image { attachment } => {
                images += 1;
                validate_image(attachment, images, model)
                    .map_err(|fault| refuse(format!("the image in block {position} {fault}")))?;
            }
            _ => return Err(refuse(format!("block {position} of the prompt is neither text nor an image"))),
        }
    }
    if has_text || images > 0 { Ok(()) } else { Err(refuse("the prompt is empty".to_owned())) }
}

fn validate_image(Image { mime_type, data }: &Image, number: usize, model: Option<&Model>) -> Result<(), String> {
    if let Some(route) = model.filter(|model| !model.info.images).map(Model::route) {
        let (provider, model) = (&route.provider, &route.model);
        return Err(format!(
            "cannot go to {provider}/{model}, which takes no images; if it does, set images = true in its entry"
        ));
    }
    if number > MAX_IMAGES {
        return Err(format!("is over the limit of {MAX_IMAGES} images in a prompt"));
    }
    let bytes = BASE64_STANDARD.decode(data).map_err(|error| format!("is not base64: {error}"))?;
    match check_image(&bytes) {
        _ if bytes.len() > MAX_IMAGE_BYTES => Err(format!("is over the limit of {} MiB", MAX_IMAGE_BYTES >> 20)),
        Ok(actual) if actual == mime_type => Ok(()),
        Ok(actual) => Err(format!("has the mimeType {mime_type:?}, but its data is {actual}")),
        Err(fault) => Err(format!("({mime_type:?}) {fault}")),
    }
}
