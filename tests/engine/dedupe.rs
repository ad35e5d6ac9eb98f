//! Keys and cooldowns.

use crate::rig::*;
use futures_util::future::join_all;

fn keyed(task: &str, n: u64) -> Submission {
    job(task, n).key("k")
}

async fn answer(engine: &Engine, submission: Submission) -> (JobId, bool) {
    let submitted = engine.submit(submission).await.unwrap();
    (submitted.id, submitted.duplicate)
}

#[tokio::test]
async fn unknown_key_is_queued_and_keys_are_scoped_to_task_and_owner() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    for submission in
        [keyed("echo", 1), keyed("gated", 1), keyed("echo", 1).owner("survey"), job("echo", 1).key("other")]
    {
        assert!(!answer(&engine, submission).await.1);
    }
}

#[tokio::test]
async fn first_parameters_win_while_the_job_is_unfinished() {
    let rig = Rig::new();
    let client = rig.open(0).await;
    let id = client.put(keyed("gated", 1)).await;
    assert_eq!(answer(&client, keyed("gated", 2)).await, (id, true));
    let engine = rig.open(1).await;
    rig.until_started(1).await;
    assert_eq!(answer(&engine, keyed("gated", 3)).await, (id, true));
    rig.let_through(1);
    assert_eq!(engine.value::<u64>(id).await.unwrap(), 1);
    assert!(!answer(&engine, keyed("gated", 4)).await.1, "with no cooldown the key is free at once");
}

#[tokio::test]
async fn cooldown_outlives_the_process_and_the_job() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let id = engine.outcome(keyed("echo", 1).cooldown(HOUR)).await.id;
    engine.remove(id).await.unwrap();
    engine.shutdown(NOW).await.unwrap();
    let answer = rig.open(1).await.submit(keyed("echo", 2)).await.unwrap();
    assert_eq!((answer.id, answer.duplicate), (id, true));
}

#[tokio::test]
async fn cooldown_runs_from_the_end_and_duplicates_do_not_extend_it() {
    let rig = Rig::new();
    let (engine, cooldown) = (rig.open(1).await, Duration::from_millis(150));
    let first = engine.outcome(keyed("echo", 1).cooldown(cooldown)).await;
    until(async || !answer(&engine, keyed("echo", 2).cooldown(HOUR)).await.1).await;
    let second = engine.jobs(JobFilter::default()).await.unwrap().remove(0);
    assert!(second.created.since(first.ended.unwrap()) >= cooldown);
}

#[tokio::test]
async fn failure_frees_the_key_and_retry_is_refused_while_another_holds_it() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let failed = engine.outcome(keyed("fail", 1).cooldown(HOUR)).await.id;
    let (holder, duplicate) = answer(&engine, keyed("fail", 2).delay(HOUR)).await;
    assert!(!duplicate && engine.retry(failed).await.unwrap_err().to_string().contains(&format!("job {holder} holds")));
    engine.abort(holder).await.unwrap();
    engine.retry(failed).await.unwrap();
}

#[tokio::test]
async fn replace_updates_a_job_that_has_not_started_and_takes_no_place() {
    let rig = Rig::new();
    let client = rig.builder(0).limits(Limits { max_active: Some(1), max_queued: Some(0) }).open().await.unwrap();
    let replace = |n| keyed("gated", n).on_duplicate(OnDuplicate::Replace);
    let id = client.put(replace(1)).await;
    for n in 2..=5 {
        assert_eq!(answer(&client, replace(n)).await, (id, true));
    }
    let engine = rig.open(1).await;
    rig.until_started(1).await;
    assert_eq!(answer(&client, replace(6)).await, (id, true));
    rig.let_through(1);
    assert_eq!((engine.value::<u64>(id).await.unwrap(), engine.job(id).await.unwrap().params), (5, 5.into()));
}

#[tokio::test]
async fn hundred_reruns_during_a_run_give_one_follow_up_with_the_last_input_after_the_cooldown() {
    let rig = Rig::new();
    let (engine, cooldown) = (rig.open(2).await, Duration::from_millis(100));
    let rerun = |n| keyed("gated", n).cooldown(cooldown).on_duplicate(OnDuplicate::Rerun);
    let first = engine.put(rerun(0)).await;
    rig.until_started(1).await;
    let follow_up = engine.put(rerun(1)).await;
    for n in 2..=100 {
        assert_eq!(answer(&engine, rerun(n)).await, (follow_up, true));
    }
    rig.let_through(3);
    let (first, second) = (engine.end(first).await, engine.end(follow_up).await);
    assert!(second.started.unwrap().since(first.ended.unwrap()) >= cooldown);
    let third = engine.outcome(rerun(101)).await;
    assert!(third.started.unwrap().since(second.ended.unwrap()) >= cooldown);
    assert_eq!(rig.started.all(), [0, 100, 101]);
}

