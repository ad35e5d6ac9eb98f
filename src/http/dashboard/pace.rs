//! Estimates the time that a job has left.

use crate::model::{InputState, JobInfo, Phase, Timestamp};

/// Items quicker than this are claimed ahead, so that the count of those running is more than the slots at work.
const SLOW_SECONDS: f64 = 0.5;

/// How far a job had come at some time. A page hands its first to its refreshes, so no pause before it counts.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub time: Timestamp,
    pub progress: f64,
}

pub(super) fn seconds_left(job: &JobInfo, first: Sighting, now: Timestamp) -> Option<f64> {
    if job.phase != Phase::Executing || job.input != InputState::Whole {
        return None;
    }
    let (running, waiting) = (job.items.running as f64, job.items.waiting as f64);
    if let Some(times) = job.item_times.as_ref().filter(|times| times.mean >= SLOW_SECONDS && running > 0.0) {
        return Some(times.mean * (waiting / running + 0.5));
    }
    let first = if job.progress > first.progress { first } else { Sighting { time: job.started?, progress: 0.0 } };
    let gained = Some(job.progress - first.progress).filter(|gained| *gained > 0.0)?;
    Some(now.since(first.time).as_secs_f64() * (1.0 - job.progress) / gained)
}
