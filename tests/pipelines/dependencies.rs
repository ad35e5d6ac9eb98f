//! Jobs that wait for other jobs, or for a time.

use crate::fixture::{Switch, node, reaches, submit};
use crate::support::Sandbox;
use std::time::Duration;
use towpath::{Caller, Engine, ErrorCode, JobId, Phase, Submission};

async fn after(engine: &Engine, jobs: &[JobId]) -> JobId {
    submit(engine, jobs.iter().fold(Submission::task("noop"), |it, job| it.after(*job))).await
}

#[tokio::test]
async fn dependent_waits_for_all_that_it_names_and_says_so() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.gate("gate")).open().await.unwrap();
    let (quick, slow) = (after(&engine, &[]).await, submit(&engine, Submission::task("gate")).await);
    let dependent = after(&engine, &[quick, slow]).await;
    reaches(&engine, after(&engine, &[quick]).await, Phase::Completed).await;
    let waiting = engine.job(dependent).await.unwrap();
    assert_eq!((waiting.phase, waiting.waiting), (Phase::Queued, Some(format!("it depends on job {slow}"))));

    switch.turn_on();
    let started = reaches(&engine, dependent, Phase::Completed).await.started;
    assert!(started >= engine.job(slow).await.unwrap().ended);
}

#[tokio::test]
async fn failure_ends_the_jobs_behind_it_by_name_and_a_retry_revives_them() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.flaky("flaky")).open().await.unwrap();
    let first = submit(&engine, Submission::task("flaky").pending()).await;
    let (left, right) = (after(&engine, &[first]).await, after(&engine, &[first]).await);
    let joined = after(&engine, &[left, right]).await;
    engine.run(first).await.unwrap();
    assert!(reaches(&engine, left, Phase::Error).await.reason.unwrap().contains(&format!("job {first},")));
    assert_eq!(reaches(&engine, joined, Phase::Error).await.reason_code.unwrap(), "dependency_failed");
    let late = after(&engine, &[first]).await;
    assert_eq!(engine.job(late).await.unwrap().phase, Phase::Error);
    assert!(engine.retry(left).await.unwrap_err().to_string().contains(&format!("towpath retry {first}")));

    switch.turn_on();
    engine.retry(first).await.unwrap();
    for job in [left, right, joined, late] {
        assert_eq!(reaches(&engine, job, Phase::Completed).await.attempts, 1);
    }
}

#[tokio::test]
async fn job_behind_two_failures_is_revived_only_once_both_are_retried() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.flaky("flaky")).open().await.unwrap();
    let both = [submit(&engine, Submission::task("flaky")).await, submit(&engine, Submission::task("flaky")).await];
    let dependent = after(&engine, &both).await;
    for job in [both[0], both[1], dependent] {
        reaches(&engine, job, Phase::Error).await;
    }
    switch.turn_on();
    engine.retry(both[0]).await.unwrap();
    reaches(&engine, both[0], Phase::Completed).await;
    let blocked = engine.job(dependent).await.unwrap();
    assert!(blocked.reason.unwrap().contains(&format!("job {},", both[1])), "it names the job that is still at fault");
    engine.retry(both[1]).await.unwrap();
    reaches(&engine, dependent, Phase::Completed).await;
}

#[tokio::test]
async fn abort_ends_dependents_and_its_retry_spares_one_that_was_itself_aborted() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.gate("gate")).open().await.unwrap();
    let first = submit(&engine, Submission::task("gate")).await;
    let (kept, dropped) = (after(&engine, &[first]).await, after(&engine, &[first]).await);
    engine.abort(dropped).await.unwrap();
    engine.abort(first).await.unwrap();
    reaches(&engine, kept, Phase::Error).await;

    switch.turn_on();
    engine.retry(first).await.unwrap();
    reaches(&engine, kept, Phase::Completed).await;
    assert_eq!(engine.job(dropped).await.unwrap().phase, Phase::Aborted);
    engine.retry(dropped).await.unwrap();
    reaches(&engine, dropped, Phase::Completed).await;
}

#[tokio::test]
async fn paused_dependent_hears_of_its_dependency() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.gate("gate")).open().await.unwrap();
    let first = submit(&engine, Submission::task("gate")).await;
    let paused = after(&engine, &[first]).await;
    let pending = submit(&engine, Submission::task("noop").after(first).pending()).await;
    engine.pause(paused).await.unwrap();
    switch.turn_on();
    reaches(&engine, first, Phase::Completed).await;
    for job in [paused, pending] {
        engine.run(job).await.unwrap();
        reaches(&engine, job, Phase::Completed).await;
    }
}

#[tokio::test]
async fn long_chain_and_wide_fan_are_ended_and_revived_across_nodes() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.flaky("flaky")).open().await.unwrap();
    let _other = node(&sandbox).open().await.unwrap();
    let first = submit(&engine, Submission::task("flaky").pending()).await;
    let chain = (0..200).map(|link| Submission::task("noop").after(JobId(first.0 + link)));
    let chain = engine.submit_all(chain).await.unwrap();
    let fan = engine.submit_all((0..2_500).map(|_| Submission::task("noop").after(first))).await.unwrap();
    let ends = [chain.last().unwrap().id, fan.last().unwrap().id];
    engine.run(first).await.unwrap();
    for job in ends {
        reaches(&engine, job, Phase::Error).await;
    }
    switch.turn_on();
    engine.retry(first).await.unwrap();
    for job in chain.iter().chain(&fan).rev() {
        reaches(&engine, job.id, Phase::Completed).await;
    }
}

#[tokio::test]
async fn dependency_must_exist_and_be_the_callers_to_see() {
    let sandbox = Sandbox::new();
    let engine = node(&sandbox).open().await.unwrap();
    let others = submit(&engine, Submission::task("noop").owner("billing")).await;
    let owner = engine.acting_as(Caller::Owner("search".into()));
    for job in [others, JobId(99)] {
        assert_eq!(owner.submit(Submission::task("noop").after(job)).await.unwrap_err().code(), ErrorCode::NotFound);
    }
}

#[tokio::test]
async fn delayed_job_starts_no_sooner_than_asked_even_on_another_node() {
    let (sandbox, delay) = (Sandbox::new(), Duration::from_millis(700));
    let client = node(&sandbox).slots(0).open().await.unwrap();
    let delayed = submit(&client, Submission::task("noop").delay(delay)).await;
    let due = client.job(delayed).await.unwrap().created + delay;
    let timed = submit(&client, Submission::task("noop").at(due)).await;
    let distant = submit(&client, Submission::task("noop").at("2999-01-01".parse().unwrap())).await;
    client.shutdown(Duration::ZERO).await.unwrap();

    let engine = node(&sandbox).open().await.unwrap();
    for job in [delayed, timed] {
        assert!(reaches(&engine, job, Phase::Completed).await.started >= Some(due));
    }
    assert_eq!(engine.job(distant).await.unwrap().waiting.unwrap(), "it is delayed until 2999-01-01T00:00:00.000Z");
    assert_eq!(engine.load().await.unwrap().total.latent, 1);
}
