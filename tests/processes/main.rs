//! Commands and warm processes, through the real binary.
#![cfg(feature = "cli")]

#[path = "../support/mod.rs"]
pub mod support;

mod checkpoints;
mod lifetime;
mod on_error;
mod output;
mod templates;
mod warm;

use serde_json::Value;
use std::{fs, os::unix::fs::PermissionsExt};
use support::{Sandbox, is_stopped, wait_for};

/// A sandbox that holds a shell script as `./task`.
fn with_task(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    write_program(&sandbox, "task", &format!("#!/bin/sh\n{script}\n"));
    sandbox
}

fn write_program(sandbox: &Sandbox, name: &str, text: &str) {
    // Written by another process, since a fork by a test thread would keep the file open and so not executable.
    sandbox.write(format!("{name}.text"), text);
    sandbox.sh(&format!("cp {name}.text {name}")).ok();
    fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Waits until the file `pids` lists that many processes.
fn pids(sandbox: &Sandbox, count: usize) -> Vec<u32> {
    wait_for("the processes have started", || {
        let pids: Vec<_> = sandbox.read("pids").lines().map(|line| line.parse().unwrap()).collect();
        (pids.len() >= count).then_some(pids)
    })
}

fn items(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.run("output --json 1").json_lines()
}
