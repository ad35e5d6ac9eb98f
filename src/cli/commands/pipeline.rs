//! `submit --file`, and `schedules`.

use super::control::tell_unless_completed;
use crate::cli::backend::Backend;
use crate::cli::print::{self, Table, progress::Progress};
use crate::cli::run::{Follower, Style, Transcript, Until};
use crate::cli::{Exit, Global};
use crate::model::{Phase, Pipeline, Result, ScheduleInfo, SubmittedPipeline};

/// The options of `submit` that mean nothing for a pipeline.
pub(super) const NOT_WITH_A_FILE: [&str; 6] = ["task", "source", "null", "name", "key", "wait_for_room"];

/// With a style, it waits, and prints the output of the steps that no other needs.
pub(super) async fn submit(
    backend: &Backend,
    global: &Global,
    pipeline: &Pipeline,
    wait: Option<Style>,
) -> Result<Exit> {
    let submitted = backend.submit_pipeline(pipeline).await?;
    global.note(&introduction(&submitted));
    let Some(style) = wait else {
        let ids = |it: &SubmittedPipeline| it.steps.iter().map(|step| format!("{}\n", step.id)).collect();
        return print::either(global.json, &submitted, ids).map(|_| Exit::SUCCESS);
    };
    let mut exit = Exit::SUCCESS;
    for step in &submitted.steps {
        let is_last = !submitted.steps.iter().any(|other| other.after.contains(&step.id));
        let mut follower = Follower::new(backend, is_last.then(|| Transcript::new(backend, style)).transpose()?, true);
        let job = follower.follow(step.id, Until::Ended, Progress::on_terminal().filter(|_| !global.quiet)).await?;
        if follower.is_unread() {
            break;
        }
        // The step at fault has been told of, and its retry revives this one.
        let is_explained = exit != Exit::SUCCESS && job.reason_code.as_deref() == Some("dependency_failed");
        if job.phase != Phase::Completed && !is_explained {
            print::say(&format!("step {} did not complete", step.name));
            let ended = tell_unless_completed(backend, &job).await?;
            exit = if exit == Exit::SUCCESS { ended } else { exit };
        }
    }
    Ok(exit)
}

fn introduction(submitted: &SubmittedPipeline) -> String {
    let steps: Vec<_> = submitted.steps.iter().map(|step| format!("{} is job {}", step.name, step.id)).collect();
    format!(
        "{}\nTo watch them: towpath jobs --session {}",
        print::shortened(&steps.join(", "), 400),
        print::quoted(&submitted.session)
    )
}

pub(super) async fn schedules(global: &Global) -> Result<Exit> {
    let schedules = global.with_tasks(global.config()?, Backend::schedules).await?;
    if schedules.is_empty() && !global.json {
        global.note("there are no schedules; declare one under [schedules.NAME] in towpath.toml");
        return Ok(Exit::SUCCESS);
    }
    print::either(global.json, &schedules, |schedules| table(schedules)).map(|_| Exit::SUCCESS)
}

fn table(schedules: &[ScheduleInfo]) -> String {
    let mut table = Table::new(&["SCHEDULE", "TASK", "CRON", "ZONE", "NEXT (LOCAL TIME)", "THEN", "LAST JOB"]);
    for schedule in schedules {
        let next = |place: usize| schedule.next.get(place).map_or("-".into(), |time| print::local(*time));
        let last = schedule.last_job.map_or("-".into(), |job| job.to_string());
        let skipped = schedule.skipped.iter().map(|why| format!(" (the latest run was skipped: {why})"));
        let ScheduleInfo { name, task, cron, timezone, .. } = schedule;
        table.row(&[name, task, cron, timezone, &next(0), &next(1), &(last + &skipped.collect::<String>())]);
    }
    table.take()
}
