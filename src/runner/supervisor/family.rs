//! Reaches everything that a child has started.
//!
//! A child leads a session as well as a process group, because programs such as `timeout` move to a group of their
//! own. Only Linux can list a session's members; elsewhere the group has to do.

use crate::store::shortage;
use bstr::ByteSlice;
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitOptions, getpid, waitpgid};
use rustix::process::{kill_process, kill_process_group, test_kill_process_group};
use std::sync::LazyLock;

/// Allocates nothing, so that the watchdog may call it.
pub(super) fn signal(leaders: impl Iterator<Item = Pid> + Clone, signal: Signal) {
    if leaders.clone().inspect(|leader| _ = kill_process_group(*leader, signal)).count() == 0 {
        return;
    }
    let _ = for_each_process(|process, session| {
        // SAFETY: the call takes no pointer.
        let has_left_group = || unsafe { libc::getpgid(process.as_raw_pid()) } != session;
        if leaders.clone().any(|leader| leader.as_raw_pid() == session) && has_left_group() {
            let _ = kill_process(process, signal);
        }
    });
}

/// Whether any member may have yet to end. One that is only waiting to be reaped has ended.
pub(super) fn may_be_alive(leader: Pid) -> bool {
    let mut is_alive = false;
    let listed = for_each_process(|process, session| {
        is_alive = is_alive || session == leader.as_raw_pid() && is_running(process);
    });
    match listed {
        Ok(()) => is_alive,
        Err(Errno::MFILE | Errno::NFILE) => true,
        Err(_) => cfg!(not(target_os = "linux")) && test_kill_process_group(leader).is_ok(),
    }
}

fn is_running(process: Pid) -> bool {
    match std::fs::read(format!("/proc/{}/stat", process.as_raw_pid())) {
        Ok(stat) => stat.rsplit_once_str(") ").is_some_and(|(_, state)| !state.starts_with(b"Z")),
        Err(error) => shortage::remedy(&error).is_some(),
    }
}

/// The first process of a container inherits all orphans, which stay as zombies unless it reaps them.
pub(super) fn reap_orphans(killed_group: Pid) {
    static IS_INIT: LazyLock<bool> = LazyLock::new(|| getpid().is_init());
    while *IS_INIT && retry_on_intr(|| waitpgid(killed_group, WaitOptions::empty())).is_ok() {}
}

/// Calls `visit` with each process and its session.
#[cfg(target_os = "linux")]
fn for_each_process(mut visit: impl FnMut(Pid, i32)) -> Result<(), Errno> {
    use rustix::fs::{Mode, OFlags, RawDir, open};
    let folder = open(c"/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [std::mem::MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        if let Some(process) = entry.file_name().to_str().ok().and_then(|name| Pid::from_raw(name.parse().ok()?)) {
            // SAFETY: the call takes no pointer.
            visit(process, unsafe { libc::getsid(process.as_raw_pid()) });
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn for_each_process(_: impl FnMut(Pid, i32)) -> Result<(), Errno> {
    Err(Errno::NOSYS)
}
