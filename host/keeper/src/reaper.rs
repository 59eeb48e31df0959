//! The reaper: runs one program at a time, reports its end, and stops its whole tree on request.

use std::{io, os::fd::AsFd, path::Path, time::Instant};

use rustix::process::{Pid, Signal, getpid, kill_process_group};

use super::{
    Family,
    family::KILL_INTERVAL,
    finish,
    start::{Started, start},
};
use crate::wire::{Channel, Program, Report, Request, Streams};

/// Serves the host until it hangs up. `admit` is called before the first program starts, with that
/// program's terminal if it has one; a reaper that served a terminal is not used again.
pub fn serve(host: Channel, admit: impl FnOnce(Option<&Path>) -> io::Result<()>) -> io::Result<()> {
    let mut reaper = Reaper { host, family: Family::adopt()?, program: None, busy: false, kill_at: None };
    let _ = reaper.run(Some(admit));
    reaper.signal(&[Signal::KILL]);
    finish(reaper.family)
}

struct Reaper {
    host: Channel,
    family: Family,
    /// The program, until it has ended.
    program: Option<Pid>,
    /// Whether the host believes that processes are left.
    busy: bool,
    kill_at: Option<Instant>,
}

impl Reaper {
    fn run(&mut self, mut admit: Option<impl FnOnce(Option<&Path>) -> io::Result<()>>) -> io::Result<()> {
        loop {
            while let Some(request) = self.host.try_receive()? {
                match request {
                    Request::Start(program, streams) => {
                        self.start(program, streams, |terminal| admit.take().map_or(Ok(()), |admit| admit(terminal)))?;
                    }
                    Request::Stop(signal, grace) if self.busy => {
                        // A stopped process acts on the signal only once it runs again.
                        self.signal(&[Signal::from_named_raw(signal).unwrap_or(Signal::KILL), Signal::CONT]);
                        self.kill_at = Some(Instant::now() + grace);
                    }
                    Request::Stop(..) => {}
                }
            }
            let now = Instant::now();
            if self.kill_at.is_some_and(|moment| moment <= now) {
                self.signal(&[Signal::KILL]);
                self.kill_at = Some(now + KILL_INTERVAL);
            }
            self.family.sleep(&[self.host.as_fd()], self.kill_at.map(|moment| moment - now));
            self.report_changes()?;
        }
    }

    fn start(
        &mut self,
        program: Program,
        streams: Streams,
        admit: impl FnOnce(Option<&Path>) -> io::Result<()>,
    ) -> io::Result<()> {
        match start(program, streams, self.host.take_descriptors(), admit) {
            Ok(Started { pid, terminal }) => {
                (self.program, self.busy) = (Pid::from_raw(pid), true);
                let terminal: Vec<_> = terminal.iter().map(AsFd::as_fd).collect();
                self.host.send(&Report::Started { pid, reaper: getpid().as_raw_pid() }, &terminal)
            }
            Err(error) => {
                self.host.send(&Report::Failed { errno: error.raw_os_error(), message: error.to_string() }, &[])?;
                // It may be `admit` that failed, so nothing else may start here.
                Err(error)
            }
        }
    }

    fn report_changes(&mut self) -> io::Result<()> {
        let mut exit = None;
        let empty = !self.family.reap(|pid, status| {
            if self.program == Some(pid) && !status.stopped() {
                (self.program, exit) = (None, Some(status.into()));
            }
        });
        if exit.is_some() || (empty && self.busy) {
            self.host.send(&Report::Changed { exit, empty }, &[])?;
        }
        if empty {
            (self.busy, self.kill_at) = (false, None);
        }
        Ok(())
    }

    fn signal(&self, signals: &[Signal]) {
        if cfg!(target_os = "linux") {
            self.family.signal(signals);
        } else if let Some(group) = self.program {
            // Without `/proc`, the program's group is all that can be found.
            for &signal in signals {
                let _ = kill_process_group(group, signal);
            }
        }
    }
}
