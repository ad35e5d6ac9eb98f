//! Declared tasks, dependencies, pipelines, schedules, rate limits, devices and retention.

#[path = "../support/mod.rs"]
pub mod support;

mod config;
mod dependencies;
mod devices;
mod fixture;
mod rates;
mod retention;
mod schedules;
mod steps;
