//! Decides what follows a failed attempt.

use super::{Failure, FailureKind, JobId, MaxErrors, Policy};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A warm process may die under an item this many times before the item is charged.
const FREE_CRASHES: u32 = 3;

/// An error handler's answer. A flag left as `None` keeps the built-in answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directive {
    /// Stop the whole job.
    pub kill_job: Option<bool>,
    /// Replace the warm process.
    pub kill_process: Option<bool>,
    /// Give up on the item. `Some(false)` tries it again.
    pub kill_item: Option<bool>,
}

/// What an error handler is asked about.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailedAttempt {
    /// The job.
    pub job: JobId,
    /// The item's number.
    pub item: u64,
    /// The item's input, or the job's parameters if it has no items.
    pub input: serde_json::Value,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// What went wrong.
    #[serde(flatten)]
    pub failure: Failure,
    /// How many of the job's items were given up on before this failure.
    pub errors: u64,
}

/// The allowances that an item has used up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spent {
    pub retries: u32,
    pub timeout_retries: u32,
    pub crashes: u32,
}

/// What is done with the item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    GiveUp,
    RetryAfter(Duration),
}

/// Rules on the item, and charges it. `jitter` is a random number in `0.0..1.0`.
pub(crate) fn item_fate(policy: &Policy, failure: &Failure, asked: Directive, spent: &mut Spent, jitter: f64) -> Fate {
    let is_free_crash = failure.kind == FailureKind::Crash && spent.crashes < FREE_CRASHES;
    let has_timeout_retry =
        failure.kind == FailureKind::Timeout && spent.timeout_retries < policy.timeout_retries.unwrap_or(0);
    let has_retry = spent.retries < policy.retries.unwrap_or(0);
    let built_in = failure.fatal || !(is_free_crash || has_timeout_retry || has_retry);
    if asked.kill_item.unwrap_or(built_in) {
        return Fate::GiveUp;
    }
    if is_free_crash {
        spent.crashes += 1;
        return Fate::RetryAfter(Duration::ZERO);
    }
    let wait = backoff(policy, spent.retries.saturating_add(spent.timeout_retries), jitter);
    let allowance = if has_timeout_retry { &mut spent.timeout_retries } else { &mut spent.retries };
    *allowance = allowance.saturating_add(1);
    Fate::RetryAfter(wait)
}

fn backoff(policy: &Policy, earlier_retries: u32, jitter: f64) -> Duration {
    let first = policy.backoff.map_or(Duration::from_secs(1), |span| span.0);
    let longest = policy.max_backoff.map_or(Duration::from_secs(3_600), |span| span.0);
    let doubled = first.saturating_mul(2u32.saturating_pow(earlier_retries)).min(longest);
    doubled.saturating_add(doubled.mul_f64(jitter / 4.0)).min(longest)
}

pub(crate) fn kills_process(policy: &Policy, kind: FailureKind, asked: Directive) -> bool {
    // After a timeout or a crash there is no process left that could be trusted.
    kind != FailureKind::Error || asked.kill_process.unwrap_or(policy.keep_process != Some(true))
}

/// The limit that `failed` items exceed, if any.
pub(crate) fn exceeded_error_limit(policy: &Policy, failed: u64, total: u64, total_is_final: bool) -> Option<u64> {
    let limit = match policy.max_errors.unwrap_or(MaxErrors::Count(MaxErrors::DEFAULT_COUNT)) {
        MaxErrors::Unlimited => return None,
        MaxErrors::Count(count) => count,
        MaxErrors::Percent(share) => {
            let of_total = (total as f64 * share / 100.0) as u64;
            // A share of the first few lines says little about an input that is still arriving.
            if total_is_final { of_total } else { of_total.max(MaxErrors::DEFAULT_COUNT) }
        }
    };
    (failed > limit).then_some(limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempts_until_given_up(policy: &Policy, failure: &Failure) -> usize {
        let mut spent = Spent::default();
        (1..).find(|_| item_fate(policy, failure, Directive::default(), &mut spent, 0.0) == Fate::GiveUp).unwrap()
    }

    fn failure(kind: FailureKind) -> Failure {
        Failure::new(kind, "", "")
    }

    #[test]
    fn built_in_answer_kills_the_item_and_the_process_but_not_the_job() {
        let policy = Policy::default();
        assert_eq!(attempts_until_given_up(&policy, &failure(FailureKind::Error)), 1);
        assert!(kills_process(&policy, FailureKind::Error, Directive::default()));
        assert_eq!(exceeded_error_limit(&policy, 1, 1, true), None);
    }

    #[test]
    fn timeout_retries_cover_timeouts_only() {
        let policy = Policy { timeout_retries: Some(2), ..Policy::default() };
        assert_eq!(attempts_until_given_up(&policy, &failure(FailureKind::Timeout)), 3);
        assert_eq!(attempts_until_given_up(&policy, &failure(FailureKind::Error)), 1);
    }

    #[test]
    fn fatal_failure_skips_retries() {
        let policy = Policy { retries: Some(5), ..Policy::default() };
        assert_eq!(attempts_until_given_up(&policy, &Failure { fatal: true, ..failure(FailureKind::Error) }), 1);
    }

    #[test]
    fn three_crashes_are_free() {
        assert_eq!(attempts_until_given_up(&Policy::default(), &failure(FailureKind::Crash)), 4);
    }

    #[test]
    fn backoff_doubles_up_to_its_ceiling() {
        let seconds = |retries| backoff(&Policy::default(), retries, 0.0).as_secs();
        assert_eq!([0, 1, 2, 12, u32::MAX].map(seconds), [1, 2, 4, 3_600, 3_600]);
    }
}
