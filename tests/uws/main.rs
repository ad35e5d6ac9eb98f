//! UWS 1.1, against the real binary. The same tests run on both stores.
#![cfg(all(feature = "cli", feature = "http"))]

#[path = "../support/mod.rs"]
pub mod support;

mod access;
mod clients;
mod documents;
mod durability;
mod life_cycle;
mod lists;
mod parameters;
mod results;
mod rig;
mod times;
mod waiting;
