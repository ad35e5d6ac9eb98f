//! Decides whose fault it is when an attempt cannot go on, and words the failures of commands.

use crate::model::{Error, Failure, FailureKind};
use crate::store::shortage;
use std::os::unix::process::ExitStatusExt;
use std::{fmt::Display, io, process::ExitStatus};

#[derive(Clone, Debug)]
pub(super) enum Trouble {
    /// It may pass, and costs the item nothing.
    Machine(String),
    /// Every item of the job would meet it.
    Job(String),
    Item(String),
    /// The slot was told to stop, or the lease is gone.
    Stopped,
}

impl Trouble {
    /// A shortage is the machine's fault; any other error is blamed as `otherwise` says.
    pub fn of(doing: impl Display, error: &io::Error, otherwise: fn(String) -> Self) -> Self {
        let message = format!("cannot {doing}: {error}");
        match shortage::remedy(error) {
            Some(remedy) => Self::Machine(format!("{message}; {remedy}")),
            None if error.kind() == io::ErrorKind::ExecutableFileBusy => Self::Machine(message),
            None => otherwise(message),
        }
    }

    /// A folder that somebody has cleared away is made again for the next try.
    pub fn of_scratch(error: io::Error) -> Self {
        let blame = if error.kind() == io::ErrorKind::NotFound { Self::Machine } else { Self::Job };
        Self::of("use the scratch folder (TMPDIR chooses its place)", &error, blame)
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Machine(message) | Self::Job(message) | Self::Item(message) => message,
            Self::Stopped => "the attempt no longer holds its item",
        }
    }
}

/// The result store's errors.
impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Machine(error.to_string())
    }
}

/// A failure such as `exit 1: no such file`, from an exit status and the end of standard error.
pub(super) fn failure(kind: FailureKind, prefix: &str, status: ExitStatus, errors: &str) -> Failure {
    let cause = match (status.code(), status.signal()) {
        (Some(code), _) => format!("exit {code}"),
        (_, signal) => format!("killed by {}", signal_name(signal.unwrap_or_default())),
    };
    let last_line = errors.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty());
    let message = last_line.map_or(format!("{prefix}{cause}"), |line| format!("{prefix}{cause}: {line}"));
    Failure { exit_code: status.code(), signal: status.signal(), ..Failure::new(kind, &message, errors) }
}

/// Whether it ended as it would if a scheduler or a shutdown had signalled every process at once.
pub(super) fn may_be_shutdown(status: ExitStatus) -> bool {
    matches!(
        status.signal().or(status.code().map(|code| code - 128)),
        Some(libc::SIGINT | libc::SIGTERM | libc::SIGHUP)
    )
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGHUP => "HUP",
        libc::SIGINT => "INT",
        libc::SIGQUIT => "QUIT",
        libc::SIGILL => "ILL",
        libc::SIGABRT => "ABRT",
        libc::SIGBUS => "BUS",
        libc::SIGFPE => "FPE",
        libc::SIGKILL => "KILL",
        libc::SIGSEGV => "SEGV",
        libc::SIGPIPE => "PIPE",
        libc::SIGALRM => "ALRM",
        libc::SIGTERM => "TERM",
        libc::SIGXCPU => "XCPU",
        libc::SIGXFSZ => "XFSZ",
        _ => return format!("signal {signal}"),
    };
    format!("SIG{name}")
}
