//! Hands out the write lock in order of arrival, and knows who holds it.
//!
//! SQLite's own waiters sleep and try again, so a busy writer starves them. Here a waiter locks the byte of an empty
//! file whose offset is its time of arrival, and lets those with earlier bytes go first. The holder locks a byte that
//! spells its process id. The kernel clears both when a process dies. SQLite's lock alone keeps the data safe, so
//! where these locks fail, only the order is lost.

use crate::model::Result;
use rustix::time::{ClockId, clock_gettime};
use std::os::{fd::AsRawFd, unix::fs::OpenOptionsExt};
use std::time::{Duration, Instant};
use std::{fs::File, ops::Range, path::PathBuf, thread};

/// A holder's byte is its process id, and then this many bits that tell its transactions apart.
const COUNT_BITS: u32 = 16;
const HOLDERS: Range<i64> = 0..1 << 48;
/// No transaction takes this long unless its process is frozen.
const STUCK_AFTER: Duration = Duration::from_secs(4);
/// A waiter that leaves the lock unused for this long is passed over.
const ABSENT_AFTER: Duration = Duration::from_millis(50);
/// Older tickets hold nobody back, so that a frozen waiter is soon forgotten.
const TICKET_LIFE_MICROS: i64 = 3_000_000;

pub(super) enum Waited {
    Won,
    Stuck { process: Option<i64> },
}

pub(super) struct Queue {
    path: PathBuf,
    /// Opened by the first write, since most connections only read.
    file: Option<File>,
    transactions: u16,
    holding: bool,
}

impl Queue {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, transactions: 0, holding: false }
    }

    /// Calls `try_lock` whenever it is this connection's turn, until it succeeds or the holder proves stuck.
    pub fn wait(&mut self, mut try_lock: impl FnMut() -> Result<bool>) -> Result<Waited> {
        if self.file.is_none() {
            self.file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.path).ok();
        }
        let ticket = ticket_now();
        let waited = if self.is_first(ticket) && try_lock()? {
            Waited::Won
        } else {
            self.set(libc::F_RDLCK.into(), ticket..ticket + 1);
            let waited = self.stand_in_line(ticket, try_lock);
            self.set(libc::F_UNLCK.into(), ticket..ticket + 1);
            waited?
        };
        if let Waited::Won = waited {
            self.transactions = self.transactions.wrapping_add(1);
            let byte = i64::from(std::process::id()) << COUNT_BITS | i64::from(self.transactions);
            self.set(libc::F_RDLCK.into(), byte..byte + 1);
            self.holding = true;
        }
        Ok(waited)
    }

    pub fn leave(&mut self) {
        if std::mem::take(&mut self.holding) {
            self.set(libc::F_UNLCK.into(), HOLDERS);
        }
    }

    fn stand_in_line(&self, ticket: i64, mut try_lock: impl FnMut() -> Result<bool>) -> Result<Waited> {
        let (mut holder, mut since) = (None, Instant::now());
        loop {
            let seen = self.locked_byte(HOLDERS);
            if seen != holder {
                (holder, since) = (seen, Instant::now());
            }
            let (first, unchanged) = (self.is_first(ticket), since.elapsed());
            if (first || unchanged > ABSENT_AFTER) && try_lock()? {
                return Ok(Waited::Won);
            }
            if unchanged > STUCK_AFTER {
                return Ok(Waited::Stuck { process: holder.map(|byte| byte >> COUNT_BITS) });
            }
            let shortest = Duration::from_micros(if first { 40 } else { 400 });
            thread::sleep((unchanged / 16).clamp(shortest, Duration::from_millis(10)));
        }
    }

    fn is_first(&self, ticket: i64) -> bool {
        self.locked_byte((ticket_now() - TICKET_LIFE_MICROS).max(HOLDERS.end)..ticket).is_none()
    }

    /// A byte in `range` that another connection has locked.
    fn locked_byte(&self, range: Range<i64>) -> Option<i64> {
        let found = self.control(libc::F_OFD_GETLK, libc::F_WRLCK.into(), range)?;
        (found.l_type != libc::F_UNLCK as libc::c_short).then_some(found.l_start)
    }

    fn set(&self, kind: i64, range: Range<i64>) {
        self.control(libc::F_OFD_SETLK, kind, range);
    }

    fn control(&self, command: libc::c_int, kind: i64, range: Range<i64>) -> Option<libc::flock> {
        let file = self.file.as_ref().filter(|_| !range.is_empty())?;
        // SAFETY: `flock` is plain integers. Zero means offsets from the start, and is the process id required here.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (kind as libc::c_short, range.start, range.end - range.start);
        // SAFETY: the descriptor is open, and both commands take a pointer to one `flock`.
        (unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } == 0).then_some(lock)
    }
}

fn ticket_now() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    HOLDERS.end + now.tv_sec * 1_000_000 + now.tv_nsec / 1_000
}
