//! The `towpath` command line: it parses, calls the engine, and prints.
// It is public only so that the binary can call it.
#![doc(hidden)]

mod args;
mod backend;
mod commands;
mod events;
mod exit;
mod global;
pub(crate) mod input;
mod paths;
mod print;
mod run;
mod runtime;
mod signals;
mod tips;

use crate::model::{Error, Result};
use clap::Parser;
use commands::Subcommand;
use exit::Exit;
use global::Global;
use std::process::ExitCode;

const LONG_ABOUT: &str = "\
Runs jobs that must finish.

Every item's outcome is stored as it ends, so a run that is stopped or killed can be resumed:

    find . -name '*.gz' | towpath each -k -- sha256sum {}
    towpath resume last";

/// Runs jobs that must finish.
#[derive(Debug, Parser)]
#[command(name = "towpath", version, long_about = LONG_ABOUT, max_term_width = 110, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Subcommand,
    #[command(flatten)]
    global: Global,
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| tips::improve(error).exit());
    print::log::install(global.log_format, command.log_level(&global));
    let exit = execute(command, &global).unwrap_or_else(|error| print::complain(&error));
    exit.0.into()
}

fn execute(command: Subcommand, global: &Global) -> Result<Exit> {
    let runtime = runtime::start(command.serves_http())?;
    let exit = runtime.block_on(command.execute(global));
    // A thread may still be blocked on a pipe that nobody tends.
    runtime.shutdown_background();
    exit
}

/// Runs `work` where it may block, so that signals and the other halves of a run are still served.
async fn unblocked<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::failed(error.to_string()))?
}

#[cfg(test)]
mod tests {
    #[test]
    fn definitions_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
