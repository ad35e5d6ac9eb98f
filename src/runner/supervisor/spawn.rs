//! Starts a program as `posix_spawn` does, except that the child first puts itself on the watchdog's board.
//!
//! Until `exec` the child holds a copy of the watchdog's lifeline. So however the node dies, the watchdog hears of
//! it only when every child is on the board.

use rustix::process::{Pid, Resource, Rlimit, WaitOptions, setrlimit, waitpid};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::{io, mem::MaybeUninit, ptr};

/// What to run.
pub(in crate::runner) struct Image<'a> {
    pub program: &'a CStr,
    pub arguments: &'a [&'a CStr],
    pub environment: &'a [&'a CStr],
    pub folder: Option<&'a CStr>,
}

struct Plan<'a> {
    image: &'a Image<'a>,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    streams: [BorrowedFd<'a>; 3],
    descriptor_limit: Option<Rlimit>,
    cell: &'a AtomicI64,
    /// Why the child could not start. Where it has memory of its own, it can only exit with 127.
    errno: AtomicI64,
}

pub(super) fn spawn(
    image: &Image,
    streams: [BorrowedFd; 3],
    descriptor_limit: Option<Rlimit>,
    cell: &AtomicI64,
) -> io::Result<Pid> {
    let pointers = |texts: &[&CStr]| texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect();
    let (arguments, environment) = (pointers(image.arguments), pointers(image.environment));
    let plan = Plan { image, arguments, environment, streams, descriptor_limit, cell, errno: AtomicI64::new(0) };
    let blocked = BlockedSignals::all();
    let pid = Pid::from_raw(branch(&plan).max(0)).ok_or_else(io::Error::last_os_error)?;
    drop(blocked);
    match plan.errno.load(SeqCst) {
        0 => {
            cell.store(pid.as_raw_pid().into(), SeqCst);
            Ok(pid)
        }
        errno => {
            cell.store(0, SeqCst);
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
            Err(io::Error::from_raw_os_error(errno as i32))
        }
    }
}

/// Shares the node's memory until `exec`, so that the cost does not grow with the node.
#[cfg(target_os = "linux")]
fn branch(plan: &Plan) -> c_int {
    let mut stack = [MaybeUninit::<u128>::uninit(); 2048];
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread sleeps until the child has finished with `stack` and `plan`.
    unsafe {
        libc::clone(become_program, stack.as_mut_ptr_range().end.cast(), flags, ptr::from_ref(plan).cast_mut().cast())
    }
}

#[cfg(not(target_os = "linux"))]
fn branch(plan: &Plan) -> c_int {
    // SAFETY: the child makes only system calls, and never returns.
    match unsafe { libc::fork() } {
        0 => become_program(ptr::from_ref(plan).cast_mut().cast()),
        pid => pid,
    }
}

extern "C" fn become_program(plan: *mut c_void) -> c_int {
    const STANDARD_SIGNALS: std::ops::Range<c_int> = 1..32;
    // SAFETY: `branch` passes a live plan, whose lists end in null pointers. Nothing here allocates or locks, and the
    // node's handlers are gone before any signal is let through.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        plan.cell.store(-i64::from(rustix::process::getpid().as_raw_pid()), SeqCst);
        // In case the watchdog is killed along with the node. A slot's thread outlives its children.
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setsid();
        if let Some(limit) = plan.descriptor_limit {
            let _ = setrlimit(Resource::Nofile, limit);
        }
        for signal in STANDARD_SIGNALS {
            libc::signal(signal, libc::SIG_DFL);
        }
        if plan.streams.iter().zip(0..).all(|(stream, number)| libc::dup2(stream.as_raw_fd(), number) >= 0)
            && plan.image.folder.is_none_or(|folder| libc::chdir(folder.as_ptr()) == 0)
        {
            libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), ptr::null_mut());
            libc::execve(plan.image.program.as_ptr(), plan.arguments.as_ptr(), plan.environment.as_ptr());
        }
        plan.errno.store(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL).into(), SeqCst);
        libc::_exit(127)
    }
}

/// Keeps this thread's signals blocked, so that a new process cannot run one of the node's handlers.
pub(super) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn all() -> Self {
        // SAFETY: zeroes are a valid set, and both pointers are to locals.
        unsafe {
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the one that `all` was given back.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}
