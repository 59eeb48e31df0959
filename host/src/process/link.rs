//! The host's end of a conversation with a keeper.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use rustix::{io::Errno, net::RecvFlags};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{Interest, unix::AsyncFd},
    process::Child,
};

use super::{
    Environment, keeper, limits,
    sandbox::Plan,
    wire::{Channel, Setup},
};

/// A keeper answers within milliseconds. One that takes this long has been stopped.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a keeper that has closed its socket may take to exit.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// A conversation with a keeper, or with a process that a keeper forked. When it is dropped, that
/// process kills everything beneath it and exits.
pub struct Link {
    channel: AsyncFd<Channel>,
    /// The other end, if Oda started it. Tokio reaps one that is dropped.
    child: Option<Child>,
}

impl Link {
    /// Makes a link, and the socket for its other end.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = UnixStream::pair()?;
        near.set_write_timeout(Some(PATIENCE))?;
        // SAFETY: a channel keeps its one socket open for as long as it lives, and is never replaced.
        let near = unsafe { AsyncFd::register_with_interest(Channel::from(near), Interest::READABLE) }?;
        Ok((Self { channel: near, child: None }, far.into()))
    }

    /// Starts a keeper. Given a plan and a socket for the spawner, it builds that sandbox; otherwise
    /// it serves as a reaper itself.
    pub fn to_new_keeper(environment: &Environment, sandbox: Option<(Plan, OwnedFd)>) -> io::Result<Self> {
        let (mut link, far) = Self::pair()?;
        link.child = Some(keeper::spawn(environment, &far)?);
        let (sandbox, spawner) = sandbox.unzip();
        let setup = Setup { descriptor_limit: limits::inherited_descriptor_limit(), sandbox };
        link.send(&setup, spawner.as_ref().map(AsFd::as_fd).as_slice())?;
        Ok(link)
    }

    /// Sends a message and the descriptors that go with it.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        self.channel.get_ref().send(message, descriptors)
    }

    /// Waits for the next message, however long it takes. Cancel-safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            if let Some(message) = self.channel.get_mut().try_receive()? {
                return Ok(message);
            }
            self.channel.readable().await?.clear_ready();
        }
    }

    /// Waits for a message that is due at once.
    pub async fn answer<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let answer = tokio::time::timeout(PATIENCE, self.receive()).await?;
        answer.map_err(|error| {
            io::Error::new(io::ErrorKind::BrokenPipe, format!("the process that was to watch it has ended ({error})"))
        })
    }

    /// Whether the other end, which has nothing to say, is still there.
    pub fn is_open(&self) -> bool {
        rustix::net::recv(&self.channel, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT) == Err(Errno::WOULDBLOCK)
    }

    /// The descriptors that came with the messages so far.
    pub fn take_descriptors(&mut self) -> impl Iterator<Item = OwnedFd> + use<> {
        self.channel.get_mut().take_descriptors()
    }

    /// Ends the conversation, and waits until the other end and everything beneath it are gone.
    pub async fn close(mut self) {
        self.channel.get_ref().hang_up();
        while self.answer::<serde::de::IgnoredAny>().await.is_ok() {}
        if let Some(mut child) = self.child {
            // If Oda exits next, this leaves no zombie to an init that may not reap.
            let _ = tokio::time::timeout(EXIT_PATIENCE, child.wait()).await;
        }
    }
}
