//! The groups of options that several commands share.

mod command;
mod input;
mod job;
mod node;
mod policy;

pub(super) use command::CommandArgs;
pub(super) use input::InputArgs;
pub(super) use job::{JobArgs, JobRef};
pub(super) use node::NodeArgs;
pub(super) use policy::FailureArgs;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Output")]
#[serde(default)]
pub(super) struct OutputArgs {
    /// Print items' output in the order of the input
    #[arg(short, long)]
    pub keep_order: bool,
    /// Start each line of output with its item and a tab
    #[arg(long)]
    pub tag: bool,
}

impl OutputArgs {
    pub fn or(self, earlier: Self) -> Self {
        Self { keep_order: self.keep_order || earlier.keep_order, tag: self.tag || earlier.tag }
    }
}
