//! One running child: its pipes, and the ways in which it ends.

use super::{Image, Supervisor, family, spawn};
use crate::runner::{Stop, descriptors};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process_group, waitid, waitpid};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};
use std::{io, iter, mem::MaybeUninit, process::ExitStatus, sync::Arc};

/// How often a waiting slot looks at its stop signal. Waiting on a descriptor instead would cost two for each slot.
pub(in crate::runner) const TICK: Duration = Duration::from_millis(50);
/// The time between TERM and KILL.
const GRACE: Duration = Duration::from_secs(3);
const PIPE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::runner) enum Stream {
    Output,
    Errors,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::runner) enum Input {
    Nothing,
    Pipe,
}

/// Takes what a child prints.
pub(in crate::runner) type Sink<'a> = &'a mut dyn FnMut(Stream, &[u8]);

/// Dropping it kills it, with all that it started.
pub(in crate::runner) struct Child {
    supervisor: Arc<Supervisor>,
    cell: usize,
    /// Not reaped before its family is dead, so that the number cannot pass to a stranger.
    pid: Pid,
    /// Readable once it has exited, on systems that have such a thing.
    exit_notice: Option<OwnedFd>,
    has_exited: bool,
    is_reaped: bool,
    input: Option<OwnedFd>,
    unsent: Vec<u8>,
    sent: usize,
    output: Option<OwnedFd>,
    errors: Option<OwnedFd>,
}

#[derive(Default)]
pub(in crate::runner) struct Events {
    pub has_printed: bool,
    pub is_other_ready: bool,
}

impl Child {
    pub fn spawn(supervisor: &Arc<Supervisor>, stop: &Arc<Stop>, image: &Image, input: Input) -> io::Result<Self> {
        let site = supervisor.site()?;
        let pipe = || io::pipe().and_then(|ends| super::spare_for_store(&ends.1).map(|()| ends));
        let (their_input, input) = (input == Input::Pipe).then(pipe).transpose()?.unzip();
        input.as_ref().map(|pipe| rustix::io::ioctl_fionbio(pipe, true)).transpose()?;
        let ((output, their_output), (errors, their_errors)) = (pipe()?, pipe()?);
        let their_input = their_input.as_ref().map_or(site.null.as_fd(), AsFd::as_fd);
        let streams = [their_input, their_output.as_fd(), their_errors.as_fd()];
        let cell = supervisor.take_cell(stop);
        let started = match supervisor.board.cells().get(cell) {
            Some(cell) => spawn::spawn(image, streams, descriptors::original_limit(), cell),
            None => Err(Errno::AGAIN.into()),
        };
        let pid = started.inspect_err(|_| supervisor.free_cell(cell))?;
        drop((their_output, their_errors));
        Ok(Self {
            supervisor: supervisor.clone(),
            cell,
            pid,
            exit_notice: exit_notice(pid),
            has_exited: false,
            is_reaped: false,
            input: input.map(Into::into),
            unsent: Vec::new(),
            sent: 0,
            output: Some(output.into()),
            errors: Some(errors.into()),
        })
    }

    pub fn has_exited(&self) -> bool {
        self.has_exited
    }

    fn has_open_pipes(&self) -> bool {
        self.output.is_some() || self.errors.is_some()
    }

