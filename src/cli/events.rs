//! Logs jobs' changes of phase, for a node that writes its log for a collector.

use crate::Engine;
use crate::model::{ErrorKind, Phase, PhaseChange};
use tracing::Level;

const TARGET: &str = "towpath::event::job";

/// Logs until the engine shuts down, if anyone listens. It runs beside the engine, so a slow log holds up no job.
pub(super) fn log_jobs(engine: &Engine) {
    if !tracing::enabled!(target: TARGET, Level::WARN) {
        return;
    }
    let (engine, mut changes) = (engine.clone(), engine.changes());
    tokio::spawn(async move {
        loop {
            match changes.next().await {
                Ok(change) => log(&engine, change).await,
                Err(error) if error.kind() == ErrorKind::Overload => {
                    tracing::warn!("the log fell behind, and has missed some job events");
                }
                Err(_) => break,
            }
            // A large commit's events must not keep signals and requests waiting.
            tokio::task::coop::consume_budget().await;
        }
    });
}

async fn log(engine: &Engine, change: PhaseChange) {
    let (job, phase) = (change.job.0, change.phase.map_or("DELETED", Phase::as_str));
    if !matches!(change.phase, Some(Phase::Error | Phase::Aborted)) {
        return tracing::info!(target: TARGET, job, phase, "job");
    }
    // The reason's code, since its words may quote a program.
    let info = engine.job(change.job).await.ok();
    let failed_items = info.as_ref().map(|info| info.items.failed);
    let (task, owner, reason) = info.map(|info| (info.task, info.owner, info.reason_code)).unwrap_or_default();
    tracing::warn!(target: TARGET, job, phase, task, owner, reason, failed_items, "job");
}
