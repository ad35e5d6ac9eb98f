//! Starts the job of a schedule's occurrence, in the turn that marks the occurrence as dealt with.

use super::submit::NewJob;
use crate::engine::ledger::Ledger;
use crate::model::schedule::{Schedule, ScheduleState, Verdict};
use crate::model::{Caller, ErrorCode, Result, Timestamp};

/// The kind of record that holds a schedule's state.
pub(crate) const SCHEDULE_RECORD: &str = "schedule";

impl Ledger {
    /// Gives the time of the next occurrence.
    pub fn run_schedule(&mut self, schedule: &Schedule, job: &NewJob, since: Timestamp) -> Result<Option<Timestamp>> {
        let before: ScheduleState = self.store.load_record(SCHEDULE_RECORD, &schedule.name)?.unwrap_or_default();
        let mut state = before.clone();
        let last = state.last_job.map(|id| self.find(id)).transpose()?.flatten();
        let is_busy = last.is_some_and(|last| !last.status.phase.is_finished());
        match schedule.advance(&mut state, since, self.now, is_busy) {
            Verdict::NotDue => {}
            Verdict::Skip(why) => state.skipped = Some(why),
            Verdict::Run => match self.submit(job, &Caller::Trusted) {
                Ok(submitted) => (state.last_job, state.skipped) = (Some(submitted.id), None),
                Err(error) if error.code() == ErrorCode::Full => state.skipped = Some(error.to_string()),
                Err(error) => return Err(error),
            },
        }
        if state != before {
            self.save_record(SCHEDULE_RECORD, &schedule.name, Some(&state))?;
        }
        Ok(schedule.due(&state, since))
    }
}
