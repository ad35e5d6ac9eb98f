//! The library, through its public API. The same tests run on both stores.

#[path = "../support/mod.rs"]
pub mod support;

mod admission;
mod callers;
mod checkpoints;
mod dedupe;
mod errors;
mod hooks;
mod life_cycle;
mod listing;
mod nodes;
mod order;
mod results;
mod rig;
mod sessions;
