//! Phases, times and reasons.

use crate::rig::*;

#[tokio::test]
async fn returning_completes_the_job_and_the_engine_sets_its_times() {
    let rig = Rig::new();
    let engine = rig.open(2).await;
    let id = engine.put(job("echo", 21)).await;
    assert_eq!(engine.value::<u64>(id).await.unwrap(), 21);
    let info = engine.job(id).await.unwrap();
    assert_eq!((info.phase, info.reason, info.attempts), (Phase::Completed, None, 1));
    assert!(info.created <= info.started.unwrap() && info.started <= info.ended);
}

#[tokio::test]
async fn items_give_their_values_in_order() {
    let rig = Rig::new();
    let engine = rig.open(4).await;
    // More than one turn takes, so the job is staged.
    let id = engine.put(Submission::task("echo").items(0..70_000)).await;
    assert!(engine.values::<u64>(id).await.unwrap().into_iter().eq(0..70_000));
    assert_eq!(rig.started.all().len(), 70_000);
}

#[tokio::test]
async fn job_of_no_items_completes() {
    let rig = Rig::new();
    assert_eq!(rig.open(1).await.outcome(Submission::task("echo").items(0..0)).await.phase, Phase::Completed);
}

#[tokio::test]
async fn body_runs_only_once_the_job_is_executing() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let (pending, aborted) = (engine.put(job("echo", 1).pending()).await, engine.put(job("echo", 2).pending()).await);
    engine.abort(aborted).await.unwrap();
    engine.outcome(job("echo", 3)).await;
    assert_eq!((rig.started.all(), engine.phase(pending).await), (vec![3], Phase::Pending));
    engine.run(pending).await.unwrap();
    engine.end(pending).await;
    assert_eq!(engine.run(aborted).await.unwrap_err().code(), ErrorCode::Conflict);
    assert_eq!(rig.started.all(), [3, 1]);
}

#[tokio::test]
async fn cancelled_handler_that_returns_normally_is_aborted() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let id = engine.put(job("gated", 1)).await;
    rig.until_started(1).await;
    engine.abort(id).await.unwrap();
    until(async || engine.places().await == (0, 0)).await;
    let info = engine.job(id).await.unwrap();
    assert_eq!((info.phase, info.items.done, info.reason_code.as_deref()), (Phase::Aborted, 0, Some("aborted")));
    assert_eq!(engine.value::<u64>(id).await.unwrap_err().code(), ErrorCode::JobAborted);
}

#[tokio::test]
async fn stopping_is_cooperative_and_the_place_is_held_until_the_handler_stops() {
    let rig = Rig::new();
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    let (receiver, started) = (std::sync::Mutex::new(receiver), rig.started.clone());
    let stubborn = Task::blocking("stubborn", move |n: u64, context| {
        started.push(n);
        receiver.lock().unwrap().recv()?;
        started.push(context.is_cancelled().into());
        Ok(())
    });
    let engine = rig.bare().task(stubborn).open().await.unwrap();
    let id = engine.put(job("stubborn", 7)).await;
    rig.until_started(1).await;
    engine.abort(id).await.unwrap();
    assert_eq!(engine.places().await, (1, 0));
    sender.send(()).unwrap();
    until(async || engine.places().await == (0, 0)).await;
    assert_eq!(rig.started.all(), [7, 1]);
}

#[tokio::test]
async fn error_has_a_short_summary_and_full_details() {
    let rig = Rig::new();
    let task = Task::blocking("broken", |(): (), _| {
        Err::<(), _>(AttemptError::fatal("bad file").with_detail("at line 3\nof a.csv"))
    });
    let engine = rig.bare().task(task.retries(5)).open().await.unwrap();
    let info = engine.outcome(Submission::task("broken")).await;
    assert_eq!((info.phase, info.attempts, info.failures[0].message.as_str()), (Phase::Error, 1, "bad file"));
    let failure = engine.item(info.id, 1).await.failures.remove(0).failure;
    assert_eq!((failure.detail.as_str(), failure.fatal), ("at line 3\nof a.csv", true));
    let error = engine.value::<()>(info.id).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Execution && error.to_string().contains("bad file"));
}

#[tokio::test]
async fn panic_fails_its_attempt_and_the_slot_goes_on() {
    let rig = Rig::new();
    let task = Task::handler("risky", |n: u64, _| async move { Ok(10u64.checked_div(n).expect("not zero")) });
    let engine = rig.bare().slots(1).task(task).open().await.unwrap();
    let info = engine.outcome(Submission::task("risky").items([0, 5])).await;
    assert_eq!((info.items.failed, info.items.done, info.failures[0].message.as_str()), (1, 1, "panicked: not zero"));
}

