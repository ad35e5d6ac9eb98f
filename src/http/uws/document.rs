//! The job document, and the values that it shares with a job's text resources.

use super::refusal::Reply;
use super::service::Target;
use super::xml::{UWS, VERSION, Xml};
use super::{parameters, results};
use crate::model::{JobInfo, Phase, Span, TaskLoad, Timestamp};
use std::time::Duration;

pub(super) async fn job(target: &Target, job: &JobInfo) -> Reply<Xml> {
    let (items, quote) = (results::items(target, job).await?, quote(target, job).await?);
    let mut xml = Xml::new();
    xml.open("uws:job", &[&UWS[..], &[VERSION]].concat());
    xml.value("uws:jobId", &target.address);
    xml.optional("uws:runId", job.label.as_ref());
    xml.nillable("uws:ownerId", job.owner.as_ref());
    xml.value("uws:phase", job.phase);
    xml.nillable("uws:quote", quote);
    xml.value("uws:creationTime", job.created);
    xml.nillable("uws:startTime", job.started);
    xml.nillable("uws:endTime", job.ended);
    xml.value("uws:executionDuration", execution_duration(job));
    xml.nillable("uws:destruction", job.destruction);
    parameters::write(&mut xml, &[], target, job);
    results::write(&mut xml, &[], target, job, &items);
    if let Some(message) = results::error_summary(target, job) {
        let kind = if results::is_transient(job, &items) { "transient" } else { "fatal" };
        xml.open("uws:errorSummary", &[("type", kind), ("hasDetail", "true")]);
        xml.value("uws:message", message);
        xml.close();
    }
    // These have no namespace, since validators warn of any whose schema they lack.
    xml.open("uws:jobInfo", &[]);
    xml.value("progress", job.progress);
    xml.value("attempts", job.attempts);
    xml.optional("waiting", job.waiting.as_ref().filter(|_| job.phase.is_under_way()).map(|why| target.conceal(why)));
    xml.optional("reason", job.reason_code.as_ref());
    if job.input_kind.is_some() {
        let counts = [job.items.total, job.items.done, job.items.failed].map(|count| count.to_string());
        let attributes: Vec<_> =
            ["total", "done", "failed"].into_iter().zip(counts.iter().map(String::as_str)).collect();
        xml.empty("items", &attributes);
    }
    Ok(xml)
}

/// In whole seconds, which must fit an `xs:int`. Zero means no limit, so a fraction is rounded up.
pub(super) fn execution_duration(job: &JobInfo) -> i32 {
    job.policy.execution_duration.map_or(0, |limit| limit.0.as_millis().div_ceil(1_000).try_into().unwrap_or(i32::MAX))
}

pub(super) async fn quote(target: &Target, job: &JobInfo) -> Reply<Option<Timestamp>> {
    if job.phase != Phase::Pending && !job.phase.is_under_way() {
        return Ok(None);
    }
    let load = target.engine().load().await?.tasks.remove(&*target.service.task.name);
    Ok(load.and_then(|load| expected_end(job.phase, job.started, &load, crate::words::now())))
}

/// A job that has not started is taken to be the last in its task's queue.
fn expected_end(phase: Phase, started: Option<Timestamp>, load: &TaskLoad, now: Timestamp) -> Option<Timestamp> {
    let runs = |count: f64| Some(Span::from(Duration::try_from_secs_f64(load.recent_job_seconds? * count).ok()?).0);
    if let Some(started) = started.filter(|_| phase == Phase::Executing) {
        return Some(now.max(started + runs(1.0)?));
    }
    let ahead = load.active + load.latent.saturating_sub(u64::from(phase == Phase::Queued));
    Some(now + runs(1.0 + ahead as f64 / load.active.max(1) as f64)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quote_allows_for_the_jobs_ahead_and_is_never_past() {
        let load = TaskLoad { active: 2, latent: 5, recent_job_seconds: Some(10.0), ..TaskLoad::default() };
        let at = |seconds: i64| Some(Timestamp::from_millis(seconds * 1_000));
        let quote = |phase, started, load| expected_end(phase, started, load, at(100).unwrap());
        assert_eq!(quote(Phase::Executing, at(95), &load), at(105));
        assert_eq!(quote(Phase::Executing, at(0), &load), at(100));
        assert_eq!(quote(Phase::Queued, None, &load), at(140));
        assert_eq!(expected_end(Phase::Queued, None, &TaskLoad::default(), Timestamp::default()), None);
    }
}
