//! A request for a job, as plain data.

use crate::cli::paths;
use crate::model::{Command, InputKind, JobId, Policy, Result, Span, Timestamp};
use crate::{Engine, Submission};
use bytes::Bytes;
use serde_json::{Map, Value};
use std::{fs::File, path::PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub work: Wanted,
    pub items: Option<FirstItems>,
    pub policy: Policy,
    pub key: Option<String>,
    pub session: Option<String>,
    pub name: Option<String>,
    pub restart: bool,
    pub after: Vec<JobId>,
    pub delay: Option<Span>,
    pub at: Option<Timestamp>,
    pub wait_for_room: bool,
    /// What `last` goes by.
    pub folder: Option<PathBuf>,
    pub memo: Option<Bytes>,
}

#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Task {
        name: String,
        params: Map<String, Value>,
        /// Local files, each under the name of its upload.
        files: Vec<(String, PathBuf)>,
    },
    Foreground(Command),
    Detached(Command),
}

/// As much of the input as has arrived.
#[derive(Clone, Debug)]
pub(crate) struct FirstItems {
    pub kind: InputKind,
    pub items: Vec<Bytes>,
    pub is_all: bool,
}

impl Order {
    /// A job for other nodes is accepted only with all of its input, since no node would notice its reader's death.
    pub fn is_draft(&self) -> bool {
        !matches!(self.work, Wanted::Foreground(_)) && self.items.as_ref().is_some_and(|first| !first.is_all)
    }

    pub(super) async fn submission(&self, engine: &Engine) -> Result<Submission> {
        let mut submission = match &self.work {
            Wanted::Foreground(command) => Submission::foreground(command.clone()),
            Wanted::Detached(command) => Submission::detached(command.clone()),
            Wanted::Task { name, params, files } => {
                let mut submission = Submission::task(name).params(params);
                for (name, path) in files {
                    let file = File::open(path).map_err(|error| paths::cannot_read(path, &error))?;
                    submission = submission.upload(engine.upload(name, file).await?);
                }
                submission
            }
        };
        if let Some(FirstItems { kind, items, is_all }) = self.items.clone() {
            submission = submission.raw_items(kind, items);
            submission = if is_all { submission } else { submission.open_input() };
            submission = if self.is_draft() { submission.pending() } else { submission };
        }
        submission = self.key.iter().fold(submission, Submission::key);
        submission = self.session.iter().fold(submission, Submission::session);
        submission = self.name.iter().fold(submission, Submission::name);
        submission = self.after.iter().copied().fold(submission, Submission::after);
        submission = self.delay.iter().map(|delay| delay.0).fold(submission, Submission::delay);
        submission = self.at.into_iter().fold(submission, Submission::at);
        submission = self.folder.as_deref().into_iter().fold(submission, Submission::folder);
        submission = self.memo.clone().into_iter().fold(submission, Submission::memo);
        submission = if self.restart { submission.restart() } else { submission };
        submission = if self.wait_for_room { submission.wait_for_room() } else { submission };
        Ok(submission.policy(self.policy.clone()))
    }
}