#[tokio::test]
async fn each_run_describes_itself() {
    let rig = Rig::new();
    let task = Task::blocking("who", |_: u64, it| Ok((it.task().map(String::from), it.job(), it.item(), it.attempt())));
    let engine = rig.bare().task(task).open().await.unwrap();
    let id = engine.put(Submission::task("who").items([5, 6])).await;
    let who = |item| (Some("who".to_owned()), id, item, 1);
    assert_eq!(engine.values::<(Option<String>, JobId, u64, u32)>(id).await.unwrap(), [who(1), who(2)]);
}

#[tokio::test]
async fn overrunning_the_execution_duration_aborts_the_job() {
    let rig = Rig::new();
    let policy = Policy { execution_duration: Some(Duration::from_millis(50).into()), ..Policy::default() };
    let info = rig.open(1).await.outcome(job("gated", 1).policy(policy)).await;
    assert_eq!((info.phase, info.reason_code.as_deref()), (Phase::Aborted, Some("timed_out")));
}

#[tokio::test]
async fn pause_stops_attempts_free_of_charge_and_resume_goes_on() {
    let rig = Rig::new();
    let engine = rig.open(2).await;
    let id = engine.put(Submission::task("gated").items(1..=3)).await;
    rig.until_started(2).await;
    engine.pause(id).await.unwrap();
    until(async || engine.places().await == (0, 1)).await;
    assert_eq!(engine.job(id).await.unwrap().items.waiting, 3);
    rig.let_through(3);
    engine.resume(id).await.unwrap();
    assert_eq!(engine.values::<u64>(id).await.unwrap(), [1, 2, 3]);
}

#[tokio::test]
async fn open_input_runs_meanwhile_and_a_cut_one_never_completes() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let id = engine.put(Submission::task("echo").items([1]).open_input()).await;
    rig.until_started(1).await;
    engine.set_input(id, InputState::Cut).await.unwrap();
    assert_eq!(engine.end(id).await.reason_code.as_deref(), Some("input_cut"));
    engine.set_input(id, InputState::Open).await.unwrap();
    engine.retry(id).await.unwrap();
    assert_eq!(engine.add_items(id, [2]).await.unwrap(), 2);
    engine.set_input(id, InputState::Whole).await.unwrap();
    assert_eq!(engine.values::<u64>(id).await.unwrap(), [1, 2]);
    assert_eq!(rig.started.all(), [1, 2]);
}

#[tokio::test]
async fn failures_come_in_four_kinds() {
    let rig = Rig::new();
    let limits = Limits { max_active: Some(1), max_queued: Some(0) };
    let engine =
        rig.builder(1).limits(limits).authorize(|_, action| action.session != Some("secret")).open().await.unwrap();
    let failed = engine.put(job("fail", 1)).await;
    assert_eq!(engine.value::<()>(failed).await.unwrap_err().kind(), ErrorKind::Execution);
    assert_eq!(engine.refusal(job("echo", 1).session("secret")).await.kind(), ErrorKind::Authorization);
    let mistyped = engine.refusal(job("ecko", 1)).await;
    assert!(mistyped.kind() == ErrorKind::Specification && mistyped.to_string().contains("did you mean \"echo\""));
    assert_eq!(engine.refusal(Submission::task("echo").params("not a number")).await.kind(), ErrorKind::Specification);
    engine.put(job("gated", 1)).await;
    assert_eq!(engine.refusal(job("echo", 1)).await.kind(), ErrorKind::Overload);
}

#[tokio::test]
async fn name_gives_the_same_job_until_it_is_restarted() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let first = engine.put(job("echo", 1).name("nightly")).await;
    assert_eq!(engine.put(job("echo", 2).name("nightly")).await, first);
    let second = engine.put(job("echo", 2).name("nightly").restart()).await;
    assert_eq!((engine.phase(first).await, engine.named("nightly").await.unwrap()), (Phase::Aborted, Some(second)));
}

#[tokio::test]
async fn job_aborted_as_a_draft_is_retried_on_the_terms_of_a_run() {
    let rig = Rig::new();
    let engine = rig.open(2).await;
    let first = engine.put(job("gated", 1)).await;
    let dependent = engine.put(job("echo", 2).after(first).pending()).await;
    let incomplete = engine.put(Submission::task("echo").pending()).await;
    for draft in [dependent, incomplete] {
        engine.abort(draft).await.unwrap();
    }
    assert_eq!(engine.retry(incomplete).await.unwrap_err().code(), ErrorCode::Invalid);
    engine.retry(dependent).await.unwrap();
    assert_eq!(engine.job(dependent).await.unwrap().waiting, Some(format!("it depends on job {first}")));
    rig.let_through(1);
    assert_eq!(engine.value::<u64>(dependent).await.unwrap(), 2);
}
