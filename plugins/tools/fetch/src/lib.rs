//! `fetch`: a web page as text, from the hosts that the operator granted.

mod http;

use oda_guest::tool::{Tool, ToolSettings, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::{MAX_BODY_BYTES, Page};

/// How much text one call returns.
const MAX_CHARACTERS: usize = 20_000;

oda_guest::export_tool!(Fetch);

struct Fetch;

#[derive(Deserialize)]
struct Arguments {
    url: String,
    #[serde(default)]
    offset: usize,
}

impl Tool for Fetch {
    fn describe(settings: &ToolSettings) -> Result<Vec<ToolSpec>, String> {
        if let Some(option) = settings.options.keys().next() {
            return Err(format!(
                "fetch has no options, so remove {option:?}; its hosts go in grants = {{ hosts = [...] }}"
            ));
        }
        if settings.hosts.is_empty() {
            return Ok(Vec::new());
        }
        let description = format!("Read a web page as text. It can reach only: {}.", settings.hosts.join(", "));
        let parameters = json!({
            "type": "object",
            "properties": {
                "url": { "type": "string", "description": "An http or https URL" },
                "offset": { "type": "integer", "minimum": 0, "description": "Characters to skip, to read on" },
            },
            "required": ["url"],
            "additionalProperties": false,
        });
        Ok(vec![ToolSpec::new("fetch", description, parameters)])
    }

    fn call(_: &ToolSettings, _: &str, arguments: Value) -> Result<String, String> {
        let Arguments { url, offset } = serde_json::from_value(arguments).map_err(|error| error.to_string())?;
        let page = http::get(&url)?;
        let mut text = excerpt(&text_of(&page)?, offset);
        if page.is_cut {
            text += &format!("\n[only the first {} MiB of the page were read]", MAX_BODY_BYTES >> 20);
        }
        match page.status {
            200..300 => Ok(text),
            status => Err(format!("{} answered with HTTP status {status}\n{text}", page.url)),
        }
    }
}

fn text_of(page: &Page) -> Result<String, String> {
    let media_type = page.content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let body = String::from_utf8_lossy(&page.body);
    let body = body.trim_start_matches('\u{feff}');
    let is_text = media_type.is_empty()
        || media_type.starts_with("text/")
        || ["json", "xml", "javascript", "yaml", "toml"].iter().any(|format| media_type.ends_with(format));
    if media_type.contains("html") {
        Ok(nanohtml2text::html2text(body).replace("\r\n", "\n").trim().to_owned())
    } else if is_text {
        Ok(body.to_owned())
    } else {
        Err(format!("{} is {media_type}, which is not text", page.url))
    }
}

fn excerpt(text: &str, offset: usize) -> String {
    let (total, end) = (text.chars().count(), offset.saturating_add(MAX_CHARACTERS));
    let shown: String = text.chars().skip(offset).take(MAX_CHARACTERS).collect();
    if shown.is_empty() {
        format!("[no text here; the page has {total} characters]")
    } else if end < total {
        format!("{shown}\n[the page has {total} characters; continue with offset {end}]")
    } else {
        shown
    }
}

#[cfg(test)]
mod tests {
    use oda_guest::damage::damaged;

    use super::*;

    #[test]
    fn a_damaged_page_gives_bounded_text() {
        let sample = "<!doctype html><title>é</title><script>'</p>'</script><!-- 内 --><h1>A &amp; &#x5185;&#233;</h1>\
                      <ul><li><a href=\"/a?b>c\" title='é'>内 <b>link</b></a></ul><pre> x\r\n</pre><img alt=é><br/>";
        for body in damaged(sample) {
            let page = Page { url: String::new(), status: 200, content_type: "text/html".into(), body, is_cut: false };
            let text = text_of(&page).unwrap();
            assert!(text.len() <= 4 * page.body.len(), "{text}");
            assert!(excerpt(&text, 3).chars().count() < MAX_CHARACTERS + 100);
        }
    }
}
