//! Runs one attempt of a plain command.

use super::environment::Variables;
use super::launch::Launch;
use super::results::Folder;
use super::trouble::{failure, may_be_shutdown};
use super::work::Work;
use super::{Bench, Echo, Program, SHOW_EVERY, Trouble};
use crate::model::template::Values;
use crate::model::{Ending, Error, Failure, FailureKind, Outcome};
use crate::runner::checkpoint::{self, Channel, Request};
use crate::runner::supervisor::{Child, Input, Stream, TICK};
use crate::runner::{Attempt, Devices, Live};
use bytes::Bytes;
use std::{path::Path, time::Duration};

/// What a slot keeps from one command to the next, so that an item costs no file operation of its own.
pub(super) struct Fixtures {
    results: Folder,
    channel: Channel,
    /// Whether the last command was over in a moment, without filling a pipe.
    was_brief: bool,
}

const BRIEF: Duration = Duration::from_millis(10);

impl Fixtures {
    pub fn new(bench: &Bench) -> Result<Self, Trouble> {
        let channel = Channel::open(bench.new_path("channel")?).map_err(Trouble::of_scratch)?;
        Ok(Self { channel, results: Folder::at(bench.new_path("results")?)?, was_brief: false })
    }

    /// An error means that the command never started.
    pub fn run(
        &mut self,
        bench: &Bench,
        program: &Program,
        launch: &Launch,
        devices: &Devices,
        attempt: &Attempt,
    ) -> Result<Outcome, Trouble> {
        if !self.results.is_untouched() {
            self.results.clear()?;
        }
        let work = Work::begin(bench, program, attempt, &self.results.path)?;
        let values = Values {
            item: attempt.input.as_deref().unwrap_or_default(),
            number: attempt.id.item,
            slot: bench.seat.slot,
            params: &attempt.request.params,
            files: &work.uploads,
            results: Some(&self.results.path),
        };
        let mut variables = Variables::default();
        variables
            .set("TOWPATH_JOB", attempt.id.job)
            .set("TOWPATH_ITEM", attempt.id.item)
            .set("TOWPATH_ATTEMPT", attempt.number)
            .set("TOWPATH_SLOT", bench.seat.slot)
            .set("TOWPATH_FENCE", attempt.fence.0)
            .set("TOWPATH_IDEMPOTENCY_KEY", attempt.idempotency_key())
            .set_path("TOWPATH_RESULTS", &self.results.path)
            .set_path("TOWPATH_CHANNEL", &self.channel.path)
            .set_devices(devices);
        let scratch = bench.scratch()?;
        program.echo.iter().for_each(|echo| echo.begin(&bench.seat, attempt));
        let started = bench.supervisor.clock();
        let mut child = launch.spawn(bench, &values, &variables, Input::Nothing)?;
        if self.was_brief {
            child.await_exit(BRIEF, Some(self.channel.descriptor()));
        }
        let mut run = Run { bench, work, scratch, echo: program.echo.as_deref(), started };
        let ending = run.follow(&mut child, &mut self.channel, &self.results.path);
        let took = bench.supervisor.clock().saturating_sub(started);
        self.channel.hang_up();
        self.was_brief = took < BRIEF;
        Ok(run.work.end(ending, (!self.results.is_untouched()).then_some(&self.results.path), took))
    }
}

struct Run<'a> {
    bench: &'a Bench,
    work: Work<'a>,
    scratch: &'a Path,
    echo: Option<&'a Echo>,
    started: Duration,
}

impl Run<'_> {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        let capture = if stream == Stream::Output { &mut self.work.output } else { &mut self.work.log };
        capture.write(bytes, self.scratch);
        self.echo.iter().for_each(|echo| echo.copy(stream, bytes));
    }

    /// Returns when the child and its family are dead.
    fn follow(&mut self, child: &mut Child, channel: &mut Channel, results: &Path) -> Ending {
        let (mut next_show, mut has_news) = (SHOW_EVERY, false);
        while !child.has_exited() {
            let elapsed = self.bench.supervisor.clock().saturating_sub(self.started);
            let left = self.work.timeout().map_or(TICK, |limit| limit.saturating_sub(elapsed));
            let events =
                child.pump(left.min(TICK), Some(channel.descriptor()), &mut |from, bytes| self.take(from, bytes));
            if child.has_exited() {
                break;
            }
            let request = events.is_other_ready.then(|| channel.receive(self.work.attempt)).flatten();
            let served = request.and_then(|request| self.serve(request, child, channel, results).err());
            let stopped = self.bench.seat.stop.is_set().then_some(Trouble::Stopped);
            let trouble =
                stopped.or(served).or_else(|| self.work.output.trouble.clone().or(self.work.log.trouble.clone()));
            if trouble.is_some() || left.is_zero() {
                child.terminate(&mut |from, bytes| self.take(from, bytes));
                let limit = self.work.timeout().unwrap_or_default();
                let timed_out = || Ending::Failed(Failure::timeout(limit, &self.work.log.recent_text()).into());
                return trouble.map_or_else(timed_out, |trouble| self.bench.ending(trouble, Ending::Interrupted));
            }
            has_news |= events.has_printed;
            if has_news && elapsed >= next_show {
                (next_show, has_news) = (elapsed + SHOW_EVERY, false);
                let recent = [&self.work.output, &self.work.log].map(|capture| capture.recent());
                self.work.show(Live {
                    progress: None,
                    output_tail: recent.into_iter().find(|it| !it.is_empty()).map(Bytes::from),
                });
            }
        }
        match child.finish(&mut |from, bytes| self.take(from, bytes)) {
            Ok(status) if status.success() => Ending::Done,
            Ok(status) if may_be_shutdown(status) && self.bench.is_stopping() => Ending::Interrupted,
            Ok(status) => Ending::Failed(failure(FailureKind::Error, "", status, &self.work.log.recent_text()).into()),
            Err(error) => {
                Ending::CannotRun(format!("something else in this process took a command's exit status: {error}"))
            }
        }
    }

    /// An error ends the attempt: a script under `set -e` would otherwise fail for what is not its fault.
    fn serve(
        &mut self,
        request: Request,
        child: &mut Child,
        channel: &mut Channel,
        results: &Path,
    ) -> Result<(), Trouble> {
        let answer = match request {
            Request::Load => Ok(self.work.state.clone().unwrap_or_default()),
            Request::IsHeld => self.work.is_held().then(Bytes::new).ok_or_else(checkpoint::lost),
            Request::Save(state) => {
                child.drain(&mut |from, bytes| self.take(from, bytes));
                match self.work.save(state, results) {
                    Ok(()) => Ok(Bytes::new()),
                    Err(Trouble::Item(message)) => Err(Error::invalid(message)),
                    Err(trouble) => return Err(trouble),
                }
            }
        };
        channel.answer(answer, &self.bench.seat.stop);
        Ok(())
    }
}
