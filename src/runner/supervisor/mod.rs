//! Keeps a node's children from outliving it, or from running on past its lease.

mod board;
mod child;
mod clock;
mod family;
mod scratch;
mod spawn;
mod watchdog;

pub(super) use child::{Child, Input, Stream, TICK};
pub(super) use scratch::remove_tree;
pub(super) use spawn::Image;

use super::Stop;
use crate::model::{Error, Result, bounds};
use board::Board;
use clock::Clock;
use parking_lot::Mutex;
use rustix::process::{Pid, Resource, Signal, getrlimit};
use scratch::Scratch;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fs::File, io, path::Path, thread};
use watchdog::Watchdog;

pub(crate) struct Supervisor {
    slots: usize,
    board: Board,
    clock: Clock,
    /// For each cell of the board that is taken, the stop signal of the slot that took it.
    tenants: Mutex<Vec<Option<Arc<Stop>>>>,
    /// Started with the first child, so that a node that runs only handlers has neither this nor a site.
    watchdog: Mutex<Option<Watchdog>>,
    site: OnceLock<Site>,
    last_warning: Mutex<Option<Instant>>,
}

struct Site {
    scratch: Scratch,
    null: File,
}

impl Supervisor {
    pub fn start(slots: usize) -> Result<Arc<Self>> {
        let board = Board::new(slots.max(1) * (bounds::WARM_PROCESSES_PER_SLOT + 1))
            .map_err(|error| Error::failed(format!("cannot set up the supervision of commands: {error}")))?;
        let (tenants, watchdog, site, last_warning) = Default::default();
        Ok(Arc::new(Self { slots, board, clock: Clock::new(), tenants, watchdog, site, last_warning }))
    }

    /// Lets children run until then, and continues them if they were paused.
    pub fn renew(&self, until: Instant) {
        if self.board.is_paused() {
            // Those whose items were lost during the pause must not take another step.
            let tenants = self.tenants.lock();
            let cells = self.board.cells().iter().zip(tenants.iter());
            let stopped = cells.filter(|(_, stop)| stop.as_ref().is_some_and(|stop| stop.is_set()));
            family::signal(
                stopped.filter_map(|(cell, _)| Pid::from_raw(cell.load(SeqCst).max(0) as i32)),
                Signal::KILL,
            );
        }
        let left = until.saturating_duration_since(Instant::now()).as_nanos();
        self.set_deadline(board::now().saturating_add(left.try_into().unwrap_or(i64::MAX)));
    }

    /// Pauses children until the next `renew`.
    pub fn suspend(&self) {
        self.set_deadline(0);
    }

    fn set_deadline(&self, deadline: i64) {
        let mut watchdog = self.watchdog.lock();
        self.clock.run_until(deadline);
        self.board.set_deadline(deadline);
        if let Some(site) = self.site.get()
            && !watchdog.as_ref().is_some_and(Watchdog::wake)
        {
            *watchdog = Watchdog::start(&self.board, &site.scratch.path).ok();
        }
    }

    /// The time that children have had under a lease. Timeouts go by it.
    pub(super) fn clock(&self) -> Duration {
        self.clock.read()
    }

    pub(super) fn scratch(&self) -> io::Result<&Path> {
        Ok(&self.site()?.scratch.path)
    }

    /// As [`Self::scratch`], making the folder again if somebody has cleared it away.
    pub(super) fn restored_scratch(&self) -> io::Result<&Path> {
        self.site()?.scratch.restore()
    }

    fn site(&self) -> io::Result<&Site> {
        if let Some(site) = self.site.get() {
            return Ok(site);
        }
        let mut watchdog = self.watchdog.lock();
        if let Some(site) = self.site.get() {
            return Ok(site);
        }
        let (null, scratch) = (File::open("/dev/null")?, Scratch::create()?);
        keep_exit_statuses();
        *watchdog = Some(Watchdog::start(&self.board, &scratch.path)?);
        super::descriptors::raise_limit(256 + 8 * self.slots as u64);
        Ok(self.site.get_or_init(|| Site { scratch, null }))
    }

    fn is_lapsed(&self) -> bool {
        self.board.deadline() <= board::now()
    }

    /// Waits while the lease has lapsed. Gives false if the slot is told to stop first.
    pub(super) fn await_lease(&self, stop: &Stop) -> bool {
        while self.is_lapsed() && !stop.is_set() {
            thread::sleep(Duration::from_millis(10));
        }
        !stop.is_set()
    }

    fn take_cell(&self, stop: &Arc<Stop>) -> usize {
        let mut tenants = self.tenants.lock();
        let index = tenants.iter().position(Option::is_none).unwrap_or(tenants.len());
        match tenants.get_mut(index) {
            Some(tenant) => *tenant = Some(stop.clone()),
            None => tenants.push(Some(stop.clone())),
        }
        index
    }

    fn free_cell(&self, index: usize) {
        let mut tenants = self.tenants.lock();
        self.board.cells().get(index).inspect(|cell| cell.store(0, SeqCst));
        tenants.get_mut(index).map(Option::take);
    }

    /// Warns of the machine's trouble, but not for every slot and every try.
    pub(super) fn warn(&self, message: &str) {
        const QUIET: Duration = Duration::from_secs(10);
        let mut last = self.last_warning.lock();
        if last.is_none_or(|last| last.elapsed() > QUIET) {
            *last = Some(Instant::now());
            tracing::warn!("{message}");
        }
    }
}

/// Fails if this descriptor is among the last few, which are kept for the store: a node without them would stop.
///
/// A new descriptor has the lowest number that is free, so the number tells how many are in use.
pub(super) fn spare_for_store(newest: impl AsFd) -> io::Result<()> {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let is_reserved = (newest.as_fd().as_raw_fd() as u64) >= limit - (limit / 3).min(64);
    if is_reserved { Err(rustix::io::Errno::MFILE.into()) } else { Ok(()) }
}

/// A process can inherit an ignored SIGCHLD, under which the kernel throws exit statuses away.
fn keep_exit_statuses() {
    // SAFETY: zeroes are a valid action to be written over, and no handler is installed.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
}
