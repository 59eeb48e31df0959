//! What the host and its keepers say to each other: JSON lines, with descriptors, on a Unix socket.

use std::{
    ffi::OsString,
    io::{self, IoSlice, IoSliceMut, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
    time::Duration,
};

use rustix::{
    io::{Errno, FdFlags, fcntl_setfd, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
        recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{exit::Exit, sandbox::Plan};

/// A program to start.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Program {
    /// A path, or a name to look for in `PATH`.
    pub path: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Variables to set on top of the scrubbed environment.
    pub env: Vec<(OsString, OsString)>,
    /// The folder to start in.
    pub cwd: PathBuf,
}

/// The first message to a keeper.
#[derive(Deserialize, Serialize)]
pub struct Setup {
    /// The limit on descriptors that Oda was started with, if it has raised its own.
    pub descriptor_limit: Option<u64>,
    /// The sandbox to build. The spawner's end of a second channel comes with it.
    pub sandbox: Option<Plan>,
}

/// What the host asks of a reaper.
#[derive(Deserialize, Serialize)]
pub enum Request {
    /// Start a program. The reaper must have no processes left.
    Start(Program, Streams),
    /// Send this signal to every process, and kill those that are left after this long.
    Stop(i32, Duration),
}

/// What a program's standard streams lead to.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Streams {
    /// The descriptors that come with the request: stdout, stderr and, unless it is to be empty, stdin.
    Passed,
    /// A new PTY, whose master and slave come back with [`Report::Started`].
    Terminal {
        /// Its height.
        rows: u16,
        /// Its width.
        cols: u16,
        /// Where the program gets the descriptor that comes with the request, if one does.
        control: Option<RawFd>,
    },
}

/// What a reaper tells the host.
#[derive(Deserialize, Serialize)]
pub enum Report {
    /// The program runs.
    Started {
        /// Its process id.
        pid: i32,
        /// The reaper's.
        reaper: i32,
    },
    /// The program could not be started.
    Failed {
        /// The system's error, if it was one.
        errno: Option<i32>,
        /// The error in words.
        message: String,
    },
    /// Something has ended.
    Changed {
        /// How the program ended, if it just has.
        exit: Option<Exit>,
        /// Whether nothing that it started is left.
        empty: bool,
    },
}

/// The answer to a step of building or renewing a sandbox.
pub type Outcome = Result<(), String>;

/// The most descriptors that come with one message.
const MAX_DESCRIPTORS: usize = 3;

/// One end of a conversation. Sending blocks, which is brief: the other end does nothing but listen.
pub struct Channel {
    socket: UnixStream,
    received: Vec<u8>,
    descriptors: Vec<OwnedFd>,
}

impl Channel {
    /// Sends a message and the descriptors that go with it.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let sent = retry_on_intr(|| sendmsg(&self.socket, &[IoSlice::new(&line)], &mut control, SendFlags::empty()))?;
        (&self.socket).write_all(&line[sent..])
    }

    /// Waits for the next message. The end of the conversation is an error.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.read_message(RecvFlags::empty())
    }

    /// Gives the next message if all of it has come.
    pub fn try_receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        match self.read_message(RecvFlags::DONTWAIT) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// The descriptors that came with the messages so far.
    pub fn take_descriptors(&mut self) -> std::vec::IntoIter<OwnedFd> {
        std::mem::take(&mut self.descriptors).into_iter()
    }

    /// Ends the conversation, while the other side's end can still be awaited.
    pub fn hang_up(&self) {
        // This fails only if the other side is gone already.
        let _ = self.socket.shutdown(std::net::Shutdown::Write);
    }

    fn read_message<T: DeserializeOwned>(&mut self, flags: RecvFlags) -> io::Result<T> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.received) {
                let message = serde_json::from_slice(&self.received[..end]);
                self.received.drain(..=end);
                return Ok(message?);
            }
            let mut chunk = [0; 8192];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let count = match recvmsg(&self.socket, &mut [IoSliceMut::new(&mut chunk)], &mut control, flags) {
                Ok(message) if message.bytes == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(message) => message.bytes,
                Err(Errno::INTR) => continue,
                Err(error) => return Err(error.into()),
            };
            self.received.extend_from_slice(&chunk[..count]);
            for message in control.drain() {
                let RecvAncillaryMessage::ScmRights(descriptors) = message else { continue };
                for descriptor in descriptors {
                    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
                    self.descriptors.push(descriptor);
                }
            }
        }
    }
}

impl<Socket: Into<UnixStream>> From<Socket> for Channel {
    fn from(socket: Socket) -> Self {
        Self { socket: socket.into(), received: Vec::new(), descriptors: Vec::new() }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

/// The error for a descriptor that should have come with a message.
pub fn missing_descriptor() -> io::Error {
    // The kernel drops the descriptors that the receiver has no room for.
    Errno::MFILE.into()
}
