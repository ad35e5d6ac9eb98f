//! How long finished jobs are kept.

use crate::fixture::{Switch, config, node, reaches, submit, until};
use crate::support::{Sandbox, wait_until};
use std::{fs, path::Path, time::Duration};
use towpath::{ErrorCode, JobFilter, Phase, Policy, Source, Submission, Task};

fn keep(length: &str) -> Policy {
    Policy { keep: Some(length.parse().unwrap()), ..Policy::default() }
}

#[tokio::test]
async fn keep_counts_from_the_end_and_takes_only_its_own_tasks_jobs() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.gate("gate").policy(keep("100ms"))).open().await.unwrap();
    let brief = submit(&engine, Submission::task("gate")).await;
    let later = submit(&engine, Submission::task("noop").delay(Duration::from_millis(300))).await;
    reaches(&engine, later, Phase::Completed).await;
    assert_eq!(engine.job(brief).await.unwrap().destruction, None);

    switch.turn_on();
    until(&engine, brief, |job| job.is_none()).await;
    let kept = submit(&engine, Submission::task("gate").policy(keep("1h"))).await;
    let kept = reaches(&engine, kept, Phase::Completed).await;
    assert_eq!(kept.destruction, kept.ended.map(|ended| ended + Duration::from_secs(3_600)));
    assert!(engine.job(later).await.is_ok());
}

#[tokio::test]
async fn archived_job_stays_listed_without_its_output() {
    let sandbox = Sandbox::new();
    let engine =
        node(&sandbox).config(config(&sandbox, "[tasks.noop]\nkeep = 0\narchive = true")).open().await.unwrap();
    let job = submit(&engine, Submission::task("noop").items(0..5)).await;
    assert_eq!(reaches(&engine, job, Phase::Archived).await.items.done, 5);
    assert_eq!(engine.read(job, 1, Source::Output).await.err().unwrap().code(), ErrorCode::NotFound);
    reaches(&engine, submit(&engine, Submission::task("noop").after(job)).await, Phase::Archived).await;
}

#[tokio::test]
async fn neither_keep_nor_prune_nor_rm_takes_a_job_that_an_unfinished_one_depends_on() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.gate("gate")).open().await.unwrap();
    let needed = submit(&engine, Submission::task("noop").policy(keep("0")).pending()).await;
    let dependent = submit(&engine, Submission::task("gate").after(needed)).await;
    engine.run(needed).await.unwrap();
    reaches(&engine, dependent, Phase::Executing).await;
    until(&engine, submit(&engine, Submission::task("noop").policy(keep("0"))).await, |job| job.is_none()).await;
    assert_eq!(engine.prune(JobFilter::default(), None).await.unwrap(), 0);
    assert_eq!(engine.remove(needed).await.unwrap_err().code(), ErrorCode::Conflict);

    switch.turn_on();
    until(&engine, needed, |job| job.is_none()).await;
    assert_eq!(engine.job(dependent).await.unwrap().phase, Phase::Completed);
}

#[tokio::test]
async fn retry_calls_off_the_deletion() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = node(&sandbox).task(switch.gate("gate").policy(keep("1h"))).open().await.unwrap();
    let job = submit(&engine, Submission::task("gate")).await;
    engine.abort(job).await.unwrap();
    assert!(engine.job(job).await.unwrap().destruction.is_some());
    engine.retry(job).await.unwrap();
    assert_eq!(engine.job(job).await.unwrap().destruction, None);
}

fn bytes_under(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |path: &Path| if path.is_dir() { bytes_under(path) } else { path.metadata().map_or(0, |it| it.len()) };
    entries.map(|entry| size(&entry.path())).sum()
}

#[tokio::test]
async fn disk_space_is_given_back() {
    const MB: u64 = 1_000_000;
    let (sandbox, switch) = (Sandbox::on_sqlite(), Switch::default());
    let task = Task::blocking("print", |length: usize, _| Ok("x".repeat(length)));
    let engine = node(&sandbox).task(task.policy(keep("0"))).task(switch.gate("gate")).open().await.unwrap();
    let lengths = [20_000; 2_000].into_iter().chain([2_000_000; 10]);
    let large = submit(&engine, Submission::task("print").items(lengths).pending()).await;
    submit(&engine, Submission::task("gate").after(large)).await;
    engine.run(large).await.unwrap();
    reaches(&engine, large, Phase::Completed).await;
    let folder = Path::new(sandbox.store()).parent().unwrap();
    assert!(bytes_under(folder) > 60 * MB);

    switch.turn_on();
    // SQLite keeps up to 16 MiB of its log for reuse.
    wait_until("the store has shrunk", || bytes_under(folder) < 20 * MB);
}
