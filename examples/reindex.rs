//! Re-indexes a document after a burst of edits: once at the start, and once more with the last revision.

use std::time::Duration;
use towpath::{Engine, OnDuplicate, Submission, Task};

#[tokio::main]
async fn main() -> towpath::Result<()> {
    let reindex = Task::handler("reindex", |revision: u32, _| async move {
        println!("indexing revision {revision}");
        Ok(())
    });
    let engine = Engine::builder("jobs.db").task(reindex).open().await?;

    let edits = (1..=100).map(|revision| {
        let request = Submission::task("reindex").params(&revision).key("handbook");
        request.cooldown(Duration::from_secs(1)).on_duplicate(OnDuplicate::Rerun)
    });
    for answer in engine.submit_all(edits).await? {
        engine.wait(answer.id).await?;
    }

    engine.shutdown(Duration::ZERO).await
}
