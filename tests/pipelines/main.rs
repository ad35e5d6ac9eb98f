//! Declared tasks, dependencies, pipelines, schedules, rate limits, devices and retention.

#[path = "../support/mod.rs"]
pub mod support;

mod config;
