//! Runs one attempt of a Rust handler, on its slot's own thread, so that a busy handler starves nothing else.

use super::{Context, Seat, States};
use crate::model::{Ending, Error, ErrorCode, Failure, FailureKind, Outcome, Product, Result};
use futures_util::future::LocalBoxFuture;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{any::Any, fmt, time::Duration};
use tokio::runtime::Handle;

/// How long a cancelled async handler has to return before it is dropped.
const GRACE: Duration = Duration::from_secs(1);
/// The wait after results could not be stored, so that a full disk does not set off a storm of attempts.
const SHORTAGE_PAUSE: Duration = Duration::from_secs(1);

/// The handler's value, as a line of JSON.
pub(crate) type Answer = Result<Vec<u8>, AttemptError>;

pub(crate) enum Handler {
    Async(Box<dyn Fn(Context) -> LocalBoxFuture<'static, Answer> + Send + Sync>),
    Blocking(Box<dyn Fn(Context) -> Answer + Send + Sync>),
}

/// What is the same for all attempts in a slot.
pub(crate) struct Surroundings {
    pub seat: Seat,
    pub runtime: Handle,
    pub states: States,
}

/// Why a handler failed. Any error converts into one that may be retried, so `?` works.
#[derive(Clone, Debug)]
pub struct AttemptError(Box<Failure>);

impl AttemptError {
    /// A failure that the job's `retries` apply to.
    pub fn transient(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Failure::new(FailureKind::Error, &message, &message).into())
    }

    /// A failure that trying again would not mend.
    pub fn fatal(message: impl fmt::Display) -> Self {
        let mut error = Self::transient(message);
        error.0.fatal = true;
        error
    }

    /// Adds the long form of the message, such as a trace.
    pub fn with_detail(self, detail: impl fmt::Display) -> Self {
        Self(
            Failure { fatal: self.0.fatal, ..Failure::new(FailureKind::Error, &self.0.message, &detail.to_string()) }
                .into(),
        )
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for AttemptError {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain: Vec<_> =
            std::iter::successors(Some(&*error), |error| error.source()).map(ToString::to_string).collect();
        Self::transient(&error).with_detail(chain.join("\ncaused by: "))
    }
}

pub(crate) fn panicked(payload: &(dyn Any + Send)) -> Failure {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    let message = format!("panicked: {}", text.unwrap_or("no message"));
    Failure::new(FailureKind::Error, &message, &message)
}

pub(crate) fn run(handler: &Handler, context: &Context) -> Outcome {
    let (attempt, Surroundings { seat, runtime, .. }, started) = context.parts();
    let answer = catch_unwind(AssertUnwindSafe(|| match handler {
        Handler::Async(handle) => runtime.block_on(async {
            tokio::select! {
                biased;
                answer = handle(context.clone()) => answer,
                () = async { context.cancelled().await; tokio::time::sleep(GRACE).await } => Ok(Vec::new()),
            }
        }),
        Handler::Blocking(handle) => handle(context.clone()),
    }));
    let took = started.elapsed();
    context.end();
    let timeout = attempt.request.spec.policy.timeout.filter(|limit| took >= limit.0);
    let (ending, output) = match (answer, timeout) {
        // A handler that saw it was cancelled may have returned early, so what it says proves nothing.
        _ if seat.stop.is_set() => (Ending::Interrupted, Vec::new()),
        (_, Some(limit)) => (Ending::Failed(Failure::timeout(limit.0, "").into()), Vec::new()),
        (Ok(Ok(output)), _) => (Ending::Done, output),
        (Ok(Err(error)), _) => (Ending::Failed(error.0), Vec::new()),
        (Err(panic), _) => (Ending::Failed(panicked(&*panic).into()), Vec::new()),
    };
    // A handler passes the result store's refusal on with `?`, and that is the machine's fault.
    if let (Ending::Failed(_), None) = (&ending, timeout)
        && let Some(fault) = context.store_fault()
    {
        return run_again(context, &fault);
    }
    match patient_product(context, output) {
        Ok(product) => Outcome { ending, product, took },
        // A failure stands even if what came with it cannot be kept.
        Err(_) if ending != Ending::Done => Outcome { ending, product: Product::default(), took },
        Err(fault) => run_again(context, &fault),
    }
}

fn run_again(context: &Context, fault: &Error) -> Outcome {
    tracing::warn!("job {}, item {}: {fault}; the item will run again", context.job(), context.item());
    std::thread::sleep(SHORTAGE_PAUSE);
    Outcome::empty(Ending::Interrupted)
}

/// Finished work waits out a full disk or an outage of the result store.
fn patient_product(context: &Context, mut output: Vec<u8>) -> Result<Product> {
    let (attempt, Surroundings { seat, .. }, _) = context.parts();
    let mut has_warned = false;
    loop {
        match context.product(&mut output) {
            Err(error) if error.code() == ErrorCode::Unavailable && !seat.stop.is_set() => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(
                        "job {}, item {}: {error}; it waits to store its results",
                        attempt.id.job,
                        attempt.id.item
                    );
                }
                std::thread::sleep(SHORTAGE_PAUSE);
            }
            product => return product,
        }
    }
}
