//! How one attempt runs. Each slot is a thread, so everything here may block.

mod attempt;
mod stop;

pub(crate) use attempt::{Attempt, Devices, Holder, Live, Seat};
pub(crate) use stop::Stop;

mod context;
pub(crate) mod handler;
pub(crate) use context::States;
pub use context::{Context, ResultWriter};
pub use handler::AttemptError;
mod stub;
pub(crate) use stub::*;
