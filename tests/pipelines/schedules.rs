//! Cron schedules on running engines. Their rules about missed runs and changes of the clocks are tested in the model.

use crate::fixture::{Switch, config, node, reaches, until};
use crate::support::{PATIENCE, Sandbox};
use std::time::{Duration, Instant};
use towpath::{Caller, Engine, ErrorCode, JobFilter, JobId, Phase, ScheduleInfo};

const EVERY_SECOND: &str = "[tasks.tick]\n[schedules.often]\ncron = '* * * * * *'\ntask = 'tick'\n";

async fn open(sandbox: &Sandbox, settings: &str, switch: &Switch) -> Engine {
    let config = config(sandbox, &format!("{EVERY_SECOND}{settings}"));
    node(sandbox).config(config).task(switch.gate("tick")).open().await.unwrap()
}

async fn skipped(engine: &Engine) -> ScheduleInfo {
    let started = Instant::now();
    loop {
        match engine.schedules().await.unwrap().remove(0) {
            schedule if schedule.skipped.is_some() => return schedule,
            schedule => assert!(started.elapsed() < PATIENCE, "{schedule:?}"),
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

#[tokio::test]
async fn each_occurrence_starts_one_job_on_three_nodes_and_through_a_restart() {
    let (sandbox, switch, settings) = (Sandbox::new(), Switch::default(), "overlap = true\nparams.days = 1");
    let mut nodes = Vec::new();
    for _ in 0..3 {
        nodes.push(open(&sandbox, settings, &switch).await);
    }
    until(&nodes[0], JobId(2), |job| job.is_some()).await;
    for node in nodes {
        node.shutdown(Duration::ZERO).await.unwrap();
    }
    let (engine, _other) = tokio::join!(open(&sandbox, settings, &switch), open(&sandbox, settings, &switch));
    until(&engine, JobId(5), |job| job.is_some()).await;

    let jobs = engine.jobs(JobFilter { session: Some("schedule:often".into()), ..JobFilter::default() }).await.unwrap();
    let seconds: Vec<_> = jobs.iter().map(|job| job.created.as_millis() / 1_000).collect();
    assert!(seconds.len() >= 5 && seconds.is_sorted_by(|newer, older| newer > older), "{seconds:?}");
    assert!(jobs.iter().all(|job| job.params["days"] == 1));
}

#[tokio::test]
async fn runs_do_not_overlap_by_default() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = open(&sandbox, "items = ['a', 'b']", &switch).await;
    let schedule = skipped(&engine).await;
    assert_eq!((schedule.last_job, schedule.skipped.unwrap()), (Some(JobId(1)), "job 1 was still unfinished".into()));

    switch.turn_on();
    let second = until(&engine, JobId(2), |job| job.is_some()).await.unwrap();
    let first = reaches(&engine, JobId(1), Phase::Completed).await;
    assert!(first.items.done == 2 && first.ended <= Some(second.created));
}

#[tokio::test]
async fn occurrence_that_meets_a_full_queue_is_skipped_and_says_why() {
    let sandbox = Sandbox::new();
    let engine = open(&sandbox, "overlap = true\n[limits]\nmax_active = 1\nmax_queued = 0", &Switch::default()).await;
    assert!(skipped(&engine).await.skipped.unwrap().contains("is full"));
}

#[tokio::test]
async fn next_runs_are_shown_in_the_schedules_zone_to_those_who_see_all() {
    let sandbox = Sandbox::new();
    let text = "[tasks.noop]\n[schedules.noon]\ncron = '0 12 * * *'\ntimezone = 'Asia/Kolkata'\ntask = 'noop'";
    let client = node(&sandbox).slots(0).config(config(&sandbox, text)).open().await.unwrap();
    let schedule = client.schedules().await.unwrap().remove(0);
    assert_eq!((schedule.timezone.as_str(), schedule.next.len()), ("Asia/Kolkata", 3));
    assert!(schedule.next.iter().all(|next| next.to_string().ends_with("T06:30:00.000Z")));
    let owner = client.acting_as(Caller::Owner("search".into()));
    assert_eq!(owner.schedules().await.unwrap_err().code(), ErrorCode::Forbidden);
}
