//! Reads from `/proc` which system call a thread is blocked in, and whether that waits for a terminal.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
};

use rustix::fs::{FileType, Stat, makedev};

use super::probe::Activity;

/// More descriptors than an interactive program watches in one call.
const MAX_WATCHED: u64 = 1024;

/// One thread, seen with regard to one terminal.
pub struct Thread<'a> {
    folder: PathBuf,
    terminal: &'a Stat,
}

impl<'a> Thread<'a> {
    /// The thread whose folder in `/proc` is `folder`.
    pub fn new(folder: PathBuf, terminal: &'a Stat) -> Self {
        Self { folder, terminal }
    }

    /// What it is doing.
    pub fn activity(&self) -> Activity {
        match self.awaited_descriptors() {
            Ok(descriptors) if descriptors.iter().any(|&descriptor| self.is_terminal(descriptor)) => Activity::Reading,
            Ok(_) => Activity::Busy,
            // It has ended since it was listed.
            Err(_) if self.has_ended() => Activity::Busy,
            Err(_) => Activity::Unknown,
        }
    }

    /// The descriptors that the thread is waiting to read.
    fn awaited_descriptors(&self) -> io::Result<Vec<u64>> {
        // The call's number and its arguments in hex, or a word if the thread is not blocked in one.
        let state = fs::read_to_string(self.folder.join("syscall"))?;
        let mut words = state.split_whitespace();
        let call = words.next().and_then(|number| number.parse::<libc::c_long>().ok());
        let mut arguments = words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let (Some(call), Some(first), Some(second)) = (call, arguments.next(), arguments.next()) else {
            return Ok(Vec::new());
        };
        match call {
            libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Ok(vec![first]),
            libc::SYS_pselect6 => self.selected(first, second),
            libc::SYS_ppoll => self.polled(first, second),
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => self.registered(first),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => self.selected(first, second),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => self.polled(first, second),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => self.registered(first),
            _ => Ok(Vec::new()),
        }
    }

    /// The first `count` bits of the `fd_set` at `address`.
    fn selected(&self, count: u64, address: u64) -> io::Result<Vec<u64>> {
        let count = if address == 0 { 0 } else { count.min(MAX_WATCHED) };
        let bits = self.memory(address, count.div_ceil(8))?;
        Ok((0..count).filter(|bit| bits[(bit / 8) as usize] >> (bit % 8) & 1 == 1).collect())
    }

    /// The entries that ask for input among `count` `pollfd`s at `address`.
    fn polled(&self, address: u64, count: u64) -> io::Result<Vec<u64>> {
        let entries = self.memory(address, count.min(MAX_WATCHED) * size_of::<libc::pollfd>() as u64)?;
        let for_input = entries.as_chunks().0.iter().filter_map(|&[a, b, c, d, low, high, _, _]| {
            let descriptor = u64::try_from(i32::from_ne_bytes([a, b, c, d])).ok()?;
            (i16::from_ne_bytes([low, high]) & libc::POLLIN != 0).then_some(descriptor)
        });
        Ok(for_input.collect())
    }

    /// What is registered for input with the epoll instance `epoll`, in lines like `tfd: 0 events: 19 ...`.
    fn registered(&self, epoll: u64) -> io::Result<Vec<u64>> {
        let details = fs::read_to_string(self.folder.join(format!("fdinfo/{epoll}")))?;
        let for_input = details.lines().filter_map(|line| {
            let mut words = line.strip_prefix("tfd:")?.split_whitespace();
            let (descriptor, events) = (words.next()?.parse().ok()?, u32::from_str_radix(words.nth(1)?, 16).ok()?);
            (events & libc::EPOLLIN.cast_unsigned() != 0).then_some(descriptor)
        });
        Ok(for_input.collect())
    }

    fn memory(&self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        File::open(self.folder.join("mem"))?.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    /// Whether `descriptor` is the terminal, by its own name or as `/dev/tty`.
    fn is_terminal(&self, descriptor: u64) -> bool {
        rustix::fs::stat(self.folder.join(format!("fd/{descriptor}"))).is_ok_and(|file| {
            let is_controlling =
                FileType::from_raw_mode(file.st_mode).is_char_device() && file.st_rdev == makedev(5, 0);
            is_controlling || (file.st_dev, file.st_ino) == (self.terminal.st_dev, self.terminal.st_ino)
        })
    }

    fn has_ended(&self) -> bool {
        fs::read_to_string(self.folder.join("status")).map_or(true, |status| status.contains("State:\tZ"))
    }
}
