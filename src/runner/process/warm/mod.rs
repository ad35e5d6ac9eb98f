//! Starts and retires a warm process.

mod batch;
mod link;

use super::environment::Variables;
use super::launch::Launch;
use super::results::Folder;
use super::trouble::{failure, may_be_shutdown};
use super::{Bench, Program, Trouble};
use crate::model::protocol::{Body, Message};
use crate::model::template::Values;
use crate::model::{Command, FailureKind, Policy, Span, bounds};
use crate::runner::Devices;
use crate::runner::supervisor::{Child, Input, Stream, TICK};
use link::{Heard, Link};
use std::sync::Arc;
use std::time::{Duration, Instant};

const PROTOCOL: &str = "A warm program prints {\"ready\":true} on a line and flushes it; then, for each line of JSON \
                        that it reads, it prints and flushes {\"ok\":VALUE} or {\"error\":\"message\"}.";

pub(super) struct Warm {
    command: Arc<Command>,
    pub devices: Devices,
    /// `None` once it is dead.
    child: Option<Child>,
    link: Link,
    results: Folder,
    /// The size that it asked for, if it takes arrays of items.
    batch: Option<usize>,
    served: u64,
    /// When it was last sent items, on the supervisor's clock.
    last_served: Duration,
}

impl Warm {
    /// Tries until the program says that it is ready, or has failed to as often as the policy allows.
    pub fn start(
        bench: &Bench,
        launch: &Launch,
        devices: &Devices,
        policy: &Policy,
        failures: &mut u32,
    ) -> Result<Self, Trouble> {
        loop {
            let results = Folder::at(bench.new_path("results")?)?;
            let mut variables = Variables::default();
            variables
                .set("TOWPATH_SLOT", bench.seat.slot)
                .set_path("TOWPATH_RESULTS", &results.path)
                .set_devices(devices);
            let child =
                launch.spawn(bench, &Values { slot: bench.seat.slot, ..Values::default() }, &variables, Input::Pipe)?;
            let (command, devices, link) = (launch.command.clone(), devices.clone(), Link::new(bench.scratch()?));
            let (child, last_served) = (Some(child), Duration::ZERO);
            let mut warm = Self { command, devices, child, link, results, batch: None, served: 0, last_served };
            let Some(cause) = warm.await_ready(bench, policy.start_timeout())? else { return Ok(warm) };
            *failures += 1;
            if *failures >= policy.max_start_failures() {
                let printed = warm.link.log.recent_text().replace(|c: char| c.is_control() && c != '\n', " ");
                let printed = if printed.trim().is_empty() {
                    "It printed nothing.".into()
                } else {
                    format!("It printed:\n{}", printed.trim_end())
                };
                let tries = if *failures == 1 { "1 try".into() } else { format!("{failures} tries") };
                return Err(Trouble::Job(format!(
                    "the warm program did not start in {tries}: {cause}\n{PROTOCOL}\n{printed}"
                )));
            }
        }
    }

    /// Gives the cause, if it fails to start.
    fn await_ready(&mut self, bench: &Bench, limit: Duration) -> Result<Option<String>, Trouble> {
        const HINT_AFTER: Duration = Duration::from_secs(10);
        let started = bench.supervisor.clock();
        let mut is_hinted = false;
        while let Some(child) = &mut self.child {
            child.pump(TICK, None, &mut |stream, bytes| self.link.take(stream, bytes));
            let now = bench.supervisor.clock();
            let mut cause = None;
            while let Some(heard) = self.link.next(now) {
                match heard {
                    Heard::Message(Message { body: Body::Ready { batch }, .. }) => {
                        self.batch = batch.map(|size| size.clamp(1, bounds::WARM_BATCH_ITEMS));
                        return Ok(None);
                    }
                    Heard::Malformed(why) => cause = Some(format!("it {why}")),
                    Heard::Message(Message { body: Body::Error { message, .. }, .. }) => {
                        cause = Some(format!("it said {message:?}"))
                    }
                    _ => {}
                }
            }
            let elapsed = now.saturating_sub(started);
            if child.has_exited() {
                let status = child.finish(&mut |_, bytes| self.link.take_as_log(bytes)).unwrap_or_default();
                self.link.take_as_log(b"");
                if may_be_shutdown(status) && bench.is_stopping() {
                    break;
                }
                return Ok(cause
                    .or(Some(failure(FailureKind::Crash, "it ended before it was ready, with ", status, "").message)));
            }
            let late = (elapsed >= limit)
                .then(|| format!("it did not say that it was ready within {} (start_timeout)", Span(limit)));
            if let Some(cause) = cause.or(late) {
                self.put_down();
                return Ok(Some(cause));
            }
            if bench.seat.stop.is_set() {
                self.put_down();
            } else if elapsed > HINT_AFTER && !std::mem::replace(&mut is_hinted, true) {
                bench.supervisor.warn(&format!("still waiting for the warm program to start. {PROTOCOL}"));
            }
        }
        Err(Trouble::Stopped)
    }

    pub fn runs(&self, program: &Program) -> bool {
        Arc::ptr_eq(&self.command, &program.command)
    }

    pub fn appetite(&self) -> usize {
        self.batch.unwrap_or(1)
    }

    pub fn is_spent(&self, policy: &Policy) -> bool {
        self.child.is_none() || policy.recycle_after.is_some_and(|most| self.served >= most)
    }

    fn put_down(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.terminate(&mut |_, bytes| self.link.take_as_log(bytes));
        }
        self.link.take_as_log(b"");
    }

    /// Ends its input, which asks it to exit, and insists if it does not.
    pub fn retire(mut self, bench: &Bench) {
        const PATIENCE: Duration = Duration::from_secs(5);
        let Some(child) = &mut self.child else { return };
        child.close_input();
        let (start, clock) = (Instant::now(), bench.supervisor.clock());
        // A clock that stands still means that it is paused, and cannot exit.
        let is_paused = || start.elapsed() > TICK && bench.supervisor.clock() == clock;
        while !child.has_exited() && start.elapsed() < PATIENCE && !is_paused() {
            child.pump(TICK, None, &mut |_: Stream, _| {});
        }
        child.terminate(&mut |_, _| {});
    }
}
