//! One slot's thread: it runs what the desk gives it, and sees its failures ruled on.

use super::floor::{Order, Warm};
use super::judge::ErrorHandler;
use super::{Body, HandlerMaker, Runnable, Workshop};
use crate::engine::turn::report::{End, Saving};
use crate::engine::{Engine, Shared};
use crate::model::directive::kills_process;
use crate::model::{Checkpoint, Directive, Ending, Error, FailedAttempt, Failure, Fence, ItemId, Outcome, Result};
use crate::runner::handler::{self, Surroundings, panicked};
use crate::runner::{Attempt, Context, Devices, Holder, Live, ProcessRunner, Seat, Stop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{
    any::{Any, TypeId},
    io,
    sync::Arc,
    thread::JoinHandle,
};
use tokio::sync::oneshot;

struct Slot {
    shared: Arc<Shared>,
    workshop: Arc<Workshop>,
    surroundings: Arc<Surroundings>,
    processes: ProcessRunner,
}

pub(super) fn spawn(
    shared: Arc<Shared>,
    workshop: Arc<Workshop>,
    index: usize,
    stop: Arc<Stop>,
) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(format!("towpath-slot-{index}")).spawn(move || {
        let seat = Seat { slot: index, stop, holder: workshop.clone(), files: shared.database.files() };
        let processes = ProcessRunner::new(workshop.supervisor.clone(), seat.clone());
        let mut states = workshop.states.clone();
        states.insert(TypeId::of::<Engine>(), Arc::new(Engine::within(&shared)));
        let surroundings = Arc::new(Surroundings { seat, runtime: shared.runtime.clone(), states });
        Slot { shared, workshop, surroundings, processes }.serve(index);
    })
}

/// The attempt that a [wrapper](crate::Builder::wrap) is around.
pub struct Next<'a> {
    context: &'a Context,
    run: &'a mut dyn FnMut() -> Outcome,
}

/// How an attempt ended. A wrapper gets one only by running its attempt.
pub struct Ran(Outcome);

impl Next<'_> {
    /// Runs the attempt to its end.
    pub fn run(self) -> Ran {
        Ran((self.run)())
    }

    /// Hands the attempt a value of its own, which it finds with [`Context::state`].
    pub fn with<T: Any + Send + Sync>(self, value: T) -> Self {
        self.context.provide(value);
        self
    }
}

impl Ran {
    /// What went wrong, if the attempt failed.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.0.ending {
            Ending::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

impl Slot {
    fn serve(mut self, index: usize) {
        let mut last = None;
        loop {
            last = Some(match self.workshop.desk.next(index, last) {
                Order::Run { runnable, first, others, devices } => {
                    let end = if others.is_empty() {
                        let outcome = self.run_one(&runnable, &first, &devices);
                        self.conclude(&runnable, first, outcome)
                    } else {
                        self.run_batch(&runnable, &[vec![first], others].concat(), &devices);
                        None
                    };
                    (end, self.warm(runnable))
                }
                Order::Retire => {
                    self.processes.retire_all();
                    (None, None)
                }
                Order::Quit => return self.processes.retire_all(),
            });
        }
    }

    fn warm(&self, runnable: Arc<Runnable>) -> Option<Warm> {
        let Body::Program(program) = &runnable.body else { return None };
        // A wrapper goes around one attempt at a time.
        let appetite = if self.workshop.wrapper.is_some() { 1 } else { self.processes.appetite(program) };
        self.processes.is_warm(program).then(|| Warm { runnable: runnable.clone(), appetite })
    }

    fn run_one(&mut self, runnable: &Runnable, attempt: &Attempt, devices: &Devices) -> Outcome {
        let context =
            std::cell::LazyCell::new(|| Context::new(attempt.clone(), devices.clone(), self.surroundings.clone()));
        let mut run = || match &runnable.body {
            Body::Handler(handler) => handler::run(handler, &context),
            Body::Program(program) => {
                let mut ended = Outcome::empty(Ending::NotStarted);
                self.processes.run(program, devices, std::slice::from_ref(attempt), &mut |_, outcome| ended = outcome);
                ended
            }
        };
        let Some(wrapper) = &self.workshop.wrapper else { return run() };
        catch_unwind(AssertUnwindSafe(|| wrapper(&context, Next { context: &context, run: &mut run }).0))
            .unwrap_or_else(|panic| Outcome::empty(Ending::Failed(panicked(&*panic).into())))
    }

