//! The task that works through an agent's inbox, and the status that it reports.

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};

use oda_events::{
    Failure,
    event::{AbortReason, TurnEndReason},
    update::{Status, StatusChanged},
};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Agent, turn};

/// Whether an agent works, and the handle on its running turn.
#[derive(Default)]
pub(super) struct Driver {
    is_running: Cell<bool>,
    /// Whether a full inbox starts a turn. A cancel clears it, and so does opening a stored session.
    is_awake: Cell<bool>,
    is_closing: Cell<bool>,
    stop: RefCell<Rc<Stop>>,
    /// A failure from between turns, which only a turn can carry to the client.
    refusal: Cell<Option<Failure>>,
    changed: Notify,
}

/// Stops one turn, and remembers why.
#[derive(Default)]
pub(super) struct Stop {
    pub token: CancellationToken,
    reason: OnceCell<TurnEndReason>,
}

impl Agent {
    /// Makes sure that what is in the inbox gets a turn. Call it with the session's writer held, so that
    /// the agent cannot go idle in between.
    pub(super) fn wake(&self) {
        self.driver.is_awake.set(!self.driver.is_closing());
        self.stir();
    }

    /// Makes sure that the agent is running, and has it look again at what there is to do.
    pub(super) fn stir(&self) {
        if !self.driver.is_closing() && !self.driver.is_running.replace(true) {
            tokio::task::spawn_local(self.rc().drive());
        }
        self.driver.changed.notify_waiters();
    }

    /// Stops the running turn and the sub-agents. No other turn starts until the agent is woken.
    pub(super) fn stop(&self, reason: AbortReason) {
        self.driver.is_awake.set(false);
        self.driver.stop.borrow().fire(TurnEndReason::Aborted { reason });
        self.family.children().iter().for_each(|child| child.stop(AbortReason::Parent));
    }

    async fn drive(self: Rc<Self>) {
        let running = StatusChanged { status: Status::Running };
        if let Err(failure) = self.report_start().await.and(self.session.observe(&running).await) {
            self.driver.refuse_next_turn(failure);
        }
        self.publish(&running);

        let (first_seq, mut last_reason) = (self.session.state().next_seq, None);
        loop {
            self.close_dismissed_children().await;
            let mut writer = self.session.writer().await;
            if self.driver.is_awake.get() && !self.session.state().inbox.is_empty() {
                drop(writer);
                let stop = Rc::new(Stop::default());
                self.driver.stop.replace(stop.clone());
                let before = self.session.state().next_seq;
                last_reason = Some(Box::pin(turn::run(&self, &stop, self.driver.refusal.take())).await);
                // A log that takes nothing at all must not make the agent spin.
                if self.session.state().next_seq == before {
                    self.driver.is_awake.set(false);
                }
            } else if self.family.has_active_children() {
                let changed = self.driver.changed.notified();
                drop(writer);
                changed.await;
            } else {
                // A client waits for this whatever has failed, so no check can hold it back.
                let idle = StatusChanged { status: Status::Idle };
                if let Err(failure) = writer.observe(&idle).await {
                    tracing::warn!("{failure}");
                }
                self.publish(&idle);
                self.driver.is_running.set(false);
                break;
            }
        }
        self.driver.changed.notify_waiters();
        self.report_end(last_reason, first_seq).await;
    }
}

impl Driver {
    pub(super) fn is_running(&self) -> bool {
        self.is_running.get()
    }

    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.get()
    }

    pub(super) fn begin_closing(&self) {
        self.is_closing.set(true);
    }

    pub(super) fn refuse_next_turn(&self, failure: Failure) {
        self.refusal.set(self.refusal.take().or(Some(failure)));
    }

    /// Waits until the agent is idle.
    pub(super) async fn idle(&self) {
        while self.is_running() {
            self.changed.notified().await;
        }
    }
}

impl Stop {
    /// Stops the turn. The first reason stands.
    pub(super) fn fire(&self, reason: TurnEndReason) {
        self.reason.get_or_init(|| reason);
        self.token.cancel();
    }

    /// Why the turn was stopped, if it was.
    pub(super) fn reason(&self) -> Option<&TurnEndReason> {
        self.reason.get()
    }

    /// Awaits `future`, unless the turn is stopped first.
    pub(super) async fn unless<T>(&self, future: impl Future<Output = T>) -> Result<T, turn::Ended> {
        tokio::select! {
            biased;
            () = self.token.cancelled() => Err(turn::Ended(self.reason().cloned().unwrap_or(TurnEndReason::Interrupted))),
            value = future => Ok(value),
        }
    }

    /// Fails if the turn has been stopped.
    pub(super) fn check(&self) -> Result<(), turn::Ended> {
        self.reason().cloned().map_or(Ok(()), |reason| Err(turn::Ended(reason)))
    }
}
