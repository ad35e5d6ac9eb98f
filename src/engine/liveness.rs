//! Asks the machine whether a node's process still lives, so that a crash here need not wait out a lease.

use crate::model::node::{Liveness, Process};
use std::{fs, io::ErrorKind, sync::LazyLock};

static THIS_PROCESS: LazyLock<Process> = LazyLock::new(|| {
    let pid = std::process::id();
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    let space = boot.zip(fs::read_link("/proc/self/ns/pid").ok());
    Process {
        host: rustix::system::uname().nodename().to_string_lossy().into(),
        pid,
        pid_space: space.map(|(boot, space)| format!("{} {}", boot.trim(), space.display())).unwrap_or_default(),
        start_ticks: fs::read(format!("/proc/{pid}/stat")).ok().and_then(|stat| start_ticks(&stat)).unwrap_or(0),
    }
});

pub(super) fn this_process() -> Process {
    THIS_PROCESS.clone()
}

pub(super) fn of(process: &Process) -> Liveness {
    if process.pid_space.is_empty() || process.pid_space != THIS_PROCESS.pid_space {
        return Liveness::Unknown;
    }
    match fs::read(format!("/proc/{}/stat", process.pid)) {
        Ok(stat) if start_ticks(&stat) == Some(process.start_ticks) => Liveness::Alive,
        Ok(_) => Liveness::Gone,
        // `/proc` may be set to hide other users' processes.
        Err(error) if error.kind() == ErrorKind::NotFound && !has_pid(process.pid) => Liveness::Gone,
        Err(_) => Liveness::Unknown,
    }
}

fn has_pid(pid: u32) -> bool {
    let pid = pid.try_into().ok().and_then(rustix::process::Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// Field 22 of `/proc/PID/stat`, unless the process is dead and only waits to be reaped.
fn start_ticks(stat: &[u8]) -> Option<u64> {
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    let mut fields = std::str::from_utf8(after_name).ok()?.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.nth(18)?.parse().ok()
}
