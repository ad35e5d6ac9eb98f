//! Runs a slot's commands and warm processes.

mod capture;
mod command;
mod echo;
mod environment;
mod launch;
mod on_error;
mod results;
mod shelf;
mod trouble;
mod warm;
mod work;

pub(crate) use echo::Echo;
#[cfg(feature = "cli")]
pub(crate) use launch::find_program;

use super::{Attempt, Devices, Seat, Supervisor};
use crate::model::task::Declaration;
use crate::model::{
    Command, Directive, Ending, FailedAttempt, Failure, FailureKind, InputKind, Outcome, Result, bounds,
};
use command::Fixtures;
use launch::Launch;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{collections::VecDeque, sync::Arc, thread};
use trouble::Trouble;
use warm::Warm;

const SHOW_EVERY: Duration = Duration::from_secs(1);

/// Two programs are the same when they share their `command`.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub command: Arc<Command>,
    pub declaration: Option<Arc<Declaration>>,
    /// Where a plain command's output is also copied, as it comes.
    pub echo: Option<Arc<Echo>>,
}

/// Belongs to one thread, which must outlive it.
pub(crate) struct ProcessRunner {
    bench: Bench,
    /// In both lists, the last used is last.
    launches: VecDeque<Launch>,
    warm: Vec<Warm>,
    fixtures: Option<Fixtures>,
}

/// What every part of a slot's runner needs.
struct Bench {
    supervisor: Arc<Supervisor>,
    seat: Seat,
}

impl ProcessRunner {
    pub fn new(supervisor: Arc<Supervisor>, seat: Seat) -> Self {
        Self { bench: Bench { supervisor, seat }, launches: VecDeque::new(), warm: Vec::new(), fixtures: None }
    }

    /// Reports each attempt once, by its index.
    pub fn run(
        &mut self,
        program: &Program,
        devices: &Devices,
        attempts: &[Attempt],
        report: &mut dyn FnMut(usize, Outcome),
    ) {
        let mut next = 0;
        while let Some(rest @ [first, ..]) = attempts.get(next..) {
            let mut report_rest = |index, outcome| report(next + index, outcome);
            let ran = if program.command.warm {
                self.run_warm(program, devices, rest, &mut report_rest)
            } else {
                self.run_command(program, devices, first).map(|outcome| report_rest(0, outcome)).map(|()| 1)
            };
            let (count, is_going_on) = match ran {
                Ok(count) => (count, self.is_warm(program)),
                Err(trouble) => {
                    if matches!(trouble, Trouble::Machine(_)) {
                        // What this slot holds may be what the others are short of.
                        self.retire_all();
                        self.fixtures = None;
                    }
                    self.launches.clear();
                    report(next, Outcome::empty(self.bench.ending(trouble, Ending::NotStarted)));
                    (1, false)
                }
            };
            next += count;
            if !is_going_on {
                return (next..attempts.len()).for_each(|index| report(index, Outcome::empty(Ending::NotStarted)));
            }
        }
    }

    fn run_command(&mut self, program: &Program, devices: &Devices, attempt: &Attempt) -> Result<Outcome, Trouble> {
        let launch = launch(&mut self.launches, program, attempt.request.spec.inputs.as_ref())?;
        let fixtures = match &mut self.fixtures {
            Some(fixtures) => fixtures,
            None => self.fixtures.insert(Fixtures::new(&self.bench)?),
        };
        fixtures.run(&self.bench, program, launch, devices, attempt)
    }

    /// Runs as many of the attempts as the process takes at once, and gives their number.
    fn run_warm(
        &mut self,
        program: &Program,
        devices: &Devices,
        attempts: &[Attempt],
        report: &mut dyn FnMut(usize, Outcome),
    ) -> Result<usize, Trouble> {
        let Some(first) = attempts.first() else { return Ok(0) };
        let policy = &first.request.spec.policy;
        let mut failed_starts = 0;
        loop {
            if self.warm.last().is_none_or(|warm| !warm.runs(program) || warm.devices != *devices) {
                self.warm.sort_by_key(|warm| warm.runs(program));
                self.retire_if(|warm| warm.runs(program) && warm.devices != *devices);
            }
            if !self.is_warm(program) {
                let surplus = (self.warm.len() + 1).saturating_sub(bounds::WARM_PROCESSES_PER_SLOT);
                self.warm.drain(..surplus).for_each(|warm| warm.retire(&self.bench));
                let launch = launch(&mut self.launches, program, None)?;
                self.warm.push(Warm::start(&self.bench, launch, devices, policy, &mut failed_starts)?);
            }
            let Some(warm) = self.warm.last_mut() else { return Err(Trouble::Stopped) };
            let served = warm.serve(&self.bench, program, attempts, report);
            if warm.is_spent(policy) {
                self.retire(program);
            }
            match served? {
                // It had gone before it could be given anything.
                0 if failed_starts >= policy.max_start_failures() => {
                    return Err(Trouble::Job(
                        "the warm program says that it is ready, but does not read its input".into(),
                    ));
                }
                0 => failed_starts += 1,
                count => return Ok(count),
            }
        }
    }

