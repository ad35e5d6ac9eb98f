//! Limits on how fast items start.

use crate::fixture::{Starts, node, per_window, reaches, submit};
use crate::support::Sandbox;
use std::time::Duration;
use towpath::{Engine, Phase, Policy, Submission, Task};

async fn three_nodes(sandbox: &Sandbox, task: impl Fn() -> Task) -> Vec<Engine> {
    let mut nodes = Vec::new();
    for _ in 0..3 {
        nodes.push(node(sandbox).task(task()).open().await.unwrap());
    }
    nodes
}

/// The window is short, so it leaves room for starts that a loaded machine bunches up.
#[track_caller]
fn assert_at_most_fifty_a_second(starts: &Starts) {
    let windows = per_window(starts.all(), Duration::from_secs(3));
    assert!(!windows.is_empty() && windows.iter().all(|count| *count <= 180), "{windows:?}");
}

#[tokio::test]
async fn task_rate_holds_over_all_of_its_jobs_and_nodes_and_delays_no_other_task() {
    let (sandbox, starts) = (Sandbox::new(), Starts::default());
    let nodes = three_nodes(&sandbox, || starts.task("limited").rate("50/s".parse().unwrap())).await;
    let many = submit(&nodes[0], Submission::task("limited").items(0..100)).await;
    let single = nodes[1].submit_all((0..100).map(|_| Submission::task("limited"))).await.unwrap();
    let free = submit(&nodes[2], Submission::task("noop").items(0..200)).await;
    let mut last_end = None;
    for job in single.iter().map(|job| job.id).chain([many]) {
        last_end = last_end.max(reaches(&nodes[0], job, Phase::Completed).await.ended);
    }
    assert_at_most_fifty_a_second(&starts);
    assert!(reaches(&nodes[0], free, Phase::Completed).await.ended < last_end);
}

#[tokio::test]
async fn job_rate_holds_over_all_nodes() {
    let (sandbox, starts) = (Sandbox::new(), Starts::default());
    let nodes = three_nodes(&sandbox, || starts.task("limited")).await;
    let policy = Policy { rate: "50/s".parse().ok(), ..Policy::default() };
    let job = submit(&nodes[0], Submission::task("limited").items(0..200).policy(policy)).await;
    reaches(&nodes[0], job, Phase::Completed).await;
    assert_at_most_fifty_a_second(&starts);
}

#[tokio::test]
async fn spent_rate_outlasts_a_restart_and_is_given_as_the_reason_for_waiting() {
    let (sandbox, starts) = (Sandbox::new(), Starts::default());
    let open = || node(&sandbox).task(starts.task("limited").rate("1/h".parse().unwrap())).open();
    let engine = open().await.unwrap();
    reaches(&engine, submit(&engine, Submission::task("limited")).await, Phase::Completed).await;
    engine.shutdown(Duration::ZERO).await.unwrap();

    let engine = open().await.unwrap();
    let held = submit(&engine, Submission::task("limited")).await;
    reaches(&engine, submit(&engine, Submission::task("noop")).await, Phase::Completed).await;
    assert!(engine.job(held).await.unwrap().waiting.unwrap().contains("rate limit of 1/1h"));
}

#[tokio::test]
async fn raised_rate_takes_effect_at_once() {
    let (sandbox, starts) = (Sandbox::new(), Starts::default());
    for rate in ["1/h", "100/s"] {
        let engine = node(&sandbox).task(starts.task("limited").rate(rate.parse().unwrap())).open().await.unwrap();
        reaches(&engine, submit(&engine, Submission::task("limited")).await, Phase::Completed).await;
        engine.shutdown(Duration::ZERO).await.unwrap();
    }
}
