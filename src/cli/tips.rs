//! Says what to type instead, for the mistakes where the parser's own tip would mislead.

use super::Cli;
use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, Error};

/// What other tools call a command, and what it is called here.
const SYNONYMS: [(&[&str], &str); 5] = [
    (&["ls", "list", "ps", "queue"], "jobs"),
    (&["status", "info"], "show"),
    (&["log", "logs", "cat"], "output"),
    (&["cancel", "kill", "stop"], "abort"),
    (&["delete", "remove"], "rm"),
];

pub(super) fn improve(mut error: Error) -> Error {
    if let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand)
        && subcommand().is_none()
        && let Some((_, ours)) = SYNONYMS.iter().find(|(theirs, _)| theirs.contains(&typed.as_str()))
    {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::String(ours.to_string()));
    }
    if let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidArg)
        && error.kind() == clap::error::ErrorKind::UnknownArgument
        && let Some(tip) = subcommand().and_then(|command| for_option(&command, typed))
    {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn subcommand() -> Option<String> {
    Cli::command().ignore_errors(true).try_get_matches().ok()?.subcommand_name().map(String::from)
}

fn for_option(command: &str, option: &str) -> Option<&'static str> {
    let has_dashes = std::env::args_os().any(|word| word == "--");
    Some(match (command, option) {
        ("each" | "run", _) if !has_dashes => "the command goes last, after two dashes, as in: -- gzip -t {}",
        ("each", "-P" | "--jobs" | "--max-procs" | "--processes") => "-j, or --slots, says how many items run at once",
        ("each", "-I" | "-n" | "-L") => "each command gets one item, which takes the place of {}",
        ("each" | "run", _) => "if it is meant for the command, put it after the two dashes",
        ("submit", _) => "a task's parameters are written NAME=VALUE",
        _ => return None,
    })
}
