//! Decides what the end of an attempt means for its item and its job.

use super::directive::{self, Fate};
use super::item::{Item, Stage};
use super::job::Job;
use super::{
    AttemptInfo, Directive, Ending, Failure, FailureKind, InputState, Outcome, Phase, Reason, Timestamp, Totals,
};

/// One item, whose lease is ending.
pub(crate) struct Settlement<'a> {
    pub job: &'a mut Job,
    pub item: &'a mut Item,
    pub number: u64,
    pub totals: &'a mut Totals,
    pub now: Timestamp,
}

/// What a failure is recorded with.
pub(crate) struct Circumstances<'a> {
    pub node: &'a str,
    pub input: &'a dyn Fn() -> String,
    pub directive: Directive,
    /// A random number in `0.0..1.0`.
    pub jitter: f64,
}

impl Settlement<'_> {
    pub fn record(mut self, outcome: &Outcome, circumstances: &Circumstances<'_>) {
        self.release();
        if !matches!(outcome.ending, Ending::NotStarted | Ending::CannotRun(_)) {
            self.count_attempt();
            self.keep_product(outcome);
        }
        let is_under_way = self.job.status.phase.is_under_way();
        match &outcome.ending {
            Ending::Done => self.succeed(),
            Ending::Failed(failure) if is_under_way => self.fail(failure, circumstances),
            Ending::CannotRun(why) if is_under_way => {
                self.make_due();
                self.job.end(Phase::Error, Some(Reason::CannotRun(why.clone())), self.now);
            }
            // A failure after the job was stopped may well have been caused by stopping it.
            _ => {
                self.make_due();
                self.job.unstart_if_untried();
            }
        }
    }

    /// The node died or fell silent. That costs the item nothing, unless it keeps happening with the item alone.
    pub fn take_over(mut self, circumstances: &Circumstances<'_>) {
        self.release();
        self.count_attempt();
        self.totals.takeovers += 1;
        self.job.status.extra_mut().has_stray_files = true;
        if self.item.note_death(self.job.status.extra().pardon) && self.job.status.phase.is_under_way() {
            let crash =
                Failure::new(FailureKind::Crash, "its node died under it again and again, even when it ran alone", "");
            self.fail(&Failure { fatal: true, ..crash }, circumstances);
        } else {
            self.make_due();
        }
    }

    fn release(&mut self) {
        let running = &mut self.job.status.counts.running;
        *running = running.saturating_sub(1);
        if let Some(past) = &mut self.item.past {
            (past.progress, past.live_output) = (None, None);
        }
    }

    fn count_attempt(&mut self) {
        let status = &mut self.job.status;
        if status.counts.attempts == 0 {
            self.totals.jobs_started += 1;
            self.totals.waiting_millis +=
                status.started.unwrap_or(self.now).since(self.job.request.created).as_millis() as u64;
        }
        status.counts.attempts += 1;
        self.item.attempts = self.item.attempts.saturating_add(1);
    }

    fn keep_product(&mut self, outcome: &Outcome) {
        if self.item.file_keys().next().is_some() {
            self.job.status.extra_mut().has_stray_files = true;
        }
        if outcome.product.file_keys().next().is_some() {
            self.job.status.extra_mut().has_files = true;
        }
        self.item.product = outcome.product.clone();
        self.item.took_micros = outcome.took.as_micros() as u64;
        self.totals.running_micros += self.item.took_micros;
    }

    fn make_due(&mut self) {
        self.item.stage = Stage::Due;
        self.job.status.counts.due += 1;
    }

    fn succeed(&mut self) {
        self.item.stage = Stage::Done;
        if let Some(past) = &mut self.item.past {
            past.checkpoint = None;
        }
        self.job.status.counts.done += 1;
        self.totals.items_done += 1;
        if !self.job.has_only_params() {
            self.job.status.extra_mut().summary.add_success(self.item.took_micros);
        }
    }

    fn fail(&mut self, failure: &Failure, circumstances: &Circumstances<'_>) {
        let Circumstances { node, input, directive: asked, jitter } = *circumstances;
        let attempt = self.item.attempts;
        self.item.note_failure(AttemptInfo { attempt, ended: self.now, node: node.into(), failure: failure.clone() });
        let (policy, status) = (&self.job.request.spec.policy, &mut self.job.status);
        let mut exceeded = None;
        match directive::item_fate(policy, failure, asked, &mut self.item.past_mut().spent, jitter) {
            Fate::GiveUp => {
                self.item.stage = Stage::Failed;
                status.counts.failed += 1;
                status.extra_mut().summary.add_failure(self.number, &input(), &failure.message);
                self.totals.items_failed += 1;
                let (counts, is_final) = (status.counts, status.input != InputState::Open);
                exceeded = directive::exceeded_error_limit(policy, counts.failed, counts.total, is_final);
            }
            Fate::RetryAfter(wait) => {
                self.totals.retries += 1;
                if wait.is_zero() {
                    self.make_due();
                } else {
                    self.item.stage = Stage::Delayed;
                    self.item.past_mut().retry_at = Some(self.now + wait);
                }
            }
        }
        let reason = match (asked.kill_job, exceeded) {
            (Some(false), _) | (None, None) => return,
            (_, Some(limit)) => Reason::TooManyErrors { limit },
            (Some(true), None) => Reason::KilledByHandler { item: self.number },
        };
        self.job.end(Phase::Error, Some(reason), self.now);
    }
}

/// Makes a failed or delayed item due, at the end of its back-off or, with a fresh budget, on a retry.
pub(crate) fn requeue(job: &mut Job, item: &mut Item, renews_budget: bool) {
    let counts = &mut job.status.counts;
    counts.failed -= u64::from(item.stage == Stage::Failed);
    counts.due += 1;
    item.stage = Stage::Due;
    let past = item.past_mut();
    past.retry_at = None;
    if renews_budget {
        past.spent = Default::default();
    }
}
