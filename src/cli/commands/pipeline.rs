//! `submit --file`: a pipeline.

use crate::cli::backend::Backend;
use crate::cli::run::{Follower, Style, Transcript, Until, tell_unless_completed};
use crate::cli::{Exit, Global, print};
use crate::model::{Phase, Pipeline, Result, SubmittedPipeline};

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
        return print::either(global.json, &submitted, ids);
    };
    let mut exit = Exit::SUCCESS;
    for step in &submitted.steps {
        let is_last = !submitted.steps.iter().any(|other| other.after.contains(&step.id));
        let mut follower = Follower::new(backend, is_last.then(|| Transcript::new(backend, style)).transpose()?, true);
        let job = follower.follow(step.id, Until::Ended, global.progress()).await?;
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
