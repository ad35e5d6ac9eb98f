//! Declared tasks, dependencies, pipelines, schedules, rate limits, devices and retention.

#[path = "../support/mod.rs"]
pub mod support;

#[cfg(all(feature = "cli", feature = "http"))]
mod api;
#[cfg(feature = "cli")]
mod command_line;
mod config;
mod dependencies;
mod devices;
mod fixture;
#[cfg(feature = "cli")]
mod nodes;
mod rates;
mod retention;
mod schedules;
mod steps;
