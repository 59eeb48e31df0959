//! The `webhook` profile: the operator's rules turn GitHub deliveries into chats.
//!
//! The host listens and verifies signatures, so only genuine deliveries arrive here.

mod delivery;
mod rule;
mod template;

use std::collections::{BTreeMap, HashMap};

use oda_guest::{
    events::{
        Failure, code,
        command::{CloseSession, Listen, OpenSession, ResolveFolder, ResolveRoute, Respond},
        event::{TurnEnd, TurnEndReason},
        profile::{Manifest, Notice, Start},
        update::{Status, StatusChanged},
    },
    export_profile,
    profile::{Profile, Report, Style},
};
use serde_json::{Map, json};

use crate::{delivery::Delivery, rule::Settings};

export_profile!(Webhook);

type Host = oda_guest::profile::Host<Webhook>;

const HELP: &str = r#"Each rule in config.toml that matches a signed delivery opens a chat of its own.

Example:
  [[webhook.rules]]
  id = "review"
  event = "pull_request"
  action = "opened"
  workspace = "/srv/app"
  prompt = "Review pull request {{number}}: {{pull_request.title}}"

  ODA_GITHUB_WEBHOOK_SECRET=... oda webhook"#;

struct Webhook {
    settings: Settings,
    /// How many of the rules' folders and routes the host has yet to confirm.
    unconfirmed: usize,
    /// The chats that are opening, running or closing, by session id, and how each one's last turn ended.
    chats: HashMap<String, Option<TurnEndReason>>,
    is_stopping: bool,
}

impl Profile for Webhook {
    fn describe(_name: &str) -> Manifest {
        Manifest {
            about: "Open a chat for each GitHub delivery that matches a rule".to_owned(),
            help: HELP.to_owned(),
            // Outsiders write part of each prompt, so commands get no way to send anything out.
            defaults: Map::from_iter([("sandbox".to_owned(), json!({"network": false}))]),
            ..Manifest::default()
        }
    }

    fn start(start: Start, host: &mut Host) -> Option<Self> {
        let settings = Settings::read(start.settings).map_err(|fault| fail(&fault, host)).ok()?;
        let mut webhook = Self { settings, unconfirmed: 0, chats: HashMap::new(), is_stopping: false };
        webhook.confirm_rules(host);
        Some(webhook)
    }

    fn event(&mut self, event: &Report, _host: &mut Host) {
        if let (Some(outcome), Some(TurnEnd { reason, .. })) = (self.chats.get_mut(event.session()), event.event()) {
            *outcome = Some(reason);
        }
    }

    fn update(&mut self, update: &Report, host: &mut Host) {
        if self.chats.contains_key(update.session()) && update.update() == Some(StatusChanged { status: Status::Idle })
        {
            let id = update.session().to_owned();
            host.ask(CloseSession { session_id: id.clone() }, move |webhook, _, host| {
                if let Some(outcome) = webhook.chats.remove(&id) {
                    host.show(Style::Diagnostic, format!("{id} {}", ending(outcome)));
                }
            });
        }
    }

    fn notice(&mut self, notice: Notice, host: &mut Host) {
        match notice {
            Notice::HttpRequest { id, headers, body } => {
                let (status, body) = self.receive(&headers, &body, host);
                host.tell(Respond { id, status, body: body.to_owned() });
            }
            Notice::Signal { .. } => {
                self.is_stopping = true;
                host.exit(Ok(()));
            }
            _ => {}
        }
    }
}

impl Webhook {
    /// Asks the host about each rule's folder and route, and listens once all are known to be good.
    fn confirm_rules(&mut self, host: &mut Host) {
        for rule in &self.settings.rules {
            let (folder_of, route_of) = (rule.id.clone(), rule.id.clone());
            self.unconfirmed += 2;
            host.ask(ResolveFolder { path: rule.workspace.clone() }, move |webhook, reply, host| {
                webhook.confirm(&folder_of, "workspace", reply.map(drop), host);
            });
            host.ask(ResolveRoute { route: rule.route() }, move |webhook, reply, host| {
                webhook.confirm(&route_of, "model", reply.map(drop), host);
            });
        }
        if self.settings.rules.is_empty() {
            host.show(Style::Diagnostic, "there are no [[webhook.rules]], so no delivery will open a chat");
            self.listen(host);
        }
    }

