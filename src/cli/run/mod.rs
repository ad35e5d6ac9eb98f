//! The life of a job as one command sees it: started or carried on, fed, followed, and left.

mod attend;
mod carry_on;
mod compare;
mod follow;
mod foreground;
mod launch;
mod outlet;
mod transcript;

pub(super) use attend::{Visit, attend, tell_unless_completed};
pub(super) use carry_on::{Failed, carry_on};
pub(super) use follow::{Follower, Until};
pub(super) use foreground::{check_command, check_program, in_foreground};
pub(super) use launch::{NO_ITEMS, launch};
pub(super) use transcript::{Style, Transcript};

use super::args::{NodeArgs, OutputArgs};
use crate::model::Spec;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// How a job was first run. It is kept with the job, so that `resume` needs no options.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memo {
    pub node: NodeArgs,
    pub output: OutputArgs,
    /// The options that gave it its input.
    pub source: Option<String>,
}

impl Memo {
    pub fn of(spec: Option<&Spec>) -> Self {
        spec.and_then(|spec| serde_json::from_slice(spec.memo.as_ref()?).ok()).unwrap_or_default()
    }

    fn encode(&self) -> Option<Bytes> {
        serde_json::to_vec(self).ok().map(Bytes::from)
    }
}
