//! Limits on active and latent load.

use crate::rig::*;
use futures_util::future::join_all;

fn limits(active: u64, queued: u64) -> Limits {
    Limits { max_active: Some(active), max_queued: Some(queued) }
}

async fn limited(rig: &Rig, active: u64, queued: u64) -> Engine {
    rig.builder(8).limits(limits(active, queued)).open().await.unwrap()
}

#[tokio::test]
async fn c_run_q_wait_and_the_next_is_refused_over_all_nodes() {
    let rig = Rig::new();
    let engines = join_all((0..3).map(|_| limited(&rig, 4, 96))).await;
    let answers = join_all((0..1_000).map(|n| engines[n % 3].submit(job("gated", n as u64)))).await;
    let (accepted, refused): (Vec<_>, Vec<_>) = answers.into_iter().partition(Result::is_ok);
    assert_eq!(accepted.len(), 100);
    assert!(refused.into_iter().all(|answer| answer.unwrap_err().kind() == ErrorKind::Overload));
    rig.until_started(4).await;
    assert_eq!(engines[0].places().await, (4, 96));
    assert!(!engines[0].load().await.unwrap().total.accepting);
    rig.let_through(1);
    rig.until_started(5).await;
    assert_eq!((engines[1].places().await, rig.started.all().len()), ((4, 95), 5), "a freed place is refilled at once");
}

#[tokio::test]
async fn exclusive_mode_takes_one_job_at_a_time() {
    let rig = Rig::new();
    let engine = limited(&rig, 1, 0).await;
    let id = engine.put(job("gated", 1)).await;
    assert_eq!(engine.refusal(job("echo", 2)).await.code(), ErrorCode::Full);
    rig.let_through(1);
    engine.end(id).await;
    engine.outcome(job("echo", 3)).await;
    assert_eq!(rig.started.all(), [1, 3], "a refused job never runs");
}

#[tokio::test]
async fn latent_load_is_the_queued_the_delayed_and_the_suspended() {
    let rig = Rig::new();
    let engine = limited(&rig, 1, 3).await;
    assert_eq!(engine.places().await, (0, 0));
    engine.put(job("gated", 1)).await;
    let queued = engine.put(job("echo", 2)).await;
    engine.put(job("echo", 3).delay(HOUR)).await;
    engine.pause(engine.put(job("echo", 4)).await).await.unwrap();
    engine.put(job("echo", 5).pending()).await;
    assert_eq!(engine.places().await, (1, 3));
    assert!(engine.job(queued).await.unwrap().waiting.unwrap().contains("max_active"));
}

#[tokio::test]
async fn task_limit_holds_back_only_its_own_jobs_and_never_the_items_of_an_active_one() {
    let rig = Rig::new();
    let engine = rig.builder(4).task(rig.gated("single").limits(limits(1, 1))).open().await.unwrap();
    engine.put(Submission::task("single").items([1, 2, 3])).await;
    engine.put(job("single", 4)).await;
    assert!(engine.refusal(job("single", 5)).await.to_string().contains("task single is full"));
    engine.outcome(job("echo", 6)).await;
    rig.until_started(4).await;
    assert!(!rig.started.all().contains(&4));
}

#[tokio::test]
async fn caller_may_wait_for_room_in_a_full_queue() {
    let rig = Rig::new();
    let engine = limited(&rig, 1, 0).await;
    engine.put(job("gated", 1)).await;
    let waiter = tokio::spawn({
        let engine = engine.clone();
        async move { engine.outcome(job("echo", 2).wait_for_room()).await.phase }
    });
    rig.until_started(1).await;
    rig.let_through(1);
    assert_eq!(waiter.await.unwrap(), Phase::Completed);
}

#[tokio::test]
async fn batch_is_accepted_whole_or_not_at_all_and_fails_no_other() {
    let rig = Rig::new();
    let engine = rig.builder(0).limits(limits(1, 4)).open().await.unwrap();
    let batch = |count| engine.submit_all((0..count).map(|n| job("echo", n)));
    let (before, too_many, after) = tokio::join!(batch(1), batch(9), batch(2));
    assert!(before.is_ok() && after.is_ok() && too_many.is_err());
    assert_eq!(engine.jobs(JobFilter::default()).await.unwrap().len(), 3);
}

#[tokio::test]
async fn run_on_a_full_queue_leaves_the_job_pending() {
    let rig = Rig::new();
    let engine = limited(&rig, 1, 0).await;
    engine.put(job("gated", 1)).await;
    let id = engine.put(job("echo", 2).pending()).await;
    assert_eq!((engine.run(id).await.unwrap_err().code(), engine.phase(id).await), (ErrorCode::Full, Phase::Pending));
}

#[tokio::test]
async fn dependent_that_finds_no_room_does_not_hold_up_the_one_that_fills_the_queue() {
    let rig = Rig::new();
    let engine = rig.builder(1).limits(Limits { max_active: Some(1), max_queued: Some(1) }).open().await.unwrap();
    let first = engine.put(job("gated", 1).pending()).await;
    engine.abort(first).await.unwrap();
    let older = engine.put(job("echo", 2).after(first)).await;
    let newer = engine.put(job("echo", 3).after(first)).await;
    let filler = engine.put(job("echo", 4).delay(HOUR)).await;
    engine.retry(first).await.unwrap();
    rig.until_started(1).await;
    engine.abort(filler).await.unwrap();
    engine.retry(newer).await.ok();
    rig.let_through(1);
    for dependent in [older, newer] {
        until(async || engine.phase(dependent).await == Phase::Completed).await;
    }
}

#[tokio::test]
async fn deleted_job_keeps_its_place_until_its_attempt_has_ended() {
    let rig = Rig::new();
    let (started, (release, released)) = (rig.started.clone(), std::sync::mpsc::channel::<()>());
    let released = std::sync::Mutex::new(released);
    let stubborn = Task::blocking("stubborn", move |n: u64, _| {
        started.push(n);
        Ok(released.lock().unwrap().recv().ok())
    });
    let engine = rig.builder(2).task(stubborn).limits(limits(1, 0)).open().await.unwrap();
    let id = engine.put(job("stubborn", 1)).await;
    rig.until_started(1).await;
    engine.remove(id).await.unwrap();
    assert_eq!(engine.refusal(job("echo", 2)).await.code(), ErrorCode::Full);
    drop(release);
    assert_eq!(engine.outcome(job("echo", 3).wait_for_room()).await.phase, Phase::Completed);
}

#[tokio::test]
async fn load_of_each_of_many_tasks_is_exact_in_every_process() {
    let rig = Rig::new();
    let names: Vec<_> = (0..40).map(|n| format!("task-{n}")).collect();
    let open = || names.iter().fold(rig.bare().slots(0), |builder, name| builder.task(rig.gated(name))).open();
    let engines = [open().await.unwrap(), open().await.unwrap()];
    // More commits than lie between two that store every task's counters.
    for n in 0..300 {
        engines[n % 2].put(job(&names[n / 100], 0)).await;
    }
    for engine in [&engines[0], &open().await.unwrap()] {
        let tasks = engine.load().await.unwrap().tasks;
        assert_eq!(
            names.iter().map(|name| tasks[name].latent).collect::<Vec<_>>(),
            [vec![100; 3], vec![0; 37]].concat()
        );
    }
}
