//! The conversation as an adapter encodes it, cleared of what providers refuse.

use std::borrow::Cow;

use oda_events::{Block, Digest, Image, Message, Role, ToolCall, tool::ToolSpec};
use serde_json::{Map, Value};

use super::{AdapterSettings, replay};

/// What one side says before the other speaks.
#[derive(Debug)]
pub enum Turn<'a> {
    /// A user's message. It is never empty.
    User(Content<'a>),
    /// A reply. It has text or a call.
    Assistant(Answer<'a>),
    /// The results of all the calls in the last reply, in the order of the calls.
    Results(Vec<ToolResult<'a>>),
}

/// Text that is not blank, and pictures if the model takes them, in their order.
#[derive(Debug, Default)]
pub struct Content<'a>(pub Vec<Input<'a>>);

/// One part of a [`Content`].
#[derive(Debug)]
pub enum Input<'a> {
    /// Text.
    Text(Cow<'a, str>),
    /// A picture.
    Image(&'a Image),
}

/// An earlier reply. Another model's has neither reasoning nor replay data.
#[derive(Debug)]
pub struct Answer<'a> {
    /// Its blocks, in order.
    pub parts: Vec<Part<'a>>,
    /// Whether it has replay data, and the system prompt, the tools and the turns before it are still what its
    /// model was shown. Some providers refuse signatures otherwise.
    pub is_prefix_intact: bool,
}

/// One block of an [`Answer`], with the [replay data](super::Draft::replay) that it was given.
#[derive(Debug)]
pub enum Part<'a> {
    /// Text, which is blank only if it has replay data.
    Text(&'a str, Option<&'a Value>),
    /// Reasoning.
    Reasoning(&'a str, Option<&'a Value>),
    /// A tool call.
    Call(Call<'a>, Option<&'a Value>),
}

/// A tool call.
#[derive(Debug)]
pub struct Call<'a> {
    /// The model's own id, or the [portable](portable_id) form of another model's.
    pub id: Cow<'a, str>,
    /// A name that every provider accepts.
    pub name: Cow<'a, str>,
    /// A JSON object as the model wrote it, or `{}` if it wrote anything else.
    pub arguments: &'a str,
    /// The same object, parsed.
    pub input: Map<String, Value>,
}

/// What a tool call gave.
#[derive(Debug)]
pub struct ToolResult<'a> {
    /// The id of its [`Call`].
    pub id: Cow<'a, str>,
    /// The name of its [`Call`].
    pub name: Cow<'a, str>,
    /// It may be empty.
    pub content: Content<'a>,
    /// Whether the call failed.
    pub is_error: bool,
}

impl<'a> Content<'a> {
    /// The pictures in `results` as a user's message, for formats whose results hold only text.
    pub fn pictures_of(results: &[ToolResult<'a>]) -> Option<Self> {
        let mut inputs = Vec::new();
        for result in results.iter().filter(|result| result.content.has_images()) {
            inputs.push(Input::Text(format!("The result of the call {} includes:", result.id).into()));
            inputs.extend(result.content.images().map(Input::Image));
        }
        (!inputs.is_empty()).then_some(Self(inputs))
    }

    /// The texts, each on a new line.
    pub fn text(&self) -> String {
        let texts = self.0.iter().filter_map(|input| if let Input::Text(text) = input { Some(&**text) } else { None });
        texts.collect::<Vec<&str>>().join("\n")
    }

    /// Whether there is more than text.
    pub fn has_images(&self) -> bool {
        self.images().next().is_some()
    }

    /// Writes each part with the function for its kind.
    pub fn encode(&self, text: impl Fn(&str) -> Value, image: impl Fn(&Image) -> Value) -> Vec<Value> {
        let encode = |input: &Input<'_>| match input {
            Input::Text(input) => text(input),
            Input::Image(input) => image(input),
        };
        self.0.iter().map(encode).collect()
    }

    fn images(&self) -> impl Iterator<Item = &'a Image> {
        self.0.iter().filter_map(|input| if let Input::Image(image) = input { Some(*image) } else { None })
    }
}

impl<'a> Answer<'a> {
    /// The text, joined.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(|part| if let Part::Text(text, _) = part { Some(*text) } else { None }).collect()
    }

    /// The tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.parts.iter().filter_map(|part| if let Part::Call(call, _) = part { Some(call) } else { None })
    }
}

/// A picture as a `data:` URL.
pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.data)
}

/// `id` if every provider accepts it for a call, or else one that is derived from it.
pub fn portable_id(id: &str) -> Cow<'_, str> {
    // Chat Completions takes the shortest ids, and Messages the fewest characters.
    const MAX_BYTES: usize = 40;
    if id.len() <= MAX_BYTES && ToolSpec::is_valid_name(id) {
        id.into()
    } else {
        format!("call_{:016x}", Digest::of(id).0).into()
    }
}

