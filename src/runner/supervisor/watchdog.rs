//! The process that pauses a node's children when its lease runs out, and kills them when it dies.
//!
//! It is a fork that runs no other program, since a library's user has none of ours. Other threads may have held
//! locks at the fork, so nothing that it calls may allocate or lock.

use super::board::{self, Board};
use super::family;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use std::ffi::{CStr, CString};
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::{os::unix::ffi::OsStrExt, path::Path, ptr};

/// How soon a child that was starting during a pause is caught by it.
const RECHECK_NANOS: i64 = 100_000_000;
const LONGEST_SLEEP_NANOS: i64 = 3_600_000_000_000;

pub(super) struct Watchdog {
    pid: Pid,
    lifeline: PipeWriter,
}

impl Watchdog {
    pub fn start(board: &Board, scratch: &Path) -> io::Result<Self> {
        let scratch = CString::new(scratch.as_os_str().as_bytes())?;
        let (reader, lifeline) = io::pipe()?;
        rustix::io::ioctl_fionbio(&lifeline, true)?;
        let (mut detached, detaching) = io::pipe()?;
        let blocked = super::spawn::BlockedSignals::all();
        // SAFETY: the child makes only system calls, and never returns.
        let pid = match unsafe { libc::fork() } {
            0 => {
                // SAFETY: this is the child, in which no owner of a descriptor will run again.
                watch(board, unsafe { detach(reader.as_raw_fd()) });
                clean_up(board, &scratch)
            }
            pid => Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?,
        };
        drop((blocked, detaching));
        // Until it has left the node's process group, one signal could kill them both.
        io::copy(&mut detached, &mut io::sink())?;
        Ok(Self { pid, lifeline })
    }

    /// Has it read the board again. Gives false if somebody has killed it.
    pub fn wake(&self) -> bool {
        !(&self.lifeline).write(&[0]).is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = kill_process(self.pid, Signal::KILL);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
    }
}

/// Lets go of everything of the node's but the lifeline. Signals stay blocked.
unsafe fn detach(lifeline: i32) -> BorrowedFd<'static> {
    const MOST_DESCRIPTORS: libc::c_long = 1 << 20;
    // SAFETY: the strings are static, and the caller vouches that the descriptors may be closed.
    unsafe {
        libc::setsid();
        libc::chdir(c"/".as_ptr());
        libc::dup2(lifeline, 0);
        // The name is one that `pkill towpath` does not match.
        #[cfg(target_os = "linux")]
        if libc::prctl(libc::PR_SET_NAME, c"tp-watchdog".as_ptr()) == 0
            && libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) == 0
        {
            return BorrowedFd::borrow_raw(0);
        }
        for descriptor in 1..libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, MOST_DESCRIPTORS) {
            libc::close(descriptor as i32);
        }
        BorrowedFd::borrow_raw(0)
    }
}

/// Returns when the node is gone.
fn watch(board: &Board, lifeline: BorrowedFd) {
    loop {
        let left = board.deadline().saturating_sub(board::now());
        if left <= 0 {
            family::signal(board.running(), Signal::STOP);
            board.set_paused(true);
        } else if board.is_paused() {
            board.set_paused(false);
            family::signal(board.running(), Signal::CONT);
        }
        // A child can catch a stop meant for the node's group just as it leaves, and then miss the continuation.
        board.starting().for_each(|child| _ = kill_process(child, Signal::CONT));
        let sleep = if left <= 0 { RECHECK_NANOS } else { left.min(LONGEST_SLEEP_NANOS) };
        let sleep = Timespec { tv_sec: sleep / 1_000_000_000, tv_nsec: sleep % 1_000_000_000 };
        if poll(&mut [PollFd::new(&lifeline, PollFlags::IN)], Some(&sleep)) == Ok(1)
            && rustix::io::read(lifeline, &mut [0; 256]) == Ok(0)
        {
            return;
        }
    }
}

fn clean_up(board: &Board, scratch: &CStr) -> ! {
    // A member outside its group can fork while the list of processes is being read.
    for _ in 0..3 {
        family::signal(board.running().chain(board.starting()), Signal::KILL);
        let _ = poll(&mut [], Some(&Timespec { tv_sec: 0, tv_nsec: 5_000_000 }));
    }
    let arguments = [c"rm".as_ptr(), c"-rf".as_ptr(), scratch.as_ptr(), ptr::null()];
    // SAFETY: both lists end in a null pointer, and their strings outlive the call.
    unsafe {
        libc::execve(c"/bin/rm".as_ptr(), arguments.as_ptr(), [ptr::null()].as_ptr());
        libc::_exit(0)
    }
}
