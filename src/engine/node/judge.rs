//! The error handlers that users supply in Rust, one for each job.

use crate::model::{Directive, Error, FailedAttempt, JobId, Result};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::{fmt::Display, sync::Arc};

/// Rules on a job's failed attempts, in place of the built-in handler.
///
/// Each node sets one up for each job, from the job's [`error_data`](crate::Policy::error_data), and asks it about
/// one failure at a time.
///
/// ```
/// use towpath::{Directive, ErrorHandler, FailedAttempt};
///
/// /// Tries an item again for as long as its error mentions a word.
/// struct RetryOn(String);
///
/// impl ErrorHandler for RetryOn {
///     fn rule(&mut self, failed: &FailedAttempt) -> Directive {
///         Directive { kill_item: Some(!failed.failure.message.contains(&self.0)), ..Directive::default() }
///     }
/// }
/// ```
pub trait ErrorHandler: Send + 'static {
    /// Answers for one failure. If it panics, the built-in answer applies.
    fn rule(&mut self, failed: &FailedAttempt) -> Directive;
}

impl<F: FnMut(&FailedAttempt) -> Directive + Send + 'static> ErrorHandler for F {
    fn rule(&mut self, failed: &FailedAttempt) -> Directive {
        self(failed)
    }
}

pub(in crate::engine) type HandlerMaker = Arc<dyn Fn(&str) -> Result<Box<dyn ErrorHandler>> + Send + Sync>;

pub(in crate::engine) fn maker<H: ErrorHandler, E: Display>(
    make: impl Fn(&str) -> Result<H, E> + Send + Sync + 'static,
) -> HandlerMaker {
    Arc::new(move |data| match make(data) {
        Ok(handler) => Ok(Box::new(handler)),
        Err(error) => Err(Error::invalid(format!("the error handler cannot be set up from {data:?}: {error}"))),
    })
}

/// Its lock is held until the ruling is committed, so that the next failure is given an exact count of errors.
pub(super) type Judge = Arc<Mutex<Option<Box<dyn ErrorHandler>>>>;

#[derive(Default)]
pub(in crate::engine) struct Judges(Mutex<FxHashMap<JobId, Judge>>);

impl Judges {
    pub(super) fn of(&self, job: JobId) -> Judge {
        self.0.lock().entry(job).or_default().clone()
    }

    pub(super) fn dismiss(&self, job: JobId) {
        self.0.lock().remove(&job);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }
}
