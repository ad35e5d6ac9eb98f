//! A request for a job, as a caller puts it together.

use super::api::Upload;
use super::turn::submit::Terms;
use crate::model::{Command, Error, InputKind, JobId, OnDuplicate, Policy, Result, Spec, Timestamp, Work};
use bytes::Bytes;
use serde::Serialize;
use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

/// A request for a job. A mistake in it is reported when it is submitted.
///
/// ```
/// use std::time::Duration;
/// use towpath::{OnDuplicate, Submission};
///
/// let reindex = Submission::task("reindex")
///     .params(&"handbook")
///     .key("handbook")
///     .cooldown(Duration::from_secs(60))
///     .on_duplicate(OnDuplicate::Rerun);
/// ```
#[derive(Debug)]
#[must_use]
pub struct Submission {
    pub(super) work: Work,
    pub(super) params: Result<Bytes>,
    pub(super) key: Option<String>,
    /// Absent from the many submissions that ask for nothing special.
    pub(super) options: Option<Box<Options>>,
}

#[derive(Debug, Default)]
pub(super) struct Options {
    pub spec: Spec,
    pub terms: Terms,
    pub uploads: Vec<Upload>,
    pub waits_for_room: bool,
}

impl Submission {
    fn new(work: Work) -> Self {
        Self { work, params: Ok(Bytes::from_static(b"null")), key: None, options: None }
    }

    /// A job of a declared task.
    pub fn task(name: &str) -> Self {
        Self::new(Work::Task(name.into()))
    }

    /// A command that the submitting engine runs itself. The job is suspended if that engine goes away.
    pub(crate) fn foreground(command: Command) -> Self {
        Self::new(Work::Foreground(command.into()))
    }

    /// A command for any node that [takes them](crate::Builder::take_detached) and has its folder.
    pub fn detached(command: Command) -> Self {
        Self::new(Work::Detached(command.into()))
    }

    pub(super) fn with(mut self, set: impl FnOnce(&mut Options)) -> Self {
        set(self.options.get_or_insert_default());
        self
    }

    /// Sets the parameters, which are the handler's input unless the job has items.
    pub fn params(mut self, params: &(impl Serialize + ?Sized)) -> Self {
        self.params = self.params.and_then(|_| to_json("the parameters are", params));
        self
    }

    /// Makes it a job of many items, each run, retried and checkpointed by itself.
    pub fn items(self, items: impl IntoIterator<Item = impl Serialize>) -> Self {
        match to_json_items(items) {
            Ok(items) => self.raw_items(InputKind::Json, items),
            Err(error) => Self { params: Err(error), ..self },
        }
    }

    /// Like [`Submission::items`], for items that are already bytes of the given kind.
    pub(crate) fn raw_items(self, kind: InputKind, items: Vec<Bytes>) -> Self {
        self.with(|options| (options.spec.inputs, options.terms.items) = (Some(kind), items))
    }

    /// Says that more items follow through [`Engine::add_items`](crate::Engine::add_items). Work starts meanwhile.
    pub fn open_input(self) -> Self {
        self.with(|options| {
            options.spec.inputs.get_or_insert(InputKind::Json);
            options.terms.is_input_open = true;
        })
    }

    /// Gives a `file` parameter its file.
    pub fn upload(self, upload: Upload) -> Self {
        self.with(|options| {
            options.spec.uploads.push(upload.file().clone());
            options.uploads.push(upload);
        })
    }

    /// Overrides the task's policy. Settings that `policy` leaves unset stay as they were.
    pub fn policy(self, policy: Policy) -> Self {
        self.with(|options| options.spec.policy = policy.or(&options.spec.policy))
    }

    /// Sets [`Policy::priority`].
    pub fn priority(self, priority: i32) -> Self {
        self.with(|options| options.spec.policy.priority = Some(priority))
    }

    /// Makes it a duplicate of any job of the same task and owner that has this key and is unfinished or cooling down.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sets [`Policy::cooldown`].
    pub fn cooldown(self, cooldown: Duration) -> Self {
        self.with(|options| options.spec.policy.cooldown = Some(cooldown.into()))
    }

    /// Sets [`Policy::on_duplicate`].
    pub fn on_duplicate(self, mode: OnDuplicate) -> Self {
        self.with(|options| options.spec.policy.on_duplicate = Some(mode))
    }

    /// Makes repeating the submission harmless: for a day, the same key gives the same job, however that fares.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        self.with(|options| options.terms.idempotency_key = Some(key.into()))
    }

    /// Joins a session, whose jobs can be listed and stopped together.
    pub fn session(self, session: impl Into<String>) -> Self {
        self.with(|options| options.spec.session = Some(session.into()))
    }

    /// Says whose job it is. Slots are shared evenly among owners. An untrusted caller always owns its own jobs.
    pub fn owner(self, owner: &str) -> Self {
        self.with(|options| options.spec.owner = Some(owner.into()))
    }

    /// Names the job. If a job has that name already, the submission is a duplicate of it.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|options| options.spec.name = Some(name.into()))
    }

    /// Takes the name from any job that has it, and aborts that job if it is unfinished.
    pub fn restart(self) -> Self {
        self.with(|options| options.terms.restarts = true)
    }

    /// Attaches a label, which need not be unique.
    pub fn label(self, label: impl Into<String>) -> Self {
        self.with(|options| options.spec.label = Some(label.into()))
    }

    /// Holds it back until `job` has completed. If that job ends otherwise, this one ends in ERROR.
    pub fn after(self, job: JobId) -> Self {
        self.with(|options| options.spec.after.push(job))
    }

    /// Holds it back for that long.
    pub fn delay(self, delay: Duration) -> Self {
        self.with(|options| options.terms.delay = Some(delay))
    }

    /// Holds it back until that time on the store's clock.
    pub fn at(self, time: Timestamp) -> Self {
        self.with(|options| options.terms.at = Some(time))
    }

    /// Has it aborted if need be, and deleted or archived, at that time.
    pub fn destroy_at(self, time: Timestamp) -> Self {
        self.with(|options| options.terms.destroy_at = Some(time))
    }

    /// Leaves it PENDING, and open to editing, until [`Engine::run`](crate::Engine::run).
    pub fn pending(self) -> Self {
        self.with(|options| options.terms.is_pending = true)
    }

    /// Waits for room in the queue, where it would otherwise be refused as overload.
    pub fn wait_for_room(self) -> Self {
        self.with(|options| options.waits_for_room = true)
    }

    /// Records the folder that it was submitted from, which is what `last` goes by.
    pub(crate) fn folder(self, folder: &Path) -> Self {
        self.with(|options| options.spec.folder = Some(Bytes::copy_from_slice(folder.as_os_str().as_bytes())))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn memo(self, memo: Bytes) -> Self {
        self.with(|options| options.spec.memo = Some(memo))
    }
}

pub(super) fn to_json_items(items: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<Bytes>> {
    items.into_iter().map(|item| to_json("an item is", &item)).collect()
}

fn to_json(what: &str, value: &(impl Serialize + ?Sized)) -> Result<Bytes> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| Error::invalid(format!("{what} not JSON: {error}")))
}
