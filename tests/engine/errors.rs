//! What follows a failed attempt.

use crate::rig::*;
use std::convert::Infallible;

fn failing(count: u64) -> Submission {
    Submission::task("fail").items(1..=count)
}

async fn ruled_by(rig: &Rig, rule: impl Fn(&FailedAttempt) -> Directive + Clone + Send + Sync + 'static) -> Engine {
    rig.builder(1).error_handler(move |_| Ok::<_, Infallible>(rule.clone())).open().await.unwrap()
}

#[tokio::test]
async fn job_survives_fifteen_errors_and_dies_on_the_sixteenth() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    assert_eq!(engine.outcome(failing(15)).await.reason_code.as_deref(), Some("items_failed"));
    let info = engine.outcome(failing(100)).await;
    assert_eq!((info.reason_code.as_deref(), info.items.failed), (Some("too_many_errors"), 16));
    assert_eq!(rig.started.all().len(), 15 + 16, "a slot takes nothing until its failure is ruled on");
    assert_eq!((info.failures.len(), info.failures[0].count), (1, 16));
}

#[tokio::test]
async fn error_limit_can_be_zero_a_share_or_none() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    for (limit, failed) in [("0", 1), ("10%", 5), ("none", 40)] {
        let policy = Policy { max_errors: Some(limit.parse().unwrap()), ..Policy::default() };
        assert_eq!(engine.outcome(failing(40).policy(policy)).await.items.failed, failed, "{limit}");
    }
}

#[tokio::test]
async fn n_timeout_retries_give_one_more_attempt_than_that_and_one_error() {
    let rig = Rig::new();
    let policy = Policy { timeout: Some(Duration::from_millis(20).into()), timeout_retries: Some(2), ..no_backoff() };
    let engine = rig.open(2).await;
    let info = engine.outcome(Submission::task("gated").items([1, 1]).policy(policy)).await;
    assert_eq!((info.attempts, info.items.failed), (6, 2), "the allowance is per item, even for equal inputs");
    assert_eq!(engine.item(info.id, 2).await.failures[2].failure.kind, FailureKind::Timeout);
}

#[tokio::test]
async fn handler_that_ignores_its_timeout_is_dropped() {
    let rig = Rig::new();
    let task = Task::handler("deaf", |(): (), _| std::future::pending::<Result<(), AttemptError>>());
    let engine = rig.bare().task(task.timeout(Duration::from_millis(10))).open().await.unwrap();
    assert_eq!(engine.outcome(Submission::task("deaf")).await.failures[0].message, "timed out after 10ms");
}

#[tokio::test]
async fn job_stays_executing_through_a_back_off_that_frees_its_slot() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let id = engine
        .put(job("fail", 1).policy(Policy { retries: Some(1), backoff: Some(HOUR.into()), ..Policy::default() }))
        .await;
    engine.outcome(job("echo", 2)).await;
    let (info, item) = (engine.job(id).await.unwrap(), engine.item(id, 1).await);
    assert_eq!((info.phase, item.state), (Phase::Executing, ItemState::Waiting));
    assert!(item.retry_at.unwrap().since(info.created) >= HOUR && info.waiting.unwrap().contains("tried again"));
}

#[tokio::test]
async fn retries_run_after_their_back_off() {
    let rig = Rig::new();
    let engine = rig.open(2).await;
    let policy = Policy { retries: Some(2), backoff: Some(Duration::from_millis(20).into()), ..Policy::default() };
    for submission in [job("fail", 1), failing(1)] {
        let failures = engine.item(engine.outcome(submission.policy(policy.clone())).await.id, 1).await.failures;
        assert_eq!(failures.iter().map(|failed| failed.attempt).collect::<Vec<_>>(), [1, 2, 3]);
        assert!(failures[2].ended.since(failures[0].ended) >= Duration::from_millis(60));
    }
}