    fn confirm(&mut self, rule: &str, key: &str, reply: Result<(), Failure>, host: &mut Host) {
        match reply {
            // As in every profile, a missing key fails the requests and not the start.
            Err(failure) if failure.code != code::MISSING_CREDENTIAL => {
                fail(&format!("webhook rule {rule:?}: {key}: {}", failure.message), host);
            }
            _ => {
                self.unconfirmed -= 1;
                if self.unconfirmed == 0 {
                    self.listen(host);
                }
            }
        }
    }

    fn listen(&self, host: &mut Host) {
        let listen = Listen {
            signature_header: "X-Hub-Signature-256".to_owned(),
            signature_prefix: "sha256=".to_owned(),
            required_headers: delivery::HEADERS.map(str::to_owned).into(),
            content_types: delivery::CONTENT_TYPES.map(str::to_owned).into(),
        };
        host.ask(listen, |webhook, reply, host| match reply {
            Ok(address) => {
                host.show(Style::Diagnostic, format!("listening on http://{address}{}", webhook.settings.path));
            }
            Err(failure) => fail(&failure.message, host),
        });
    }

    /// Gives a delivery to the rules, and returns the status and the text of the response.
    fn receive(&mut self, headers: &BTreeMap<String, String>, body: &str, host: &mut Host) -> (u16, &'static str) {
        let json = delivery::json_of(headers, body);
        let Some(delivery) = Delivery::parse(headers, &json) else {
            return (400, "the payload is not a JSON object");
        };
        if delivery.event == "ping" {
            return (200, "pong");
        }
        if self.is_stopping {
            return (503, "Oda is shutting down");
        }
        let mut chats = Vec::new();
        for rule in self.settings.rules.iter().filter(|rule| rule.matches(&delivery)) {
            let origin = format!("delivery {}, rule {:?}", delivery.id, rule.id);
            let id = rule.session_id(&delivery);
            if self.chats.contains_key(&id) {
                host.show(Style::Diagnostic, repeated(&origin, &id));
                continue;
            }
            match rule.chat(&delivery) {
                Ok(chat) => chats.push((origin, id, chat)),
                Err(fault) => host.show(Style::Diagnostic, format!("{origin}: {fault}")),
            }
        }
        if self.chats.len() + chats.len() > self.settings.max_running {
            let fault = format!("delivery {} was refused: its chats would exceed webhook.max_running", delivery.id);
            host.show(Style::Diagnostic, fault);
            return (503, "too many chats are running; deliver it again later");
        }
        for (origin, id, chat) in chats {
            self.open(origin, id, chat, host);
        }
        (202, "accepted")
    }

    fn open(&mut self, origin: String, id: String, chat: OpenSession, host: &mut Host) {
        self.chats.insert(id.clone(), None);
        host.ask(OpenSession { session_id: Some(id.clone()), ..chat }, move |webhook, reply, host| {
            let news = match &reply {
                Ok(_) => format!("{origin}: opened {id}"),
                Err(failure) if failure.code == code::SESSION_EXISTS => repeated(&origin, &id),
                Err(failure) => format!("{origin}: {failure}"),
            };
            if reply.is_err() {
                webhook.chats.remove(&id);
            }
            host.show(Style::Diagnostic, news);
        });
    }
}

fn repeated(origin: &str, id: &str) -> String {
    format!("{origin}: ignored, since it has already opened {id}")
}

fn ending(outcome: Option<TurnEndReason>) -> String {
    match outcome {
        Some(TurnEndReason::Completed) => "completed".to_owned(),
        // A provider's message may quote the prompt, and so the payload.
        Some(TurnEndReason::Error { error }) => {
            format!("failed with {}; `oda sessions show` has the cause", error.code)
        }
        Some(TurnEndReason::MaxTokens { .. }) => "stopped at the output token limit".to_owned(),
        Some(TurnEndReason::Aborted { .. } | TurnEndReason::Interrupted) | None => "was stopped".to_owned(),
    }
}

fn fail(fault: &str, host: &mut Host) {
    host.show(Style::Diagnostic, fault);
    host.exit(Err(()));
}
