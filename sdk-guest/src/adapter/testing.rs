//! Runs an [`Adapter`] natively, as the host would, for its unit tests.

use std::{fs, path::Path};

use oda_events::{Block, Image, Message, Role, Source, ToolCall, source, to_json, tool::ToolSpec};
use serde_json::{Value, json};

use super::{Adapter, AdapterSettings, BlockKind, Outcome, driver::Driver, wit};
use crate::damage::Dice;

/// A conversation with an adapter. Its methods panic if the adapter breaks the world's contract.
pub struct Trial<A: Adapter> {
    /// The conversation, which a test may edit between requests.
    pub history: Vec<Message>,
    driver: Driver<A>,
    source: Source,
    sent: Vec<Message>,
    body: Vec<u8>,
}

/// A request as the host would send it.
#[derive(Debug)]
pub struct Sent {
    /// Beneath the base URL.
    pub path: String,
    /// The adapter's own.
    pub headers: Vec<(String, String)>,
    /// The whole body.
    pub body: Value,
    /// How many bytes of the body the adapter had to write.
    pub fresh_bytes: usize,
}

/// Settings for the model `acme/small` with these options, a system prompt, and the tool `bash`.
pub fn settings(options: Value) -> AdapterSettings {
    AdapterSettings {
        provider: "acme".into(),
        model: "small".into(),
        session_id: "session".into(),
        images: true,
        system: "Be brief.".into(),
        tools: vec![ToolSpec::new("bash", "Runs it.", json!({"type": "object"}))],
        options: options.as_object().cloned().unwrap_or_default(),
        ..AdapterSettings::default()
    }
}

/// A picture whose type is `image/png` and whose data is `UE5H`.
pub fn picture() -> Block {
    Block::Image { attachment: Image { mime_type: "image/png".into(), data: "UE5H".into() } }
}

/// A stream with each of `events` as the data of one event.
pub fn stream(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

impl<A: Adapter> Trial<A> {
    /// A conversation that holds the prompt `Hi`, or why the adapter refuses the settings.
    pub fn new(settings: AdapterSettings) -> Result<Self, String> {
        let source = Source::new(source::MODEL).with("provider", &*settings.provider).with("model", &*settings.model);
        let driver = Driver::configure(settings)?;
        let mut trial = Self { history: Vec::new(), driver, source, sent: Vec::new(), body: Vec::new() };
        trial.say(vec![Block::text("Hi")]);
        Ok(trial)
    }

    /// Adds a user's message.
    pub fn say(&mut self, content: Vec<Block>) {
        self.add(Role::User, content, Source::new(source::USER));
    }

    /// Answers each call of the last message with `content`.
    pub fn answer_calls(&mut self, content: &[Block]) {
        let ids: Vec<String> =
            self.history.last().into_iter().flat_map(Message::tool_calls).map(|call| call.id.clone()).collect();
        for id in ids {
            self.add(Role::Tool, content.to_vec(), Source::new(source::TOOL)).tool_call_id = Some(id);
        }
    }

    /// The request for the conversation as it stands.
    pub fn request(&mut self) -> Sent {
        let wit::Plan::Send(wit::Request { path, headers, keep, body }) = self.prepare() else {
            panic!("the adapter sends no request");
        };
        assert!(keep as usize <= self.body.len(), "the request keeps bytes that were never sent");
        self.body.truncate(keep as usize);
        self.body.extend(&body);
        let whole = serde_json::from_slice(&self.body).expect("the body is JSON");
        Sent { path, headers, body: whole, fresh_bytes: body.len() }
    }

    /// Takes one step, with `stream` as the response if the adapter asks for one. A finished reply is added to the
    /// conversation.
    pub fn step(&mut self, stream: &str) -> Outcome {
        let (content, outcome) = match self.prepare() {
            wit::Plan::Answer(pieces) => assemble(pieces),
            wit::Plan::Send(request) => {
                self.body.truncate(request.keep as usize);
                self.body.extend(request.body);
                self.decode(200, [stream.as_bytes()])
            }
        };
        if let Outcome::Finished { replay, .. } = &outcome {
            self.add(Role::Assistant, content, self.source.clone()).replay.clone_from(replay);
        }
        outcome
    }

    /// Decodes a response that arrives in these reads.
    pub fn decode<'a>(&mut self, status: u16, reads: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Block>, Outcome) {
        self.driver.respond(status, &[]);
        let mut pieces: Vec<wit::Piece> = reads.into_iter().flat_map(|read| self.driver.decode(read)).collect();
        pieces.extend(self.driver.finish());
        assemble(pieces)
    }

    /// Damages each `*.body` file in `folder` in many ways that follow from a fixed seed. The adapter must end every
    /// one with an outcome, the same however the bytes are split.
    pub fn survive_damage(&mut self, folder: impl AsRef<Path>) {
        let paths = fs::read_dir(folder).expect("the folder exists").flatten().map(|entry| entry.path());
        let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "body")).collect();
        assert!(!paths.is_empty(), "the folder has no recorded responses");
        for path in paths {
            let recorded = fs::read(&path).expect("the file can be read");
            let mut dice = Dice::default();
            for round in 0..200 {
                let body = (0..round % 4).fold(recorded.clone(), |body, _| dice.damage_line(body));
                let whole = self.decode(200, [&*body]);
                let split = self.decode(200, body.chunks(1 + dice.below(40)));
                assert_eq!(split, whole, "{}, round {round}", path.display());
                if let Outcome::Finished { replay, .. } = whole.1 {
                    self.add(Role::Assistant, whole.0, self.source.clone()).replay = replay;
                    self.answer_calls(&[]);
                    self.request();
                    self.history.truncate(1);
                }
            }
        }
    }

    fn add(&mut self, role: Role, content: Vec<Block>, source: Source) -> &mut Message {
        let id = self.history.len().to_string();
        self.history.push_mut(Message::new(id, role, content, source))
    }

    fn prepare(&mut self) -> wit::Plan {
        let keep = self.sent.iter().zip(&self.history).take_while(|(sent, now)| sent == now).count();
        self.sent.clone_from(&self.history);
        self.driver.prepare(keep, self.history[keep..].iter().map(to_json).collect())
    }
}

fn assemble(mut pieces: Vec<wit::Piece>) -> (Vec<Block>, Outcome) {
    let Some(wit::Piece::Outcome(outcome)) = pieces.pop() else { panic!("the reply does not end with an outcome") };
    let mut blocks: Vec<(wit::Block, String, Option<wit::Callee>)> = Vec::new();
    for piece in pieces {
        let (block, text, callee) = match piece {
            wit::Piece::Open(block) => {
                blocks.push((block, String::new(), None));
                continue;
            }
            wit::Piece::Delta((block, text)) => (block, text, None),
            wit::Piece::Close((block, callee)) => (block, String::new(), callee),
            wit::Piece::Outcome(_) => panic!("the reply has two outcomes"),
        };
        let open = blocks.iter_mut().find(|open| open.0 == block).expect("the block has been opened");
        open.1 += &text;
        open.2 = callee;
    }
    let content = blocks.into_iter().map(|(block, text, callee)| match block.kind {
        BlockKind::Text => Block::Text { text },
        BlockKind::Reasoning => Block::Reasoning { text },
        BlockKind::ToolCall => {
            let (id, name) = callee.map(|callee| (callee.id, callee.name)).unwrap_or_default();
            Block::ToolCall(ToolCall { id, name, arguments: text })
        }
    });
    (content.collect(), serde_json::from_str(&outcome).expect("the outcome is well formed"))
}