    /// How many attempts of this program `run` would like at once.
    pub fn appetite(&self, program: &Program) -> usize {
        self.warm.iter().find(|warm| warm.runs(program)).map_or(1, Warm::appetite)
    }

    pub fn is_warm(&self, program: &Program) -> bool {
        self.warm.iter().any(|warm| warm.runs(program))
    }

    pub fn retire(&mut self, program: &Program) {
        self.retire_if(|warm| warm.runs(program));
    }

    pub fn retire_all(&mut self) {
        self.retire_if(|_| true);
    }

    fn retire_if(&mut self, is_unwanted: impl Fn(&Warm) -> bool) {
        self.warm.extract_if(.., |warm| is_unwanted(warm)).for_each(|warm| warm.retire(&self.bench));
    }

    /// Runs an `--on-error` command. An error says how it crashed, hung or printed nonsense.
    pub fn ask(&mut self, on_error: &str, failed: &FailedAttempt, workdir: Option<&Path>) -> Result<Directive> {
        on_error::ask(&self.bench, on_error, failed, workdir)
    }
}

impl Drop for ProcessRunner {
    fn drop(&mut self) {
        self.retire_all();
    }
}

fn launch<'a>(
    known: &'a mut VecDeque<Launch>,
    program: &Program,
    inputs: Option<&InputKind>,
) -> Result<&'a Launch, Trouble> {
    const MOST_KEPT: usize = 16;
    let found = known.iter().rposition(|it| Arc::ptr_eq(&it.command, &program.command) && it.inputs.as_ref() == inputs);
    let launch = match found.and_then(|index| known.remove(index)) {
        Some(launch) => launch,
        None => Launch::new(program, inputs).map_err(|error| Trouble::Job(error.to_string()))?,
    };
    known.drain(..known.len().saturating_sub(MOST_KEPT));
    Ok(known.push_back_mut(launch))
}

impl Bench {
    fn scratch(&self) -> Result<&Path, Trouble> {
        self.supervisor
            .scratch()
            .map_err(|error| Trouble::of("prepare to run commands (is TMPDIR right?)", &error, Trouble::Job))
    }

    fn new_path(&self, purpose: &str) -> Result<PathBuf, Trouble> {
        self.scratch()?;
        let scratch = self.supervisor.restored_scratch().map_err(Trouble::of_scratch)?;
        Ok(scratch.join(format!("{purpose}-{}-{:08x}", self.seat.slot, fastrand::u32(..))))
    }

    fn await_lease(&self) -> Result<(), Trouble> {
        self.supervisor.await_lease(&self.seat.stop).then_some(()).ok_or(Trouble::Stopped)
    }

    /// Gives true as soon as the slot is told to stop, or false after that long.
    fn is_stopped_within(&self, longest: Duration) -> bool {
        let start = Instant::now();
        while !self.seat.stop.is_set() && start.elapsed() < longest {
            thread::sleep(Duration::from_millis(5));
        }
        self.seat.stop.is_set()
    }

    /// A signal sent to every process at once, as Slurm's is, can end a child before the node has acted on its own.
    fn is_stopping(&self) -> bool {
        self.is_stopped_within(Duration::from_millis(500))
    }

    fn pause_after_shortage(&self) {
        self.is_stopped_within(Duration::from_millis(fastrand::u64(200..600)));
    }

    /// `uncharged` is the ending for what is nobody's fault.
    fn ending(&self, trouble: Trouble, uncharged: Ending) -> Ending {
        match trouble {
            Trouble::Machine(message) => {
                self.supervisor.warn(&format!("{message}; the item will be tried again, and is not charged"));
                self.pause_after_shortage();
                uncharged
            }
            Trouble::Job(message) => Ending::CannotRun(message),
            Trouble::Item(message) => Ending::Failed(Failure::new(FailureKind::Error, &message, &message).into()),
            Trouble::Stopped => uncharged,
        }
    }
}
