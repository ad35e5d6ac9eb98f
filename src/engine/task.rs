//! Tasks as a Rust program declares them.

use super::Engine;
use super::node::{Body, ErrorHandler, HandlerMaker, Runnable, maker};
use crate::model::task::Declaration;
use crate::model::{Command, InputKind, Limits, Policy, Rate, Result, Spec, Work};
use crate::runner::handler::{Answer, Handler};
use crate::runner::{AttemptError, Context, Program};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use std::{fmt::Display, sync::Arc, time::Duration};

/// Refuses an input that the task's handler could not read.
type InputCheck = fn(&InputKind, &[u8]) -> Result<()>;

/// A named thing that can be run, with the policy that its jobs get.
pub struct Task {
    pub(super) declaration: Declaration,
    handler: Option<(Handler, InputCheck)>,
    error_handler: Option<HandlerMaker>,
}

/// A task as an open engine holds it.
pub(super) struct Known {
    pub declaration: Arc<Declaration>,
    /// `None` if other processes run it.
    pub runnable: Option<Arc<Runnable>>,
    pub check_input: Option<InputCheck>,
    /// Shared by one owner's submissions that ask for nothing special, until another owner makes one.
    plain_spec: Mutex<Arc<Spec>>,
}

impl Known {
    pub fn plain_spec(&self, owner: Option<&Arc<str>>) -> Result<Arc<Spec>> {
        let mut last = self.plain_spec.lock();
        if last.owner.as_ref() != owner {
            let spec = Spec { owner: owner.cloned(), ..Spec::clone(&last) };
            spec.check()?;
            *last = spec.into();
        }
        Ok(last.clone())
    }
}

impl Task {
    /// A task that an async function runs. Its input is the job's parameters, or each item if the job has items.
    ///
    /// Each attempt is polled on its slot's own thread, so it may compute for as long as it likes, and need not be `Send`.
    /// Once it is [cancelled](Context::cancelled), it has a second to return before it is dropped.
    pub fn handler<I, O, F>(name: &str, handle: impl Fn(I, Context) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O, AttemptError>> + 'static,
    {
        Self::handled::<I>(
            name,
            Handler::Async(Box::new(move |context| {
                let running = input_of(&context).map(|input| handle(input, context));
                Box::pin(async move { to_line(running?.await?) })
            })),
        )
    }

    /// A task that a blocking function runs. A long one should ask [`Context::is_cancelled`] now and then.
    pub fn blocking<I: DeserializeOwned, O: Serialize>(
        name: &str,
        handle: impl Fn(I, Context) -> Result<O, AttemptError> + Send + Sync + 'static,
    ) -> Self {
        Self::handled::<I>(
            name,
            Handler::Blocking(Box::new(move |context| to_line(handle(input_of(&context)?, context)?))),
        )
    }

    /// A task that a program runs.
    pub fn command(name: &str, command: Command) -> Self {
        Self::from(Declaration { name: name.into(), command: Some(command.into()), ..Declaration::default() })
    }

    /// A task that this engine submits to, and others run. Its jobs get the policy that is declared here.
    pub fn elsewhere(name: &str) -> Self {
        Self::from(Declaration { name: name.into(), ..Declaration::default() })
    }

    fn handled<I: DeserializeOwned>(name: &str, handler: Handler) -> Self {
        Self { handler: Some((handler, |kind, input| kind.read::<I>(input).map(drop))), ..Self::elsewhere(name) }
    }

    /// Sets what its jobs get unless they ask otherwise. Settings that `policy` leaves unset stay as they were.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.declaration.policy = policy.or(&self.declaration.policy);
        self
    }

    /// Sets [`Policy::retries`].
    pub fn retries(self, retries: u32) -> Self {
        self.policy(Policy { retries: Some(retries), ..Policy::default() })
    }

    /// Sets [`Policy::timeout`].
    pub fn timeout(self, timeout: Duration) -> Self {
        self.policy(Policy { timeout: Some(timeout.into()), ..Policy::default() })
    }

    /// Limits its jobs, over all nodes.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.declaration.limits = limits;
        self
    }

    /// Limits how fast its items start, over all jobs and nodes.
    pub fn rate(mut self, rate: Rate) -> Self {
        self.declaration.rate = Some(rate);
        self
    }

    /// Replaces the built-in error handler with one that `make` sets up from each job's [`Policy::error_data`].
    /// A submission whose data it refuses is refused.
    pub fn error_handler<H: ErrorHandler, E: Display>(
        mut self,
        make: impl Fn(&str) -> Result<H, E> + Send + Sync + 'static,
    ) -> Self {
        self.error_handler = Some(maker(make));
        self
    }

    /// Takes its parameters and limits from a configuration file's entry of the same name.
    pub(super) fn configure(&mut self, entry: &Declaration) {
        let own = &self.declaration;
        let limits = if entry.limits == Limits::default() { own.limits } else { entry.limits };
        let (policy, rate) = (entry.policy.clone().or(&own.policy), entry.rate.or(own.rate));
        self.declaration = Declaration { command: own.command.clone(), policy, limits, rate, ..entry.clone() };
    }

    pub(super) fn into_known(self) -> Known {
        let declaration = Arc::new(self.declaration);
        let (handler, check_input) = self.handler.unzip();
        let program = |command| Body::Program(Program { command, declaration: Some(declaration.clone()), echo: None });
        let body = handler.map(Body::Handler).or_else(|| declaration.command.clone().map(program));
        let policy = Policy { execution_duration: declaration.execution_duration(None), ..declaration.policy.clone() };
        Known {
            runnable: body.map(|body| Arc::new(Runnable { body, error_handler: self.error_handler })),
            check_input,
            plain_spec: Mutex::new(
                Spec { work: Work::Task(declaration.name.clone()), policy, ..Spec::default() }.into(),
            ),
            declaration,
        }
    }

    pub(super) fn from(declaration: Declaration) -> Self {
        Self { declaration, handler: None, error_handler: None }
    }
}

fn input_of<I: DeserializeOwned>(context: &Context) -> Result<I, AttemptError> {
    context.input().map_err(AttemptError::fatal)
}

fn to_line(value: impl Serialize) -> Answer {
    let mut line = Vec::with_capacity(32);
    serde_json::to_writer(&mut line, &value)
        .map_err(|error| AttemptError::fatal(format_args!("the value is not JSON: {error}")))?;
    line.push(b'\n');
    Ok(line)
}

impl Context {
    /// The engine that runs this attempt, to submit further jobs to.
    pub fn engine(&self) -> Result<Engine> {
        self.state::<Engine>().map(|engine| Engine::clone(&engine))
    }
}