    /// Sends what `write` adds, leaving to `pump` whatever does not fit. Gives false if the child has stopped reading.
    pub fn send(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        write(&mut self.unsent);
        self.flush();
        self.input.is_some()
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    pub fn close_input(&mut self) {
        (self.input, self.unsent, self.sent) = (None, Vec::new(), 0);
    }

    fn flush(&mut self) {
        let unsent = self.unsent.get(self.sent..).unwrap_or_default();
        match self.input.as_ref().map_or(Err(Errno::PIPE), |input| rustix::io::write(input, unsent)) {
            Ok(count) if count == unsent.len() => {
                self.sent = 0;
                self.unsent.clear();
                self.unsent.shrink_to(PIPE_BYTES);
            }
            Ok(count) => self.sent += count,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => self.close_input(),
        }
    }

    /// Waits for the exit alone, which for a brief command saves being woken by each write and each closing pipe.
    pub fn await_exit(&mut self, longest: Duration, other: Option<BorrowedFd>) {
        if let Some(notice) = &self.exit_notice {
            let [exited, _] = wait([(Some(notice.as_fd()), PollFlags::IN), (other, PollFlags::IN)], longest);
            self.has_exited = !exited.is_empty();
        }
    }

    /// Waits for something to happen, to the child or to `other`, and moves one load of bytes each way.
    pub fn pump(&mut self, longest: Duration, other: Option<BorrowedFd>, sink: Sink) -> Events {
        let is_unheard = self.exit_notice.is_none() && !self.has_exited;
        let longest =
            if is_unheard && !self.has_open_pipes() { longest.min(Duration::from_millis(2)) } else { longest };
        let [output, errors, exited, other, input] = wait(
            [
                (self.output.as_ref().map(AsFd::as_fd), PollFlags::IN),
                (self.errors.as_ref().map(AsFd::as_fd), PollFlags::IN),
                (self.exit_notice.as_ref().filter(|_| !self.has_exited).map(AsFd::as_fd), PollFlags::IN),
                (other, PollFlags::IN),
                (self.input.as_ref().filter(|_| self.has_unsent()).map(AsFd::as_fd), PollFlags::OUT),
            ],
            longest,
        );
        if !input.is_empty() {
            self.flush();
        }
        let has_printed =
            read(&mut self.errors, errors, Stream::Errors, sink) | read(&mut self.output, output, Stream::Output, sink);
        self.has_exited |= !exited.is_empty();
        if is_unheard {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            self.has_exited = !matches!(waitid(WaitId::Pid(self.pid), options), Ok(None));
        }
        Events { has_printed, is_other_ready: !other.is_empty() }
    }

    /// Reads all that has been printed so far.
    pub fn drain(&mut self, sink: Sink) {
        // More than the largest pipe holds, so that a child that never pauses cannot keep this going.
        const MOST_READS: usize = 32;
        for _ in 0..MOST_READS {
            if !self.has_open_pipes() || !self.pump(Duration::ZERO, None, sink).has_printed {
                return;
            }
        }
    }

    /// Clears up after a child that has exited.
    pub fn finish(&mut self, sink: Sink) -> io::Result<ExitStatus> {
        // A filter such as `> >(gzip)` is still writing when its shell exits; a daemon would never end.
        const QUIET: Duration = Duration::from_millis(200);
        const LONGEST: Duration = Duration::from_secs(2);
        let (exited, mut printed) = (Instant::now(), Instant::now());
        while self.has_open_pipes() && printed.elapsed() < QUIET && exited.elapsed() < LONGEST {
            if self.pump(TICK, None, sink).has_printed {
                printed = Instant::now();
            }
        }
        self.drain(sink);
        if self.has_open_pipes() {
            self.kill();
            self.drain(sink);
            sink(Stream::Errors, b"towpath: killed what the command left running; end it with `wait` to keep that\n");
        }
        let _ = kill_process_group(self.pid, Signal::KILL);
        self.reap()
    }

    /// Sends TERM, then KILL, and returns when the whole family is dead.
    pub fn terminate(&mut self, sink: Sink) {
        // A paused child may have lost its item, so it is not woken to hear TERM.
        if !self.supervisor.is_lapsed() && !self.supervisor.board.is_paused() {
            family::signal(iter::once(self.pid), Signal::TERM);
            let (start, mut checked) = (Instant::now(), None::<Instant>);
            while start.elapsed() < GRACE {
                if self.has_exited && checked.is_none_or(|checked| checked.elapsed() > start.elapsed() / 8) {
                    if !family::may_be_alive(self.pid) {
                        break;
                    }
                    checked = Some(Instant::now());
                }
                self.pump(TICK / 5, None, sink);
            }
        }
        self.kill();
        self.drain(sink);
        let _ = self.reap();
    }

    fn kill(&self) {
        // Only a process that is stuck in the kernel, or a node with no descriptor to look by, takes this long.
        const LONGEST: Duration = Duration::from_secs(10);
        let start = Instant::now();
        loop {
            family::signal(iter::once(self.pid), Signal::KILL);
            if !family::may_be_alive(self.pid) || start.elapsed() > LONGEST {
                return;
            }
            std::thread::sleep(start.elapsed().min(TICK));
        }
    }

    fn reap(&mut self) -> io::Result<ExitStatus> {
        self.supervisor.free_cell(self.cell);
        (self.has_exited, self.is_reaped) = (true, true);
        let ended = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()))?;
        family::reap_orphans(self.pid);
        Ok(ExitStatus::from_raw(ended.ok_or(Errno::CHILD)?.1.as_raw()))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_reaped {
            self.kill();
            let _ = self.reap();
        }
    }
}

#[cfg(target_os = "linux")]
fn exit_notice(pid: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_notice(_: Pid) -> Option<OwnedFd> {
    None
}

/// Polls those of the descriptors that exist, and gives what happened to each.
fn wait<const N: usize>(wanted: [(Option<BorrowedFd>, PollFlags); N], longest: Duration) -> [PollFlags; N] {
    let mut present =
        wanted.iter().filter_map(|(descriptor, flags)| Some(PollFd::from_borrowed_fd((*descriptor)?, *flags)));
    let count = present.clone().count();
    let mut polled: [PollFd; N] = std::array::from_fn(|_| {
        present.next().unwrap_or(PollFd::from_borrowed_fd(rustix::fs::CWD, PollFlags::empty()))
    });
    // An interruption is one more reason to look again.
    let _ = poll(polled.get_mut(..count).unwrap_or_default(), Timespec::try_from(longest).ok().as_ref());
    let mut happened = polled.iter().map(PollFd::revents);
    wanted.map(|(descriptor, _)| descriptor.and_then(|_| happened.next()).unwrap_or(PollFlags::empty()))
}

/// Reads once from a pipe that was found ready, and closes it at its end. Gives whether there were any bytes.
fn read(pipe: &mut Option<OwnedFd>, ready: PollFlags, stream: Stream, sink: Sink) -> bool {
    let Some(open) = pipe.as_ref().filter(|_| !ready.is_empty()) else { return false };
    let mut buffer = [MaybeUninit::uninit(); PIPE_BYTES];
    let read = || {
        rustix::io::read(open, &mut buffer)
            .map(|(bytes, _)| &*bytes)
            .inspect(|bytes| sink(stream, bytes))
            .map(<[u8]>::len)
    };
    let count = if ready.contains(PollFlags::IN) { rustix::io::retry_on_intr(read).unwrap_or(0) } else { 0 };
    if count == 0 || ready.contains(PollFlags::HUP) && count < PIPE_BYTES {
        *pipe = None;
    }
    count > 0
}
