//! Writing standard output, from a thread, so that a client which does not read blocks nothing else.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    mem,
    os::fd::AsFd,
    rc::Rc,
    sync::{Arc, mpsc},
    thread,
};

use oda_events::profile::Notice;
use tokio::task::{JoinHandle, spawn_local};
use tokio_util::sync::CancellationToken;

use super::{console, flow::Flow, mailbox::Mailbox};

pub(super) struct Stdout {
    /// The frames of the current batch.
    pending: String,
    is_terminal: bool,
    flow: Arc<Flow>,
    /// Dropping it ends the thread, once all is written.
    batches: Option<mpsc::Sender<String>>,
    written: JoinHandle<io::Result<()>>,
}

impl Stdout {
    pub(super) fn start(mailbox: &Rc<Mailbox>, leaving: &CancellationToken) -> io::Result<Self> {
        let mut file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (is_terminal, flow) = (file.is_terminal(), mailbox.flow.clone());
        let ((batches, to_write), (done, result)) = (mpsc::channel::<String>(), tokio::sync::oneshot::channel());
        let write = move || {
            let written = to_write
                .iter()
                .try_for_each(|batch| file.write_all(batch.as_bytes()).map(|()| flow.remove(batch.len())));
            flow.release();
            done.send(written)
        };
        thread::Builder::new().name("stdout".into()).stack_size(128 << 10).spawn(write)?;

        let (flow, mailbox, leaving) = (mailbox.flow.clone(), mailbox.clone(), leaving.clone());
        let written = spawn_local(async move {
            let written = result.await.map_err(io::Error::other)?;
            mailbox.notice(&Notice::Disconnected);
            leaving.cancel();
            written
        });
        Ok(Self { pending: String::new(), is_terminal, flow, batches: Some(batches), written })
    }

    pub(super) fn write(&mut self, frame: String) {
        if self.is_terminal {
            // It shares the screen with standard error, so the two must stay in order. A terminal that
            // has gone sends a hangup.
            console::clear();
            let _ = writeln!(io::stdout(), "{}", console::printable(&frame));
            return;
        }
        if self.pending.is_empty() {
            self.pending = frame;
        } else {
            self.pending += &frame;
        }
        self.pending.push('\n');
    }

    pub(super) fn flush(&mut self) {
        if let Some(batches) = self.batches.as_ref().filter(|_| !self.pending.is_empty()) {
            self.flow.add(self.pending.len());
            // If the thread has ended, its error is on its way.
            let _ = batches.send(mem::take(&mut self.pending));
        }
    }

    /// Waits until all is written.
    pub(super) async fn finish(&mut self) -> io::Result<()> {
        self.flush();
        self.batches = None;
        (&mut self.written).await?
    }
}
