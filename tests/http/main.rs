//! The server, its JSON API and `--server`, through the real binary.
#![cfg(all(feature = "cli", feature = "http"))]

#[path = "../support/mod.rs"]
pub mod support;

mod anonymous;
mod browsers;
mod downloads;
mod durability;
mod listing;
mod openapi;
mod ownership;
mod remote;
mod service;
mod submitting;
mod tls;
mod tokens;
mod uploads;
mod waiting;
