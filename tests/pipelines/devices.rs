//! Pools of devices, and items that take several slots.

use crate::fixture::{node, reaches, submit, until};
use crate::support::Sandbox;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use towpath::{Engine, Phase, Policy, Submission, Task};

/// Uneven, so that slots seldom fall free together by chance.
fn work_briefly(item: u64) {
    std::thread::sleep(Duration::from_millis(10 + item * 7 % 13));
}

fn gpus(count: u32) -> Policy {
    Policy { needs: Some([("gpu".into(), count)].into()), ..Policy::default() }
}

fn weight(slots: u32) -> Policy {
    Policy { weight: Some(slots), ..Policy::default() }
}

#[tokio::test]
async fn no_two_attempts_hold_the_same_device() {
    let (sandbox, held) = (Sandbox::new(), Arc::new(Mutex::new(BTreeSet::new())));
    let task = Task::blocking("train", move |item: u64, context| {
        let own = context.devices("gpu");
        assert!(own.iter().all(|device| held.lock().unwrap().insert(device.clone())));
        work_briefly(item);
        own.iter().for_each(|device| assert!(held.lock().unwrap().remove(device)));
        Ok(own.len())
    });
    let engine = node(&sandbox).slots(6).resource("gpu", ["0", "1", "2"]).task(task).open().await.unwrap();
    let jobs = [1, 2, 3].map(|count| Submission::task("train").items(0..15).policy(gpus(count)));
    for (job, count) in engine.submit_all(jobs).await.unwrap().iter().zip(1..) {
        assert_eq!(engine.values::<u32>(job.id).await.unwrap(), [count; 15]);
    }
}

#[tokio::test]
async fn weights_never_add_up_to_more_than_the_slots() {
    let (sandbox, taken) = (Sandbox::new(), AtomicU32::new(0));
    let task = Task::blocking("heavy", move |item: u64, context| {
        let weight: u32 = context.params()?;
        let in_all = taken.fetch_add(weight, Ordering::SeqCst) + weight;
        work_briefly(item);
        taken.fetch_sub(weight, Ordering::SeqCst);
        Ok(in_all)
    });
    let engine = node(&sandbox).slots(4).task(task).open().await.unwrap();
    let jobs = [1, 2, 3].map(|slots| Submission::task("heavy").params(&slots).items(0..15).policy(weight(slots)));
    for job in engine.submit_all(jobs).await.unwrap() {
        assert!(engine.values::<u32>(job.id).await.unwrap().iter().all(|in_all| *in_all <= 4));
    }
}

async fn busy_node(sandbox: &Sandbox) -> Engine {
    let task = Task::blocking("work", |item: u64, _| {
        work_briefly(item);
        Ok(())
    });
    node(sandbox).slots(4).resource("gpu", ["0", "1", "2", "3"]).task(task).open().await.unwrap()
}

#[tokio::test]
async fn large_request_is_not_starved_by_a_job_of_small_items() {
    let cases = [(weight(1), weight(4)), (gpus(1), gpus(4)), (weight(1), weight(2).or(&gpus(4))), (gpus(1), weight(4))];
    for (small, large) in cases {
        for owner in ["same", "other"] {
            let sandbox = Sandbox::new();
            let engine = busy_node(&sandbox).await;
            let stream = Submission::task("work").items(0..100_000).policy(small.clone()).owner("same");
            until(&engine, submit(&engine, stream).await, |job| job.unwrap().items.done > 4).await;
            let large = Submission::task("work").items(0..3).policy(large.clone()).owner(owner);
            reaches(&engine, submit(&engine, large).await, Phase::Completed).await;
        }
    }
}

#[tokio::test]
async fn large_request_is_not_starved_by_many_small_jobs() {
    for (small, large) in [(weight(1), weight(4)), (gpus(1), gpus(4))] {
        let sandbox = Sandbox::new();
        let engine = busy_node(&sandbox).await;
        let job =
            |item| Submission::task("work").params(&item).policy(if item == 20 { &large } else { &small }.clone());
        let jobs = engine.submit_all((0..10_000).map(job)).await.unwrap();
        reaches(&engine, jobs[20].id, Phase::Completed).await;
        assert!(engine.load().await.unwrap().total.latent > 5_000);
    }
}

#[tokio::test]
async fn request_that_no_live_node_can_meet_says_so_and_holds_up_nothing() {
    let sandbox = Sandbox::new();
    let engine = node(&sandbox).resource("gpu", ["0"]).open().await.unwrap();
    let mut jobs = Vec::new();
    for (policy, words) in [(gpus(2), "gpu=2"), (weight(3), "slots=3")] {
        let job = submit(&engine, Submission::task("noop").policy(policy)).await;
        let why = engine.job(job).await.unwrap().waiting.unwrap();
        assert!(why.contains("no live node has") && why.contains(words), "{why}");
        jobs.push(job);
    }
    reaches(&engine, submit(&engine, Submission::task("noop").policy(gpus(1))).await, Phase::Completed).await;

    let _larger = node(&sandbox).slots(3).resource("gpu", ["0", "1"]).open().await.unwrap();
    for job in jobs {
        reaches(&engine, job, Phase::Completed).await;
    }
}
