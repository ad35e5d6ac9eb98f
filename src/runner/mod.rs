//! How one attempt runs. Each slot is a thread, so everything here may block.

mod attempt;
mod stop;

pub(crate) use attempt::{Attempt, Devices, Holder, Live, Seat};
pub(crate) use stop::Stop;
