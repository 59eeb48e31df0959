//! Reading standard input. It may be a terminal or a file, which only a thread can wait on.

use std::{
    io::{self, BufRead, BufReader, Read},
    rc::Rc,
    thread,
};

use oda_events::profile::Notice;
use tokio::{sync::mpsc, task::spawn_local};
use tokio_util::sync::CancellationToken;

use super::mailbox::Mailbox;
use crate::plugin::profile::{Framing, Input};

/// Above the largest valid prompt.
const MAX_FRAME_BYTES: usize = 64 << 20;
/// How much input is taken from a client that is not reading. It is ample for a cancel, and it bounds the
/// replies that such a client can make Oda hold.
const MAX_BYTES_WHILE_BEHIND: usize = 8 << 20;
/// What a frame counts for at least, since its reply is usually longer.
const MIN_FRAME_BYTES: usize = 256;

enum Frame {
    Whole(Vec<u8>),
    TooLong,
}

pub(super) fn start(framing: Framing, mailbox: &Rc<Mailbox>, leaving: &CancellationToken) -> io::Result<()> {
    let (sender, mut frames) = mpsc::channel(1);
    let read = move || {
        let mut stdin = BufReader::with_capacity(64 << 10, io::stdin());
        while let Some(frame) = read_frame(&mut stdin, framing) {
            if sender.blocking_send(frame).is_err() || framing == Framing::Whole {
                break;
            }
        }
    };
    thread::Builder::new().name("stdin".into()).stack_size(128 << 10).spawn(read)?;

    let (mailbox, leaving) = (mailbox.clone(), leaving.clone());
    spawn_local(async move {
        let mut taken_while_behind = 0;
        while let Some(frame) = frames.recv().await {
            let Frame::Whole(frame) = frame else {
                mailbox.notice(&Notice::FrameTooLong { limit: MAX_FRAME_BYTES });
                continue;
            };
            taken_while_behind =
                if mailbox.flow.is_behind() { taken_while_behind + frame.len().max(MIN_FRAME_BYTES) } else { 0 };
            mailbox.push(Input::Frame(frame));
            if taken_while_behind > MAX_BYTES_WHILE_BEHIND {
                mailbox.flow.caught_up().await;
            }
        }
        if framing == Framing::Lines {
            mailbox.notice(&Notice::Disconnected);
            leaving.cancel();
        }
    });
    Ok(())
}

/// None at the end of the input, which an error counts as.
fn read_frame(input: &mut impl BufRead, framing: Framing) -> Option<Frame> {
    let mut frame = Vec::new();
    // Room for a line ending, and for the byte that shows a frame to be too long.
    let mut bounded = input.take(MAX_FRAME_BYTES as u64 + 2);
    if framing == Framing::Whole {
        if bounded.read_to_end(&mut frame).is_err() {
            frame.clear();
        }
    } else {
        bounded.read_until(b'\n', &mut frame).ok().filter(|&count| count > 0)?;
        if frame.pop_if(|last| *last == b'\n').is_some() {
            frame.pop_if(|last| *last == b'\r');
        } else if bounded.limit() == 0 {
            drop(frame);
            return input.skip_until(b'\n').ok().map(|_| Frame::TooLong);
        }
    }
    Some(if frame.len() > MAX_FRAME_BYTES { Frame::TooLong } else { Frame::Whole(frame) })
}
