//! Opens an engine, registers a handler, submits a job and awaits its value.

use std::time::Duration;
use towpath::{Engine, Submission, Task};

#[tokio::main]
async fn main() -> towpath::Result<()> {
    let count = Task::handler("count_words", |text: String, _| async move { Ok(text.split_whitespace().count()) });
    let engine = Engine::builder("jobs.db").task(count.retries(3)).open().await?;

    let job = engine.submit(Submission::task("count_words").params("jobs that must finish")).await?;
    let words: usize = engine.value(job.id).await?;
    println!("job {} counted {words} words", job.id);

    engine.shutdown(Duration::from_secs(30)).await
}
