//! Reading a job, at once or when its phase has changed, and its simple values.

use super::document;
use super::fields::Fields;
use super::refusal::Reply;
use super::service::Target;
use super::xml::Xml;
use crate::model::{Error, JobInfo, Phase, Result};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Below the minute after which clients and proxies commonly give up.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(50);
/// Clients fail on a 503, and some ask again without a pause, so one that has no place to wait is only slowed down.
const WAIT_WITHOUT_PLACE: Duration = Duration::from_secs(1);

pub(super) async fn job(target: Target, mut query: Fields) -> Reply<Xml> {
    let longest = query.one("WAIT", read_wait)?.unwrap_or_default();
    let mut awaited = query.one("PHASE", read_phase)?;
    let is_unchanged = |phase: Phase| {
        (phase == Phase::Pending || phase.is_under_way()) && *awaited.get_or_insert(Some(phase)) == Some(phase)
    };
    let job = read_after(&target, longest, is_unchanged).await?;
    document::job(&target, &job).await
}

/// Reads the job once `goes_on` no longer holds of its phase, the time is up or the server is stopping.
pub(super) async fn read_after(
    target: &Target,
    longest: Duration,
    mut goes_on: impl FnMut(Phase) -> bool,
) -> Reply<JobInfo> {
    if !longest.is_zero() {
        let (deadline, mut watch) = (Instant::now() + longest, target.engine().watch(target.id));
        loop {
            // The job is not kept meanwhile, since its parameters may be large.
            match target.read().await? {
                job if !goes_on(job.phase) => return Ok(job),
                _ => {}
            }
            let Ok(waiter) = target.service.app.waiter(target.engine().caller()) else {
                break sleep(longest.min(WAIT_WITHOUT_PLACE)).await;
            };
            if waiter.until(deadline, watch.phase_changed()).await != Some(Ok(())) {
                break;
            }
        }
    }
    target.read().await
}

fn read_wait(text: &str) -> Result<Duration> {
    match text.trim().parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok(Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64()))),
        Ok(seconds) if seconds < 0.0 => Ok(LONGEST_WAIT),
        _ => Err(Error::invalid("it must be a number of seconds, or -1 for as long as the server allows")),
    }
}

/// UWS also has the phase UNKNOWN, which no job here is ever in.
pub(super) fn read_phase(text: &str) -> Result<Option<Phase>> {
    (!text.eq_ignore_ascii_case("UNKNOWN")).then(|| text.parse()).transpose()
}

// Some clients compare these texts untrimmed, so none ends in a newline.

pub(super) async fn phase(target: Target) -> Reply<&'static str> {
    Ok(target.read().await?.phase.as_str())
}

pub(super) async fn execution_duration(target: Target) -> Reply<String> {
    Ok(document::execution_duration(&target.read().await?).to_string())
}

pub(super) async fn destruction(target: Target) -> Reply<String> {
    Ok(target.read().await?.destruction.map(|time| time.to_string()).unwrap_or_default())
}

pub(super) async fn quote(target: Target) -> Reply<String> {
    let quote = document::quote(&target, &target.read().await?).await?;
    Ok(quote.map(|time| time.to_string()).unwrap_or_default())
}

pub(super) async fn owner(target: Target) -> Reply<String> {
    Ok(target.read().await?.owner.unwrap_or_default())
}
