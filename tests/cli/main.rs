//! Drives the real binary, with real signals, each test in a folder and store of its own.
#![cfg(feature = "cli")]

#[path = "../support/mod.rs"]
pub mod support;

mod admission;
mod carrying_on;
mod each;
mod failures;
mod input;
mod looking;
mod named;
mod scheduling;
mod tables;
mod tasks;
mod terminal;

use std::ops::RangeInclusive;

/// The numbers, one on each line.
fn lines(numbers: RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

/// The same lines in numerical order.
fn sorted(text: &str) -> String {
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    lines.sort_by_key(|line| (line.len(), *line));
    lines.concat()
}

/// A script for `--shell` that notes its item in `ran`, and prints it once the file `go` exists or if it is below 3.
const GATED: &str = "'echo {} >> ran; until [ {} -lt 3 ] || [ -e go ]; do sleep 0.02; done; echo {}'";
