//! Content blocks: the client's as a prompt for the model, and Oda's as the client is shown them.

use agent_client_protocol_schema::v1::{self as acp, ContentBlock, EmbeddedResourceResource as Resource};
use base64::{Engine, engine::general_purpose::STANDARD};
use oda_guest::{
    events::{Block, Image, command::Prompt, to_json},
    jsonrpc::Error,
};

/// The host judges the result: whether it is empty, and whether its images can be used.
pub fn prompt(blocks: Vec<ContentBlock>) -> Result<Prompt, Error> {
    let mut content = Vec::new();
    for (index, block) in blocks.into_iter().enumerate() {
        let refuse = |fault: &str| Error::invalid_params(format!("prompt[{index}]: {fault}"));
        match block {
            ContentBlock::Text(text) => content.push(Block::text(text.text)),
            ContentBlock::Image(image) => content.push(picture(image.mime_type, image.data)),
            // Editors put a link in the middle of a sentence, where the user mentioned the file.
            ContentBlock::ResourceLink(link) => content.push(Block::text(format!("[{}]({})", link.name, link.uri))),
            ContentBlock::Resource(embedded) => content.extend(resource(embedded.resource).map_err(refuse)?),
            _ => return Err(refuse("audio is not supported")),
        }
    }
    Ok(Prompt { content, source: None })
}

/// Returns none for a block that is not something to read or look at.
pub fn shown(block: &Block) -> Option<ContentBlock> {
    match block {
        Block::Text { text } | Block::Reasoning { text } => (!text.is_empty()).then(|| text.into()),
        Block::Image { attachment } => {
            Some(ContentBlock::Image(acp::ImageContent::new(&attachment.data, &attachment.mime_type)))
        }
        Block::ToolCall(_) | Block::Unknown => None,
    }
}

fn resource(resource: Resource) -> Result<Vec<Block>, &'static str> {
    let blob = match resource {
        Resource::TextResourceContents(file) => return Ok(vec![labelled(&file.uri, &file.text)]),
        Resource::BlobResourceContents(blob) => blob,
        _ => return Err("a resource must have `text` or `blob`"),
    };
    let bytes = STANDARD.decode(&blob.blob).map_err(|_| "the resource's `blob` is not base64")?;
    Ok(match (str::from_utf8(&bytes), blob.mime_type) {
        (Ok(text), _) => vec![labelled(&blob.uri, text)],
        (Err(_), Some(mime_type)) if mime_type.starts_with("image/") => {
            vec![labelled(&blob.uri, "[the image that follows]"), picture(mime_type, blob.blob)]
        }
        (Err(_), _) => vec![labelled(&blob.uri, &format!("[{} bytes of binary data, not shown]", bytes.len()))],
    })
}

fn labelled(uri: &str, text: &str) -> Block {
    Block::text(format!("\n<resource uri={}>\n{text}\n</resource>\n", to_json(uri)))
}

fn picture(mime_type: String, data: String) -> Block {
    Block::Image { attachment: Image { mime_type, data } }
}
