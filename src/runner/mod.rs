//! How one attempt runs. Each slot is a thread, so everything here may block.

mod attempt;
pub(crate) mod checkpoint;
mod context;
pub(crate) mod descriptors;
pub(crate) mod handler;
mod made;
mod process;
mod stop;
mod supervisor;

pub use context::{Context, ResultWriter};
pub use handler::AttemptError;

pub(crate) use attempt::{Attempt, Devices, Holder, Live, Seat};
pub(crate) use context::States;
#[cfg(feature = "cli")]
pub(crate) use process::find_program;
pub(crate) use process::{Echo, ProcessRunner, Program};
pub(crate) use stop::Stop;
pub(crate) use supervisor::Supervisor;