    fn run_batch(&mut self, runnable: &Runnable, attempts: &[Attempt], devices: &Devices) {
        let Body::Program(program) = &runnable.body else { return };
        let mut failed = Vec::new();
        self.processes.run(program, devices, attempts, &mut |index, outcome| {
            let attempt = attempts[index].clone();
            match outcome.ending {
                Ending::Failed(_) => failed.push((attempt, outcome)),
                _ => self.workshop.desk.report_end(End::new(attempt, outcome)),
            }
        });
        for (attempt, outcome) in failed {
            self.conclude(runnable, attempt, outcome).into_iter().for_each(|end| self.workshop.desk.report_end(end));
        }
    }

    /// Gives the end of an attempt to be reported, unless it failed: that it reports itself, and waits for the ruling.
    fn conclude(&mut self, runnable: &Runnable, attempt: Attempt, mut outcome: Outcome) -> Option<End> {
        if matches!(outcome.ending, Ending::Failed(_)) && self.surroundings.seat.stop.is_set() {
            outcome.ending = Ending::Interrupted;
        }
        let Ending::Failed(failure) = &outcome.ending else {
            return Some(End::new(attempt, outcome));
        };
        let maker = runnable.error_handler.as_ref().or(self.workshop.error_handler.as_ref()).cloned();
        let policy = &attempt.request.spec.policy;
        let judge = (maker.is_some() || policy.on_error.is_some()).then(|| self.workshop.judges.of(attempt.id.job));
        let mut judge = judge.as_ref().map(|judge| judge.lock());
        let asked = judge.as_mut().map(|handler| self.ask(runnable, &attempt, failure, maker, handler));
        let directive = match asked.transpose() {
            Ok(directive) => directive.unwrap_or_default(),
            // The handler was cut short, and might have kept the item.
            Err(_) if self.surroundings.seat.stop.is_set() => {
                return Some(End::new(attempt, Outcome { ending: Ending::Interrupted, ..outcome }));
            }
            Err(error) => {
                let ItemId { job, item } = attempt.id;
                tracing::warn!("job {job}, item {item}: {error}; the built-in answer applies");
                Directive::default()
            }
        };
        if let Body::Program(program) = &runnable.body
            && kills_process(policy, failure.kind, directive)
        {
            self.processes.retire(program);
        }
        let (ruling, ruled) = oneshot::channel();
        self.workshop
            .desk
            .report(true, |reports| reports.ends.push(End { attempt, outcome, directive, _ruling: Some(ruling) }));
        let _ = ruled.blocking_recv();
        None
    }

    fn ask(
        &mut self,
        runnable: &Runnable,
        attempt: &Attempt,
        failure: &Failure,
        maker: Option<HandlerMaker>,
        handler: &mut Option<Box<dyn ErrorHandler>>,
    ) -> Result<Directive> {
        let (request, ItemId { job, item }) = (&attempt.request, attempt.id);
        let errors = self.shared.readers.read(|snapshot| snapshot.job(job, &Default::default()))?.status.counts.failed;
        let input = match request.spec.inputs.as_ref().zip(attempt.input.as_ref()) {
            Some((kind, input)) => kind.to_json(input),
            None => serde_json::from_slice(&request.params).unwrap_or_default(),
        };
        let failed = FailedAttempt { job, item, input, attempt: attempt.number, failure: failure.clone(), errors };
        if let Some(command) = &request.spec.policy.on_error {
            let workdir = if let Body::Program(program) = &runnable.body { program.command.workdir() } else { None };
            return self.processes.ask(command, &failed, workdir);
        }
        let rule = || {
            if let Some(make) = maker.filter(|_| handler.is_none()) {
                *handler = Some(make(request.spec.policy.error_data.as_deref().unwrap_or_default())?);
            }
            Ok(handler.as_mut().map(|handler| handler.rule(&failed)).unwrap_or_default())
        };
        catch_unwind(AssertUnwindSafe(rule))
            .unwrap_or_else(|panic| Err(Error::failed(format!("the error handler {}", panicked(&*panic).message))))
    }
}

impl Holder for Workshop {
    fn save_checkpoint(&self, id: ItemId, fence: Fence, checkpoint: Checkpoint) -> oneshot::Receiver<Result<()>> {
        let (reply, answer) = oneshot::channel();
        self.desk
            .report(true, |reports| reports.checkpoints.push(Saving { id, fence, checkpoint, reply, is_saved: false }));
        answer
    }

    fn show(&self, id: ItemId, fence: Fence, live: Live) {
        self.desk.report(false, |reports| {
            let (known_fence, known) = reports.lives.entry(id).or_insert((fence, Live::default()));
            *known_fence = fence;
            known.progress =
                live.progress.filter(|share| share.is_finite()).map(|share| share.clamp(0.0, 1.0)).or(known.progress);
            known.output_tail = live.output_tail.or(known.output_tail.take());
        });
    }

    fn holds(&self, id: ItemId, fence: Fence) -> bool {
        self.desk.holds(id, fence)
    }
}