#[tokio::test]
async fn each_job_has_one_handler_set_up_from_its_data_and_told_of_the_item_and_error() {
    let (rig, asked) = (Rig::new(), Log::default());
    let log = asked.clone();
    let make = move |data: &str| {
        let (log, mut left) = (log.clone(), data.parse::<u32>()?);
        Ok::<_, std::num::ParseIntError>(move |failed: &FailedAttempt| {
            log.push((failed.input.to_string(), failed.failure.message.clone(), failed.errors));
            left -= 1;
            Directive { kill_job: Some(left == 0), ..Directive::default() }
        })
    };
    let engine = rig.builder(1).error_handler(make).open().await.unwrap();
    let with_data = |data: &str| failing(9).policy(Policy { error_data: Some(data.into()), ..Policy::default() });
    let info = engine.outcome(with_data("2")).await;
    assert_eq!((info.reason_code.as_deref(), info.items.failed), (Some("killed_by_handler"), 2));
    assert_eq!(asked.all(), [("1".into(), "no luck with 1".into(), 0), ("2".into(), "no luck with 2".into(), 1)]);
    assert_eq!(engine.outcome(with_data("3")).await.items.failed, 3);
    assert_eq!(engine.refusal(with_data("many")).await.kind(), ErrorKind::Specification);
}

#[tokio::test]
async fn handler_can_retry_any_error_and_keep_the_job_past_the_limit() {
    let rig = Rig::new();
    let rule = |failed: &FailedAttempt| Directive {
        kill_item: Some(failed.attempt == 3),
        kill_job: Some(false),
        kill_process: None,
    };
    let info = ruled_by(&rig, rule).await.outcome(failing(20).policy(no_backoff())).await;
    assert_eq!((info.attempts, info.items.failed), (60, 20));
    assert_eq!(rig.started.all()[..4], [1, 1, 1, 2], "an item that is tried again goes before fresh ones");
}

#[tokio::test]
async fn task_handler_replaces_the_engine_handler_which_replaces_the_built_in_one() {
    let rig = Rig::new();
    let stop_at = |item| {
        move |_: &str| {
            Ok::<_, Infallible>(move |it: &FailedAttempt| Directive {
                kill_job: Some(it.item == item),
                ..Directive::default()
            })
        }
    };
    let own = Task::blocking("own", |_: u64, _| Err::<(), _>("no".into())).error_handler(stop_at(2));
    let engine = rig.builder(1).task(own).error_handler(stop_at(3)).open().await.unwrap();
    assert_eq!(engine.outcome(Submission::task("own").items(1..9)).await.items.failed, 2);
    assert_eq!(engine.outcome(failing(9)).await.items.failed, 3);
}

#[tokio::test]
async fn built_in_answer_applies_when_the_handler_panics() {
    let rig = Rig::new();
    assert_eq!(ruled_by(&rig, |_| panic!("a faulty handler")).await.outcome(failing(30)).await.items.failed, 16);
}

#[tokio::test]
async fn retry_reruns_only_what_failed_or_never_ran_with_a_fresh_budget() {
    let (rig, runs) = (Rig::new(), Log::default());
    let log = runs.clone();
    let task = Task::blocking("flaky", move |n: u64, context| {
        log.push(n);
        if n.is_multiple_of(2) && n < 9 && context.attempt() <= 3 { Err("not yet".into()) } else { Ok(n) }
    });
    let engine = rig.bare().slots(1).task(task.policy(no_backoff()).retries(1)).open().await.unwrap();
    let policy = Policy { max_errors: Some(MaxErrors::Count(3)), ..Policy::default() };
    let info = engine.outcome(Submission::task("flaky").items(1..=10).policy(policy)).await;
    assert_eq!((info.reason_code.as_deref(), info.items.failed), (Some("too_many_errors"), 4));
    let never_ran = (9..=10).filter(|n| !runs.all().contains(n));
    let (expected, earlier): (Vec<_>, _) =
        ([2, 2, 4, 4, 6, 6, 8, 8].into_iter().chain(never_ran).collect(), runs.all().len());
    engine.retry(info.id).await.unwrap();
    assert!(engine.values::<u64>(info.id).await.unwrap().into_iter().eq(1..=10));
    let mut again = runs.all().split_off(earlier);
    again.sort_unstable();
    assert_eq!(again, expected);
    assert_eq!(engine.retry(info.id).await.unwrap_err().code(), ErrorCode::Conflict);
}
