//! The jobs that are submitted, and the task that runs them. With no settings, a job is a number and does nothing.

use crate::method::{Arguments, handle};
use std::time::Duration;
use towpath::{AttemptError, Builder, Context, Engine, Limits, Location, Policy, Submission, Task};

pub const SETTINGS: &[&str] = &["items", "payload", "keys", "owners", "max_active", "retries", "checkpoints", "tasks"];
const TASK: &str = "noop";

/// A job's number, and its payload.
type Input = (u64, String);

#[derive(Clone)]
pub struct Work {
    items: Option<u64>,
    payload: String,
    has_keys: bool,
    owners: Option<u64>,
    max_active: Option<u64>,
    retries: u32,
    checkpoints: u64,
    tasks: u64,
}

impl Work {
    pub fn new(arguments: &Arguments) -> Self {
        let or_zero = |name| arguments.get(name).unwrap_or(0);
        Self {
            items: arguments.get("items"),
            payload: "x".repeat(or_zero("payload") as usize),
            has_keys: or_zero("keys") > 0,
            owners: arguments.get("owners"),
            max_active: arguments.get("max_active"),
            retries: or_zero("retries") as u32,
            checkpoints: or_zero("checkpoints"),
            tasks: or_zero("tasks"),
        }
    }

    pub fn items_per_job(&self) -> u64 {
        self.items.unwrap_or(1)
    }

    pub fn submission(&self, number: u64) -> Submission {
        let mut submission = match self.items {
            Some(items) => Submission::task(TASK).items((0..items).map(|item| (item, &self.payload))),
            None => Submission::task(TASK).params(&(number, &self.payload)),
        };
        if self.has_keys {
            // Scattered, as real keys are.
            submission = submission.key(format!("{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        }
        if let Some(owners) = self.owners {
            submission = submission.owner(&format!("owner-{}", number % owners));
        }
        submission
    }

    /// An engine that knows the task, among any idle ones.
    pub fn engine(&self, store: impl Into<Location>) -> Builder {
        let idle = (1..self.tasks).map(|number| Task::blocking(&format!("idle-{number}"), |(), _| Ok(())));
        idle.chain([self.task()]).fold(Engine::builder(store), Builder::task)
    }

    fn task(&self) -> Task {
        let (retries, checkpoints) = (self.retries, self.checkpoints);
        let run = move |(number, _): Input, context: Context| async move {
            for step in 0..checkpoints {
                context.checkpoint(&step).await?;
            }
            if context.attempt() <= retries {
                return Err(AttemptError::from(std::io::Error::other("not yet")));
            }
            handle(number);
            Ok(())
        };
        let task = Task::handler(TASK, run).limits(Limits { max_active: self.max_active, max_queued: None });
        match retries {
            0 => task,
            _ => task.retries(retries).policy(Policy { backoff: Some(Duration::ZERO.into()), ..Policy::default() }),
        }
    }
}
