//! The durable inbox: prompts, each of which gets a turn, and news, which joins the next step.

use oda_events::{
    Block, Failure, Kind, Message, Role, Source, code,
    command::Prompt,
    event::{AbortReason, InboxSpliced, UserMessage},
    source,
};

use super::{Agent, prompt};
use crate::session::{Draft, Writer, new_id};

const MAX_WAITING: usize = 1_000;

/// Which messages a claim takes first.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    /// The oldest prompt or, without one, the oldest news.
    Any,
    News,
}

impl Agent {
    /// Stores a prompt and starts work on it. Returns its id; sync the log before giving that as a receipt.
    pub async fn prompt(&self, Prompt { mut content, source }: Prompt) -> Result<String, Failure> {
        let has_images = content.iter().any(|block| matches!(block, Block::Image { .. }));
        let model = has_images.then(|| self.agents.models.resolve(self.route.borrow().as_ref()).ok()).flatten();
        prompt::validate(&content, model.as_ref())?;
        content.retain(|block| *block != Block::text(""));

        let mut writer = self.session.writer().await;
        if self.driver.is_closing() {
            return Err(Failure::new(code::SESSION_NOT_FOUND, format!("session \"{}\" is closed", self.session.id())));
        }
        let (id, waiting) = (new_id(), self.session.state().inbox.len());
        if waiting >= MAX_WAITING {
            let message =
                format!("{MAX_WAITING} prompts wait in this session, which is the limit; let them run or cancel them");
            return Err(Failure::new(code::INVALID_ARGUMENT, message));
        }
        let message =
            Message::new(id.clone(), Role::User, content, source.unwrap_or_else(|| Source::new(source::USER)));
        let draft = Draft::from(&InboxSpliced::insert(waiting, vec![message]));
        writer.commit(draft).await?;
        self.wake();
        Ok(id)
    }

    /// Stops the running turn, dismisses the sub-agents, and drops the waiting prompts. News stays for the next turn.
    pub async fn cancel(&self, reason: AbortReason) {
        if !self.driver.is_running() {
            return;
        }
        self.family.children().iter().for_each(|child| child.driver.begin_closing());
        self.stop(reason);
        let mut writer = self.session.writer().await;
        loop {
            let run = {
                let inbox = &self.session.state().inbox;
                let start = inbox.iter().position(|waiting| !waiting.is_news);
                start.map(|start| (start, inbox[start..].iter().take_while(|waiting| !waiting.is_news).count()))
            };
            let Some((start, count)) = run else { return };
            if writer.force().commit(&InboxSpliced::discard(start, count)).await.is_err() {
                return;
            }
        }
    }

    /// Stores news for the model's next step. Nobody is there to take a refusal, so the news is kept all
    /// the same, and the next turn fails in its place.
    pub(super) async fn deliver(&self, writer: &mut Writer<'_>, text: String, source: Source) {
        let message = Message::new(new_id(), Role::User, vec![Block::Text { text }], source);
        let splice = InboxSpliced::insert(self.session.state().inbox.len(), vec![message]);
        if let Err(failure) = writer.commit(&splice).await {
            self.driver.refuse_next_turn(failure);
            // Only a closed session refuses now.
            let _ = writer.force().commit(&splice).await;
        }
    }

    /// Takes a message out of the inbox for the open turn, and says whether there was one.
    pub(super) async fn claim(&self, writer: &mut Writer<'_>, claim: Claim) -> Result<bool, Failure> {
        let position = {
            let inbox = &self.session.state().inbox;
            let prompt = (claim == Claim::Any).then(|| inbox.iter().position(|waiting| !waiting.is_news)).flatten();
            prompt.or_else(|| inbox.iter().position(|waiting| waiting.is_news))
        };
        let Some(position) = position else { return Ok(false) };
        writer.commit(&InboxSpliced::claim(position)).await.map(|_| true)
    }

    /// Enters what the turn has claimed, and then all news, into the history. Returns the seq of the first.
    pub(super) async fn enter_waiting(&self) -> Result<Option<u64>, Failure> {
        let (mut writer, mut first) = (self.session.writer().await, None);
        loop {
            let claimed = self.session.state().claimed.first().map(|waiting| waiting.json.clone());
            match claimed {
                Some(message) => {
                    first = first.or(Some(writer.commit(Draft::raw(UserMessage::KIND, message).appended()).await?))
                }
                None if self.claim(&mut writer, Claim::News).await? => {}
                None => return Ok(first),
            }
        }
    }
}