fn portable_name(name: &str) -> Cow<'_, str> {
    if ToolSpec::is_valid_name(name) {
        return name.into();
    }
    let valid = name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
    if name.is_empty() { "unnamed".into() } else { valid.take(ToolSpec::MAX_NAME_BYTES).collect() }
}

/// Reads messages as the turns that one model may be shown.
pub(super) struct Reader<'a> {
    pub(super) settings: &'a AdapterSettings,
    pub(super) format: &'static str,
}

impl Reader<'_> {
    /// The turn that starts at `history[start]`, unless it says nothing, and where the next one starts. `prefix`
    /// covers all that comes before it.
    pub(super) fn turn<'a>(&self, history: &'a [Message], start: usize, prefix: Digest) -> (Option<Turn<'a>>, usize) {
        let (earlier, rest) = history.split_at(start);
        let message = &rest[0];
        match message.role {
            Role::Assistant => (self.answer(message, prefix).map(Turn::Assistant), start + 1),
            Role::Tool => {
                let count = rest.iter().take_while(|message| message.role == Role::Tool).count();
                let results = earlier.last().map(|reply| self.results(reply, &rest[..count]));
                (results.filter(|results| !results.is_empty()).map(Turn::Results), start + count)
            }
            Role::System | Role::User => {
                let mut content = self.content(message);
                if content.0.is_empty() {
                    content.0.push(Input::Text("[empty message]".into()));
                }
                (Some(Turn::User(content)), start + 1)
            }
        }
    }

    fn content<'a>(&self, message: &'a Message) -> Content<'a> {
        let input = |block: &'a Block| match block {
            Block::Text { text } if !text.trim().is_empty() => Some(Input::Text(text.into())),
            Block::Image { attachment } if self.settings.images => Some(Input::Image(attachment)),
            Block::Image { .. } => Some(Input::Text("[image left out: this model does not take images]".into())),
            _ => None,
        };
        Content(message.content.iter().filter_map(input).collect())
    }

    fn answer<'a>(&self, message: &'a Message, prefix: Digest) -> Option<Answer<'a>> {
        let is_own = self.wrote(message);
        let record = message.replay.as_ref().filter(|replay| is_own && replay.format == self.format);
        let record = record.map(|replay| &replay.data);
        let part = |(block, data): (&'a Block, Option<&'a Value>)| match block {
            Block::Text { text } if data.is_some() || !text.trim().is_empty() => Some(Part::Text(text, data)),
            Block::Reasoning { text } if is_own => Some(Part::Reasoning(text, data)),
            Block::ToolCall(call) => Some(Part::Call(clean_call(call, is_own), data)),
            _ => None,
        };
        let parts: Vec<Part<'a>> = replay::pair(message, record).into_iter().filter_map(part).collect();
        let says_something = parts.iter().any(|part| match part {
            Part::Text(text, _) => !text.trim().is_empty(),
            Part::Reasoning(..) => false,
            Part::Call(..) => true,
        });
        let is_prefix_intact = record.is_some_and(|record| replay::follows(record, prefix));
        says_something.then_some(Answer { parts, is_prefix_intact })
    }

    fn results<'a>(&self, reply: &'a Message, results: &'a [Message]) -> Vec<ToolResult<'a>> {
        let is_own = self.wrote(reply);
        let result = |call: &'a ToolCall| {
            let message = results.iter().find(|message| message.tool_call_id.as_ref() == Some(&call.id))?;
            Some(ToolResult {
                id: call_id(call, is_own),
                name: portable_name(&call.name),
                content: self.content(message),
                is_error: message.is_error == Some(true),
            })
        };
        reply.tool_calls().filter_map(result).collect()
    }

    fn wrote(&self, message: &Message) -> bool {
        message.source.get("provider") == Some(&self.settings.provider)
            && message.source.get("model") == Some(&self.settings.model)
    }
}

fn clean_call(call: &ToolCall, is_own: bool) -> Call<'_> {
    let (arguments, input) = match serde_json::from_str(&call.arguments) {
        Ok(input) => (call.arguments.as_str(), input),
        Err(_) => ("{}", Map::new()),
    };
    Call { id: call_id(call, is_own), name: portable_name(&call.name), arguments, input }
}

/// Some models read meaning into the ids that they chose.
fn call_id(call: &ToolCall, is_own: bool) -> Cow<'_, str> {
    if is_own { call.id.as_str().into() } else { portable_id(&call.id) }
}