#[tokio::test]
async fn follow_up_runs_when_the_job_ahead_of_it_is_deleted() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let first = engine.put(keyed("echo", 1).delay(HOUR)).await;
    let follow_up = engine.put(keyed("echo", 2).on_duplicate(OnDuplicate::Rerun)).await;
    engine.remove(first).await.unwrap();
    assert_eq!(engine.value::<u64>(follow_up).await.unwrap(), 2);
}

#[tokio::test]
async fn overlapping_batches_in_opposite_orders_give_one_job_for_each_key() {
    let rig = Rig::new();
    let engines = join_all((0..4).map(|_| rig.open(0))).await;
    let batches = (0..32).map(async |client| {
        let keys: Vec<u64> = if client % 2 == 0 { (0..50).collect() } else { (0..50).rev().collect() };
        let answers = engines[client % 4].submit_all(keys.iter().map(|n| job("echo", *n).key(n.to_string()))).await;
        keys.into_iter().zip(answers.unwrap()).map(|(key, answer)| (key, answer.id)).collect::<Vec<_>>()
    });
    let pairs: std::collections::BTreeSet<_> = join_all(batches).await.into_iter().flatten().collect();
    assert_eq!((pairs.len(), engines[0].places().await), (50, (0, 50)));
}

#[tokio::test]
async fn idempotency_key_gives_the_same_job_even_after_it_failed() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let id = engine.outcome(job("fail", 1).idempotency_key("order-7")).await.id;
    assert_eq!(answer(&engine, job("fail", 1).idempotency_key("order-7")).await, (id, true));
}

#[tokio::test]
async fn job_that_waits_for_a_draft_ends_when_that_proves_a_duplicate() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let holder = engine.put(job("gated", 1).key("k")).await;
    let draft = engine.put(job("gated", 2).key("k").pending()).await;
    let dependent = engine.put(job("echo", 3).after(draft)).await;
    assert_eq!(engine.run(draft).await.unwrap().id, holder);
    assert_eq!(engine.wait(dependent).await.unwrap().reason_code.as_deref(), Some("dependency_failed"));
}

#[tokio::test]
async fn idempotency_key_keeps_an_answer_that_was_found_by_name() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let first = engine.put(job("echo", 1).name("nightly")).await;
    let repeated = || job("echo", 1).name("nightly").idempotency_key("request");
    assert_eq!(engine.put(repeated()).await, first);
    engine.put(job("echo", 1).name("nightly").restart()).await;
    assert_eq!(engine.put(repeated()).await, first);
}

#[tokio::test]
async fn draft_cannot_follow_a_job_that_waits_for_it() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let draft = engine.put(job("echo", 1).key("k").on_duplicate(OnDuplicate::Rerun).pending()).await;
    let holder = engine.put(job("echo", 2).key("k").after(draft)).await;
    assert_eq!(engine.run(draft).await.unwrap_err().code(), ErrorCode::Conflict);
    engine.abort(holder).await.unwrap();
    engine.run(draft).await.unwrap();
    assert_eq!(engine.value::<u64>(draft).await.unwrap(), 1);
}

#[tokio::test]
async fn large_submission_that_is_repeated_replaces_the_draft_that_its_first_try_left() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let large = |count| Submission::task("echo").items(0..count).idempotency_key("import");
    let draft = engine.put(large(10).pending().open_input()).await;
    let (id, duplicate) = answer(&engine, large(70_000)).await;
    let info = engine.job(id).await.unwrap();
    assert_eq!((duplicate, info.phase, info.items.total), (false, Phase::Queued, 70_000));
    assert_eq!(engine.job(draft).await.unwrap_err().code(), ErrorCode::NotFound);
    assert_eq!(answer(&engine, large(70_000)).await, (id, true));
}

#[tokio::test]
async fn duplicates_of_a_submission_that_is_rolled_back_get_a_job_that_exists() {
    let rig = Rig::new();
    let engine = rig.builder(0).limits(Limits { max_active: Some(1), max_queued: Some(0) }).open().await.unwrap();
    for round in 0..20 {
        let keyed = |n| job("echo", n).key(round.to_string());
        // It wins the key, and then finds no room for its second job.
        let winner = engine.submit_all([keyed(0), job("echo", 0)]);
        let (winner, others) = tokio::join!(winner, join_all((1..=8).map(|n| engine.put(keyed(n)))));
        assert_eq!(winner.unwrap_err().code(), ErrorCode::Full);
        let jobs = engine.jobs(JobFilter::default()).await.unwrap();
        assert_eq!((jobs.len(), others), (round + 1, vec![jobs[0].id; 8]));
        engine.abort(jobs[0].id).await.unwrap();
    }
}
