//! The dashboard, metrics and logs of the real binary.
#![cfg(all(feature = "cli", feature = "http"))]

#[path = "../support/mod.rs"]
pub mod support;

mod actions;
mod monitoring;
mod outside;
mod pages;
mod sign_in;
mod site;
