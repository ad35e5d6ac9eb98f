//! Asks the machine whether a node's process still lives, so that a crash here need not wait out a lease.

use crate::model::node::{Liveness, Process};
use std::{fs, io::ErrorKind, sync::LazyLock, time::Duration};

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

/// `silence` is how long ago its last heartbeat was.
pub(super) fn of(process: &Process, silence: Duration) -> Liveness {
    let is_same_space = process.pid_space == THIS_PROCESS.pid_space;
    if !is_same_space || process.pid_space.is_empty() {
        // Without `/proc` a missing id is all the proof there is. With it, a restart of the machine is proof too.
        let is_gone =
            || if is_same_space { !has_pid(process.pid) } else { uptime().is_some_and(|uptime| silence > uptime) };
        return if process.host == THIS_PROCESS.host && is_gone() { Liveness::Gone } else { Liveness::Unknown };
    }
    match fs::read(format!("/proc/{}/stat", process.pid)) {
        Ok(stat) if start_ticks(&stat) == Some(process.start_ticks) => Liveness::Alive,
        Ok(_) => Liveness::Gone,
        // `/proc` may be set to hide other users' processes.
        Err(error) if error.kind() == ErrorKind::NotFound && !has_pid(process.pid) => Liveness::Gone,
        Err(_) => Liveness::Unknown,
    }
}

fn uptime() -> Option<Duration> {
    let seconds = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn node_is_gone_if_its_process_id_was_reused_or_its_machine_restarted() {
        let (moment, ages) = (Duration::ZERO, Duration::MAX);
        let earlier_boot = Process { pid_space: "another boot".into(), ..this_process() };
        assert_eq!(of(&this_process(), ages), Liveness::Alive);
        assert_eq!(of(&Process { start_ticks: u64::MAX, ..this_process() }, moment), Liveness::Gone);
        assert_eq!(of(&earlier_boot, ages), Liveness::Gone);
        assert_eq!(of(&earlier_boot, moment), Liveness::Unknown);
        assert_eq!(of(&Process { host: "elsewhere".into(), ..earlier_boot }, ages), Liveness::Unknown);
    }
}
