//! Seeded property tests of the log, with the real checks.

use std::{fs, path::Path};

use oda_events::{
    Block, Message, Mode, Role, Source, ToolCall,
    event::{
        AssistantMessage, InboxSpliced, SandboxMode, StepEnd, StepStart, ToolCalled, TurnEndReason, TurnStart,
        UserMessage,
    },
    observation::ToolAdmitted,
    tool::ToolMeta,
    update::ToolStarted,
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;
use crate::plugin::{Deployment, Engine, EngineOptions};

/// A prompt, and how many calls each step before the answer makes.
type Turn = (String, Vec<usize>);

fn turns() -> impl Strategy<Value = Vec<Turn>> {
    vec((any::<String>(), vec(1..4_usize, 0..3)), 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_reopened_log_gives_the_state_that_wrote_it(turns in turns()) {
        in_store(async |place| {
            let written = place.converse(&turns).await;
            assert_eq!(outline(&place.reopen().await.state()), written);
        });
    }

    /// A crash may tear any line, and a cancel ends a turn after any event.
    #[test]
    fn a_log_cut_anywhere_is_repaired_to_a_valid_history(turns in turns(), cut in 0.0..1.0_f64) {
        in_store(async |place| {
            place.converse(&turns).await;
            let whole = fs::read(&place.log).unwrap();
            let header = whole.iter().position(|&byte| byte == b'\n').unwrap() + 1;
            let kept = &whole[..header + ((whole.len() - header) as f64 * cut) as usize];
            fs::write(&place.log, kept).unwrap();
            let intact = &kept[..=kept.iter().rposition(|&byte| byte == b'\n').unwrap()];

            let session = place.reopen().await;
            session.writer().await.repair().await.unwrap();
            let repaired = outline(&session.state());
            let messages: Vec<Message> = session.state().history.entries().iter().map(|entry| entry.message().unwrap()).collect();
            let waiting: Vec<String> = session.state().inbox.iter().map(|waiting| waiting.id.clone()).collect();
            assert_eq!(session.state().turn, None);
            session.close().await;

            assert!(fs::read(&place.log).unwrap().starts_with(intact), "no whole event is lost");
            assert_eq!(outline(&place.reopen().await.state()), repaired);
            for (position, message) in messages.iter().enumerate() {
                let calls: Vec<_> = message.tool_calls().map(|call| Some(call.id.clone())).collect();
                let results = messages[position + 1..].iter().take_while(|next| next.role == Role::Tool);
                if message.role == Role::Assistant {
                    assert_eq!(results.map(|result| result.tool_call_id.clone()).collect::<Vec<_>>(), calls);
                }
            }
            for id in (1..=turns.len()).map(|turn| format!("prompt-{turn}")) {
                let times = messages.iter().map(|message| &message.id).chain(&waiting).filter(|found| **found == id).count();
                let was_receipted = String::from_utf8_lossy(intact).contains(&format!("\"{id}\""));
                assert!(times == 1 || (times == 0 && !was_receipted), "{id} is there {times} times");
            }
        });
    }
}

struct Place {
    store: Store,
    log: PathBuf,
    id: SessionId,
    deployment: Deployment,
}

fn in_store(test: impl AsyncFnOnce(Place)) {
    let folder = tempfile::tempdir().unwrap();
    let place = async |root: &Path| Place {
        store: Store::new(Some(root.to_owned())),
        log: root.join("chat/session.jsonl"),
        id: "chat".parse().unwrap(),
        deployment: Deployment::start(Engine::new(EngineOptions::default()).unwrap(), &Default::default())
            .await
            .unwrap(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { test(place(folder.path()).await).await });
}

fn outline(state: &State) -> String {
    let history: Vec<_> = state.history.entries().iter().map(|entry| (entry.seq, entry.digest)).collect();
    format!(
        "{:?}",
        (state.next_seq, state.turns, state.turn, state.mode, &state.inbox, history, state.history.tokens())
    )
}

impl Place {
    async fn replay(&self, log: Log) -> Session {
        Session::replay(log, &self.deployment.registry().snapshot(), &InvariantSettings::default(), |_| {})
            .await
            .unwrap()
    }

    async fn reopen(&self) -> Session {
        self.replay(self.store.open(&self.id).unwrap()).await
    }

    /// Logs `turns`, and returns the outline of the state that they leave.
    async fn converse(&self, turns: &[Turn]) -> String {
        let session = self.replay(self.store.create(&self.id, "/".to_owned(), None).unwrap()).await;
        let commit = async |draft: Draft| session.commit(draft).await.unwrap();
        commit((&SandboxMode { mode: Mode::ReadOnly }).into()).await;
        for (turn, (text, steps)) in (1..).zip(turns) {
            let prompt =
                Message::new(format!("prompt-{turn}"), Role::User, vec![Block::text(text)], Source::new("user"));
            commit((&InboxSpliced::insert(0, vec![prompt.clone()])).into()).await;
            commit((&TurnStart { turn, plugins: Default::default() }).into()).await;
            commit((&InboxSpliced::claim(0)).into()).await;
            for (step, &call_count) in (1..).zip(steps.iter().chain(&[0])) {
                commit((&StepStart { turn, step }).into()).await;
                if step == 1 {
                    commit(Draft::from(&UserMessage(prompt.clone())).appended()).await;
                }
                let call =
                    |_| Block::ToolCall(ToolCall { id: new_id(), name: "bash".to_owned(), arguments: text.clone() });
                let content = (0..call_count).map(call).chain([Block::text(text)]).collect();
                let message = Message::new(new_id(), Role::Assistant, content, Source::new("model"));
                commit(
                    Draft::from(&AssistantMessage { turn, step, message, usage: None, interrupted: false }).appended(),
                )
                .await;
                let calls = session.state().calls.clone();
                for call in calls {
                    let called = ToolCalled {
                        turn,
                        step,
                        call_id: call.id.clone(),
                        name: call.name.clone(),
                        arguments: text.clone(),
                    };
                    let call = OpenCall { seq: Some(commit((&called).into()).await), ..call };
                    let admitted = ToolAdmitted { call_id: call.id.clone(), name: call.name.clone(), allowed: true };
                    session.observe(&admitted).await.unwrap();
                    session.observe(&ToolStarted { call_id: admitted.call_id, name: admitted.name }).await.unwrap();
                    commit(call.result((turn, step), vec![Block::text(text)], None, ToolMeta::default())).await;
                }
                commit((&StepEnd { turn, step }).into()).await;
            }
            assert_eq!(session.writer().await.end_turn(TurnEndReason::Completed).await, TurnEndReason::Completed);
        }
        session.close().await;
        outline(&session.state())
    }
}
