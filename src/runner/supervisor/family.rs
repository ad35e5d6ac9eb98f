//! Reaches everything that a child has started.
//!
//! A child leads a session as well as a process group, because programs such as `timeout` move to a group of their
//! own. Only Linux can list a session's members; elsewhere the group has to do.

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Allocates nothing, so that the watchdog may call it.
pub(super) fn signal(leaders: impl Iterator<Item = Pid> + Clone, signal: Signal) {
    if leaders.clone().inspect(|leader| _ = kill_process_group(*leader, signal)).count() == 0 {
        return;
    }
    for_each_process(|process, session| {
        // SAFETY: the call takes no pointer.
        let has_left_group = || unsafe { libc::getpgid(process.as_raw_pid()) } != session;
        if leaders.clone().any(|leader| leader.as_raw_pid() == session) && has_left_group() {
            let _ = kill_process(process, signal);
        }
    });
}

/// Whether any member has yet to end. One that is only waiting to be reaped has ended.
pub(super) fn is_alive(leader: Pid) -> bool {
    use bstr::ByteSlice;
    let mut is_alive = cfg!(not(target_os = "linux")) && rustix::process::test_kill_process_group(leader).is_ok();
    for_each_process(|process, session| {
        if session == leader.as_raw_pid() && !is_alive {
            let stat = std::fs::read(format!("/proc/{}/stat", process.as_raw_pid())).unwrap_or_default();
            is_alive = stat.rsplit_once_str(") ").is_some_and(|(_, state)| !state.starts_with(b"Z"));
        }
    });
    is_alive
}

/// Calls `visit` with each process and its session.
#[cfg(target_os = "linux")]
fn for_each_process(mut visit: impl FnMut(Pid, i32)) {
    use rustix::fs::{Mode, OFlags, RawDir, open};
    let Ok(folder) = open(c"/proc", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else { return };
    let mut buffer = [std::mem::MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        if let Some(process) = entry.file_name().to_str().ok().and_then(|name| Pid::from_raw(name.parse().ok()?)) {
            // SAFETY: the call takes no pointer.
            visit(process, unsafe { libc::getsid(process.as_raw_pid()) });
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn for_each_process(_: impl FnMut(Pid, i32)) {}
