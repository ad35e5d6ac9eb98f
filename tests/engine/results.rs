//! Named results, large values, and deleting them.

use crate::rig::*;
use std::io::Write;

fn writer() -> Task {
    Task::handler("write", |(size, ending): (usize, String), context| async move {
        let mut table = context.result("tables/stars.csv")?;
        table.write_all(&pattern(size))?;
        assert_eq!(table.size(), size as u64);
        match ending.as_str() {
            "fail" => return Err("half-way".into()),
            "hang" => {
                context.progress(0.5);
                context.cancelled().await;
            }
            _ => {}
        }
        Ok("x".repeat(size))
    })
}

fn pattern(size: usize) -> Vec<u8> {
    (0..size).map(|n| (n % 251) as u8).collect()
}

fn write(size: usize, ending: &str) -> Submission {
    Submission::task("write").params(&(size, ending))
}

async fn table(engine: &Engine, id: JobId) -> Result<Download> {
    engine.read(id, 1, Source::Result("tables/stars.csv".into())).await
}

#[tokio::test]
async fn result_is_created_written_sized_and_published_with_the_outcome() {
    let rig = Rig::new();
    let engine = rig.bare().task(writer()).open().await.unwrap();
    for size in [0, 100, 9_000_000] {
        let id = engine.outcome(write(size, "")).await.id;
        let result = engine.item(id, 1).await.results.remove(0);
        assert_eq!((result.size, result.media_type.as_str()), (size as u64, "text/csv"));
        assert!(table(&engine, id).await.unwrap().bytes().await.unwrap() == pattern(size));
        let middle = table(&engine, id).await.unwrap().range(50..60).bytes().await.unwrap();
        assert_eq!(middle, pattern(size).get(50..60).unwrap_or_default());
        assert_eq!(engine.value::<String>(id).await.unwrap().len(), size);
    }
}

#[tokio::test]
async fn results_are_unseen_until_the_end_and_stay_after_an_error_or_an_abort() {
    let rig = Rig::new();
    let engine = rig.bare().task(writer()).open().await.unwrap();
    let (failed, aborted) = (engine.outcome(write(10, "fail")).await.id, engine.put(write(10, "hang")).await);
    until(async || engine.job(aborted).await.unwrap().progress > 0.0).await;
    assert!(table(&engine, aborted).await.is_err());
    engine.abort(aborted).await.unwrap();
    until(async || table(&engine, aborted).await.is_ok()).await;
    assert_eq!(table(&engine, failed).await.unwrap().size(), 10);
}

#[tokio::test]
async fn files_of_replaced_attempts_and_deleted_jobs_are_swept() {
    let rig = Rig::new();
    let folder = rig.sandbox.path("files");
    let engine =
        rig.bare().files(folder.to_str().unwrap()).task(writer().policy(no_backoff()).retries(2)).open().await.unwrap();
    let id = engine.outcome(write(100_000, "fail")).await.id;
    let files = || std::fs::read_dir(folder.join(id.to_string())).map_or(0, Iterator::count);
    until(async || files() == 1).await;
    assert!(table(&engine, id).await.unwrap().bytes().await.unwrap() == pattern(100_000));
    engine.remove(id).await.unwrap();
    until(async || files() == 0).await;
}

#[tokio::test]
async fn thousand_jobs_with_one_time_of_destruction_all_go() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let soon = engine.job(engine.put(job("echo", 0)).await).await.unwrap().created + Duration::from_millis(200);
    engine.submit_all((1..=1_000).map(|n| job("echo", n).destroy_at(soon))).await.unwrap();
    until(async || engine.jobs(JobFilter::default()).await.unwrap().len() == 1).await;
    assert_eq!(engine.places().await, (0, 1));
}

#[tokio::test]
async fn archiving_keeps_the_record_and_drops_the_results() {
    let rig = Rig::new();
    let engine = rig.bare().task(writer()).open().await.unwrap();
    let id = engine
        .put(write(10, "").policy(Policy { keep: Some(NOW.into()), archive: Some(true), ..Policy::default() }))
        .await;
    until(async || engine.phase(id).await == Phase::Archived).await;
    assert_eq!(table(&engine, id).await.err().unwrap().code(), ErrorCode::NotFound);
}

#[tokio::test]
async fn prune_takes_finished_jobs_that_nothing_unfinished_depends_on() {
    let rig = Rig::new();
    let engine = rig.open(2).await;
    engine.outcome(Submission::task("echo").items(0..25_000)).await;
    let needed = engine.outcome(job("echo", 1)).await.id;
    let waiting = engine.put(job("echo", 2).after(needed).delay(HOUR)).await;
    assert_eq!(engine.prune(JobFilter::default(), None).await.unwrap(), 1);
    engine.reclaim_space().await.unwrap();
    assert_eq!(
        engine.jobs(JobFilter::default()).await.unwrap().iter().map(|job| job.id).collect::<Vec<_>>(),
        [waiting, needed]
    );
}

#[tokio::test]
async fn handler_that_passes_on_a_fault_of_the_result_store_is_not_charged() {
    let rig = Rig::new();
    let folder = rig.sandbox.path("files");
    let save = Task::handler("save", |(), context| async move {
        context.result("table")?.write_all(&pattern(100_000))?;
        Ok(context.checkpoint(&1).await?)
    });
    let engine = rig.bare().files(folder.to_str().unwrap()).task(save).open().await.unwrap();
    rig.sandbox.write("files/1", "in the way of the job's folder");
    let id = engine.put(Submission::task("save")).await;
    until(async || engine.job(id).await.unwrap().attempts > 1).await;
    std::fs::remove_file(folder.join("1")).unwrap();
    assert_eq!(engine.end(id).await.phase, Phase::Completed);
    assert_eq!(engine.item(id, 1).await.failures, []);
}
