//! The memory that a node shares with its watchdog and with each child until `exec`.
//!
//! Writing here wakes nobody, so that telling the watchdog of a child costs one store.

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::{io, ptr};

pub(super) struct Board {
    memory: *mut AtomicI64,
    length: usize,
}

// SAFETY: the mapping is owned, and is reached only through atomics.
unsafe impl Send for Board {}
// SAFETY: as above.
unsafe impl Sync for Board {}

const DEADLINE: usize = 0;
const PAUSED: usize = 1;
const FIRST_CELL: usize = 2;

/// Nanoseconds on a clock that all processes share.
pub(super) fn now() -> i64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

impl Board {
    pub fn new(cells: usize) -> io::Result<Self> {
        let length = FIRST_CELL + cells;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address.
        let memory = unsafe { mmap_anonymous(ptr::null_mut(), length * size_of::<i64>(), access, MapFlags::SHARED)? };
        let board = Self { memory: memory.cast(), length };
        board.set_deadline(i64::MAX);
        Ok(board)
    }

    fn words(&self) -> &[AtomicI64] {
        // SAFETY: the mapping is that long, aligned, zeroed at first, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.memory, self.length) }
    }

    fn get(&self, index: usize) -> i64 {
        self.words().get(index).map_or(0, |word| word.load(SeqCst))
    }

    fn set(&self, index: usize, value: i64) {
        self.words().get(index).inspect(|word| word.store(value, SeqCst));
    }

    pub fn deadline(&self) -> i64 {
        self.get(DEADLINE)
    }

    pub fn set_deadline(&self, deadline: i64) {
        self.set(DEADLINE, deadline);
    }

    pub fn is_paused(&self) -> bool {
        self.get(PAUSED) != 0
    }

    /// Only the watchdog calls this.
    pub fn set_paused(&self, is_paused: bool) {
        self.set(PAUSED, is_paused.into());
    }

    /// Each holds a child's process id, its negative until the child has called `exec`, or zero.
    pub fn cells(&self) -> &[AtomicI64] {
        self.words().get(FIRST_CELL..).unwrap_or_default()
    }

    pub fn running(&self) -> impl Iterator<Item = Pid> + Clone {
        self.cells().iter().filter_map(|cell| Pid::from_raw(cell.load(SeqCst).max(0) as i32))
    }

    pub fn starting(&self) -> impl Iterator<Item = Pid> + Clone {
        self.cells().iter().filter_map(|cell| Pid::from_raw(-cell.load(SeqCst).min(0) as i32))
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it now.
        let _ = unsafe { munmap(self.memory.cast(), self.length * size_of::<i64>()) };
    }
}
