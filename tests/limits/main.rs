//! The limits of `docs/limits.md`, with the real binary under a cap on its memory: input at a limit works, and input
//! far past it is refused with a message that names it.
#![cfg(all(feature = "cli", feature = "http"))]

#[path = "../support/mod.rs"]
pub mod support;

mod crowds;
mod input;
mod programs;
mod requests;

use support::server::Server;
use support::{Finished, Sandbox};

const MIB: usize = 1 << 20;
/// In KiB. It counts the heap and threads' whole stacks, but not addresses that are only reserved.
const CAP: &str = "ulimit -d 524288";
/// An endless line.
const ENDLESS: &str = "tr '\\0' x </dev/zero";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", include_str!("towpath.toml"));
    sandbox
}

/// Runs a shell script under the cap.
#[track_caller]
fn capped(sandbox: &Sandbox, script: &str) -> Finished {
    sandbox.sh(&format!("{CAP} || exit 99; {script}"))
}

/// Starts a server under the cap, and under any further `ulimit`.
fn serve(sandbox: &Sandbox, limits: &str) -> Server {
    let token = sandbox.token("root --admin");
    // Each worker thread has a stack, so their number must not follow the machine's.
    let script = format!("set -e; {CAP}; {limits}\nTOKIO_WORKER_THREADS=2 exec towpath serve --listen 0 -j 1");
    Server::of(sandbox.start_sh(&script), token)
}

/// JSON of that many levels.
fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}
