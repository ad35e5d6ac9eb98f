//! Words how a job ended, and what to do next.

use super::{Table, counted, number, running_time, shortened};
use crate::model::{InputKind, InputState, JobInfo, Phase};

const CAUSES_SHOWN: usize = 10;

/// `source` is the options that first gave it its input, if they are known.
pub(crate) fn closing(job: &JobInfo, source: Option<&str>) -> String {
    let (id, items) = (job.id, job.items);
    if job.phase == Phase::Completed {
        let time = running_time(job).map(|time| format!(" in {time}")).unwrap_or_default();
        return format!("job {id} completed: {}{time}\n", counted(items.total, "item"));
    }
    let state = match job.phase {
        Phase::Suspended => "is suspended".into(),
        Phase::Error | Phase::Aborted => "stopped".into(),
        phase => format!("is {phase}"),
    };
    // Whole, since the cause of a failed start is in the last line that the program printed.
    let reason = job.reason.as_ref().or(job.waiting.as_ref()).map(|reason| format!(": {reason}")).unwrap_or_default();
    let done = match job.input_kind {
        Some(_) => format!("{} of {} done. ", number(items.done), counted(items.total, "item")),
        None => String::new(),
    };
    format!("job {id} {state}{reason}\n{}{done}{}\n", failures(job), next_step(job, source))
}

fn next_step(job: &JobInfo, source: Option<&str>) -> String {
    let id = job.id;
    let verb = if job.phase == Phase::Suspended { "resume" } else { "retry" };
    match job.phase {
        Phase::Archived => "Its output is no longer kept.".into(),
        Phase::Pending | Phase::Held => format!("To see how it stands: towpath show {id}"),
        Phase::Queued | Phase::Executing => format!("To wait for it: towpath wait {id}"),
        _ if job.input != InputState::Whole => {
            let source = source.unwrap_or(match job.input_kind {
                Some(InputKind::Row(_)) => "--csv -",
                Some(InputKind::Json) => "--jsonl -",
                _ => "--items -",
            });
            let pipe = if source.ends_with(" -") { "PRODUCER | " } else { "" };
            format!(
                "Its input was cut off. To go on, supply all of it again; what is done is not repeated:\n  \
                 {pipe}towpath {verb} {id} {source}"
            )
        }
        _ => format!("To go on: towpath {verb} {id}"),
    }
}

/// The job's failed items, a line for each cause.
pub(crate) fn failures(job: &JobInfo) -> String {
    let width = job.failures.iter().map(|group| number(group.count).len()).max().unwrap_or(0) + 2;
    let mut table = Table::default();
    for group in job.failures.iter().take(CAUSES_SHOWN) {
        let cause = format!("{:>width$} × {}", number(group.count), shortened(&group.message, 160));
        let first = match job.input_kind {
            Some(_) => format!("  first: item {}, {}", group.first_item, shortened(&group.first_input, 80)),
            None => String::new(),
        };
        table.row(&[cause, first]);
    }
    let shown: u64 = job.failures.iter().take(CAUSES_SHOWN).map(|group| group.count).sum();
    match job.items.failed.saturating_sub(shown) {
        0 => table.take(),
        rest => format!("{}  and {} more: towpath items {} --state failed\n", table.take(), number(rest), job.id),
    }
}
