//! What servers return, turned into what a model can read.

use base64::{Engine, prelude::BASE64_STANDARD};
use oda_events::{Block, text_of};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use super::{redactor::Redactor, server::Server};
use crate::tools::{Output, ToolError, files::image_block};

/// The result of a tool. One that the server marks as an error fails the call.
pub fn of_call(result: CallToolResult, server: &Server, takes_images: bool) -> Result<Output, ToolError> {
    let mut content = Content::new(server.redactor(), takes_images);
    // Structured content is meant to be repeated as text, so it only stands in for that.
    let structured = result
        .structured_content
        .filter(|_| !result.content.iter().any(|block| matches!(block, ContentBlock::Text(_))));
    for block in result.content {
        match block {
            ContentBlock::Text(text) => content.text(text.text),
            ContentBlock::Image(image) => content.binary(&image.mime_type, &image.data),
            ContentBlock::Audio(audio) => content.binary(&audio.mime_type, &audio.data),
            ContentBlock::Resource(embedded) => content.resource(embedded.resource),
            ContentBlock::ResourceLink(link) => content.text(format!("[resource link: {} at {}]", link.name, link.uri)),
            _ => content.text("[content of an unknown kind was left out]".to_owned()),
        }
    }
    if let Some(structured) = structured {
        content.text(structured.to_string());
    }
    let output = content.finish();
    if result.is_error == Some(true) { Err(server.failure(text_of(&output.content))) } else { Ok(output) }
}

/// Gathers a result: all its text in one block, then its images.
pub struct Content<'a> {
    redactor: &'a Redactor,
    takes_images: bool,
    texts: Vec<String>,
    images: Vec<Block>,
}

impl<'a> Content<'a> {
    pub fn new(redactor: &'a Redactor, takes_images: bool) -> Self {
        Self { redactor, takes_images, texts: Vec::new(), images: Vec::new() }
    }

    pub fn text(&mut self, text: String) {
        self.texts.push(text);
    }

    pub fn resource(&mut self, resource: ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { uri, text, .. } => self.text(format!("[resource: {uri}]\n{text}")),
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                self.text(format!("[resource: {uri}]"));
                self.binary(mime_type.as_deref().unwrap_or("binary"), &blob);
            }
            _ => self.text("[a resource of an unknown kind was left out]".to_owned()),
        }
    }

    /// Images are checked here, since one that a provider refuses would fail every later request of the session.
    fn binary(&mut self, mime_type: &str, base64: &str) {
        let text = match BASE64_STANDARD.decode(base64) {
            Err(_) => format!("[{mime_type} content was left out: it is not valid base64]"),
            Ok(bytes) if mime_type.starts_with("image/") => match image_block(&bytes, self.takes_images) {
                Ok(image) => {
                    self.images.push(image);
                    format!("[{mime_type} image]")
                }
                Err(fault) => format!("[{mime_type} content was left out: {fault}]"),
            },
            Ok(bytes) if mime_type.starts_with("text/") => String::from_utf8_lossy(&bytes).into_owned(),
            Ok(bytes) => format!("[{} bytes of {mime_type} content were left out]", bytes.len()),
        };
        self.text(text);
    }

    pub fn finish(self) -> Output {
        let text = self.redactor.redact(self.texts.join("\n"));
        let mut output = Output::from(if text.is_empty() { "[no content]".to_owned() } else { text });
        output.content.extend(self.images);
        output
    }
}
