//! The engine's public methods, a file for each subject.

#[cfg(any(feature = "cli", feature = "http"))]
mod amend;
mod authorize;
mod control;
mod files;
mod input;
mod items;
mod jobs;
mod listing;
mod pipeline;
mod remove;
mod schedules;
#[cfg(feature = "http")]
mod sign_in;
mod submit;
mod tokens;
mod wait;

pub(super) use authorize::Authorizer;
pub use authorize::{Action, Verb};
pub use control::{Edit, Termination};
pub use files::{Download, Source, Upload};
pub use items::ItemFilter;
pub use listing::JobFilter;
pub use wait::PhaseChanges;

use crate::model::{Error, Result};

fn random_bytes<const COUNT: usize>() -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    getrandom::fill(&mut bytes).map_err(|error| Error::failed(format!("cannot get random bytes: {error}")))?;
    Ok(bytes)
}
