//! Asks an `--on-error` command for its directive.

use super::capture::ending;
use super::environment::Variables;
use super::launch::Launch;
use super::{Bench, Program, Trouble, trouble};
use crate::model::template::Values;
use crate::model::{Command, Directive, Error, FailedAttempt, FailureKind, InputKind, Result, Span};
use crate::runner::supervisor::{Input, Stream, TICK};
use bstr::ByteSlice;
use bytes::Bytes;
use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn ask(bench: &Bench, script: &str, failed: &FailedAttempt, workdir: Option<&Path>) -> Result<Directive> {
    let complain = |what: &str| Error::failed(format!("the --on-error command {what}"));
    // As a value, the script keeps its braces.
    let command = Command {
        workdir: workdir.map(|folder| Bytes::copy_from_slice(folder.as_os_str().as_bytes())),
        ..Command::new(["/bin/sh", "-c", "script=$1; shift; eval \"$script\"", "sh"])
    };
    let launch =
        Launch::new(&Program { command: command.into(), declaration: None, echo: None }, Some(&InputKind::Text))?;
    let values = Values { item: script.as_bytes(), ..Values::default() };
    let mut variables = Variables::default();
    variables.set("TOWPATH_JOB", failed.job).set("TOWPATH_ITEM", failed.item).set("TOWPATH_ATTEMPT", failed.attempt);
    let mut child = loop {
        match launch.spawn(bench, &values, &variables, Input::Pipe) {
            // The built-in answer could give up on an item that the command would have kept.
            Err(Trouble::Machine(message)) => {
                bench.supervisor.warn(&format!("{message}; the --on-error command will be tried again"));
                bench.pause_after_shortage();
            }
            started => break started.map_err(|trouble| complain(&format!("did not start: {}", trouble.message())))?,
        }
    };
    child.send(|line| {
        let _ = serde_json::to_writer(&mut *line, failed);
        line.push(b'\n');
    });

    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let mut take = |stream, bytes: &[u8]| {
        let kept = if stream == Stream::Output { &mut output } else { &mut errors };
        *kept = ending(kept, bytes);
    };
    let deadline = bench.supervisor.clock() + PATIENCE;
    while !child.has_exited() {
        if !child.has_unsent() {
            child.close_input();
        }
        let is_late = bench.supervisor.clock() > deadline;
        if is_late || bench.seat.stop.is_set() {
            child.terminate(&mut take);
            return Err(complain(&if is_late {
                format!("gave no answer in {}", Span(PATIENCE))
            } else {
                "was stopped".into()
            }));
        }
        child.pump(TICK, None, &mut take);
    }
    let status = child.finish(&mut take).map_err(|error| complain(&format!("was lost: {error}")))?;
    let errors = errors.to_str_lossy();
    if !status.success() {
        return Err(complain(&trouble::failure(FailureKind::Error, "failed with ", status, &errors).message));
    }
    errors.lines().for_each(|line| tracing::warn!("--on-error: {}", line.replace(char::is_control, " ")));
    read_directive(output.trim_ascii()).map_err(|why| {
        let shown: String = output.trim_ascii().chars().take(80).collect();
        complain(&format!("printed {shown:?}, which is not a directive such as {{\"kill_item\":false}}: {why}"))
    })
}

/// A command that only takes note of failures need print nothing.
fn read_directive(output: &[u8]) -> Result<Directive, String> {
    match output {
        [] => Ok(Directive::default()),
        [b'{', ..] => serde_json::from_slice(output).map_err(|error| error.to_string()),
        _ => Err("it is not a JSON object".into()),
    }
}
