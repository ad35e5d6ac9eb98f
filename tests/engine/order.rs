//! Priorities and even sharing.

use crate::rig::*;

/// The order in which one slot starts these jobs, which are all there before it.
async fn order_of(jobs: impl IntoIterator<Item = Submission>, count: usize) -> Vec<u64> {
    let rig = Rig::new();
    rig.open(0).await.submit_all(jobs).await.unwrap();
    rig.let_through(count);
    let _engine = rig.open(1).await;
    rig.until_started(count).await;
    rig.started.all()[..count].to_vec()
}

#[tokio::test]
async fn higher_priority_goes_first_and_then_the_oldest() {
    let jobs = [(1, 0), (2, -1), (3, 5), (4, 0), (5, 5)].map(|(n, priority)| job("gated", n).priority(priority));
    assert_eq!(order_of(jobs, 5).await, [3, 5, 1, 4, 2]);
}

#[tokio::test]
async fn oldest_goes_first_across_tasks() {
    assert_eq!(order_of([job("gated", 1), job("echo", 2), job("gated", 3), job("echo", 4)], 4).await, [1, 2, 3, 4]);
}

#[tokio::test]
async fn one_item_job_behind_a_large_one_takes_the_next_free_slot() {
    assert_eq!(order_of([Submission::task("gated").items(100..10_000), job("gated", 1)], 3).await, [100, 1, 101]);
}

#[tokio::test]
async fn started_job_takes_turns_with_a_long_queue_of_small_ones() {
    let rig = Rig::new();
    let jobs = [Submission::task("gated").items(100..103)].into_iter().chain((1..1_000).map(|n| job("gated", n)));
    rig.open(0).await.submit_all(jobs).await.unwrap();
    let _engine = rig.open(1).await;
    for count in 1..5 {
        rig.until_started(count).await;
        // Items that prove short are claimed ahead, in portions.
        tokio::time::sleep(Duration::from_millis(30)).await;
        rig.let_through(1);
    }
    rig.until_started(5).await;
    assert_eq!(rig.started.all(), [100, 1, 101, 2, 102]);
}

#[tokio::test]
async fn owner_with_ten_jobs_and_owner_with_one_get_half_each() {
    let rig = Rig::new();
    let many = (0..10).map(|_| Submission::task("gated").items([1; 9]).owner("many"));
    rig.open(0).await.submit_all(many.chain([Submission::task("gated").items([2; 9]).owner("one")])).await.unwrap();
    let _nodes = (rig.open(3).await, rig.open(5).await);
    rig.until_started(8).await;
    assert_eq!(rig.started.all().iter().filter(|owner| **owner == 2).count(), 4);
}

#[tokio::test]
async fn owners_take_turns_at_one_slot() {
    let jobs = [(1, "a"), (2, "a"), (3, "b"), (4, "b"), (5, "c")].map(|(n, owner)| job("gated", n).owner(owner));
    assert_eq!(order_of(jobs, 3).await, [1, 3, 5]);
}

#[tokio::test]
async fn items_claimed_ahead_go_back_uncounted_when_items_turn_slow() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    let quick = (0..500).map(|n| job("echo", n));
    let ids = engine.submit_all(quick.chain((0..500).map(|n| job("gated", n)))).await.unwrap();
    rig.until_started(501).await;
    until(async || engine.places().await == (1, 499)).await;
    let last = engine.job(ids[999].id).await.unwrap();
    assert_eq!((last.phase, last.attempts, last.started), (Phase::Queued, 0, None));
    rig.let_through(500);
    until(async || engine.places().await == (0, 0)).await;
    assert!(rig.started.all().into_iter().eq((0..500).chain(0..500)));
}
