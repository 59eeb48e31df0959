//! A profile that takes a question from the command line and prints what the model says: `oda NAME QUESTION...`.

use oda_guest::{
    events::{
        Block,
        command::{OpenSession, Prompt},
        event::{AssistantMessage, TurnEnd, TurnEndReason},
        profile::{Argument, Manifest, Start},
    },
    profile::{Host, Profile, Report, Style},
};

oda_guest::export_profile!(Ask);

struct Ask {
    /// Sub-agents are reported too, so the profile remembers which session is its own: the first.
    session: Option<String>,
}

impl Profile for Ask {
    fn describe(_name: &str) -> Manifest {
        let words = Argument { name: "question".into(), help: "What to ask".into(), ..Argument::default() };
        Manifest { about: "Ask the model one question".into(), words: Some(words), ..Manifest::default() }
    }

    fn start(start: Start, host: &mut Host<Self>) -> Option<Self> {
        let prompt = Prompt { content: vec![Block::text(start.words.join(" "))], source: None };
        let open = OpenSession { cwd: start.cwd, prompt: Some(prompt), ..OpenSession::default() };
        host.ask(open, |_, reply, host| {
            if let Err(failure) = reply {
                fail(failure.message, host);
            }
        });
        Some(Self { session: None })
    }

    fn event(&mut self, report: &Report, host: &mut Host<Self>) {
        if self.session.get_or_insert_with(|| report.session().into()) != report.session() {
            return;
        }
        if let Some(text) = report.event::<AssistantMessage>().map(|reply| reply.message.text()) {
            if !text.is_empty() {
                host.write(text);
            }
        } else if let Some(TurnEnd { reason, .. }) = report.event() {
            match reason {
                TurnEndReason::Completed => host.exit(Ok(())),
                TurnEndReason::Error { error } => fail(error.message, host),
                _ => fail("the answer was cut short".into(), host),
            }
        }
    }
}

fn fail(message: String, host: &mut Host<Ask>) {
    host.show(Style::Diagnostic, message);
    host.exit(Err(()));
}
