//! What the machine can do to the real binary. Each fault gets a clear message or a recovery, and loses nothing.
#![cfg(all(feature = "cli", target_os = "linux"))]

#[path = "../support/mod.rs"]
pub mod support;

mod crowd;
mod damage;
mod daylight;
mod deaths;
mod disk;
mod shortage;
mod sleep;

use support::{Process, Sandbox, wait_until};

/// A line of shell that notes its item in `ran`, and for the item `hold` waits until `go` exists.
const NOTED: &str = "echo {} >> ran; until [ {} != hold -o -e go ]; do sleep 0.05; done; echo {}";

#[track_caller]
fn hear(process: &Process, words: &str) {
    wait_until(&format!("it says {words:?}"), || process.stderr().contains(words));
}

#[track_caller]
fn await_start(sandbox: &Sandbox, item: &str) {
    wait_until(&format!("{item} has started"), || sandbox.read("ran").lines().any(|ran| ran == item));
}

/// Starts `towpath work`, and waits until it has joined.
fn node(sandbox: &Sandbox, options: &str) -> Process {
    let node = sandbox.start(&format!("work {options}"));
    hear(&node, "working on");
    node
}
