//! Watching schedules, and looking at them.

use crate::engine::turn::schedules::SCHEDULE_RECORD;
use crate::engine::turn::submit::NewJob;
use crate::engine::{Engine, Shared, Submission};
use crate::model::schedule::Schedule;
use crate::model::{Error, InputKind, Result, ScheduleInfo};
use std::sync::{Arc, Weak};
use std::time::Duration;

/// The store's clock is read at least this often, in case it was set, or this machine slept.
const LONGEST_SLEEP: Duration = Duration::from_secs(20);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Engine {
    /// Lists the schedules of its configuration, with their next runs. Only a caller that sees all jobs may.
    pub async fn schedules(&self) -> Result<Vec<ScheduleInfo>> {
        if !self.caller.sees_all() {
            return Err(Error::forbidden("only an admin may list the schedules"));
        }
        let shared = self.shared.clone();
        self.snapshot(move |snapshot| {
            let now = snapshot.store.now()?;
            let describe = |schedule: &Arc<Schedule>| {
                let state = snapshot.store.load_record(SCHEDULE_RECORD, &schedule.name)?;
                Ok(schedule.describe(state.unwrap_or_default(), now))
            };
            shared.schedules.iter().map(describe).collect()
        })
        .await
    }

    /// Starts a loop for each schedule, which ends with the engine.
    pub(in crate::engine) fn watch_schedules(&self) -> Result<()> {
        for schedule in &self.shared.schedules {
            let refuse = |error: Error| Error::new(error.code(), format!("schedule {:?}: {error}", schedule.name));
            for job in self.prepare([submission(schedule)]).map_err(refuse)?.jobs {
                self.shared.runtime.spawn(watch(Arc::downgrade(&self.shared), schedule.clone(), Arc::new(job)));
            }
        }
        Ok(())
    }
}

fn submission(schedule: &Schedule) -> Submission {
    let submission = Submission { params: Ok(schedule.params.clone()), ..Submission::task(&schedule.task) }
        .policy(schedule.policy.clone())
        .session(format!("schedule:{}", schedule.name));
    match &schedule.items {
        Some(items) => submission.raw_items(InputKind::Text, items.iter().cloned().map(Into::into).collect()),
        None => submission,
    }
}

async fn watch(shared: Weak<Shared>, schedule: Arc<Schedule>, job: Arc<NewJob>) {
    let mut known_since = None;
    while let Some(engine) = shared.upgrade().filter(|shared| !shared.calls.is_closed()).map(|it| Engine::within(&it)) {
        let (schedule, job) = (schedule.clone(), job.clone());
        let look = engine.call(move |ledger| {
            let since = known_since.unwrap_or(ledger.now);
            let due = ledger.run_schedule(&schedule, &job, since)?;
            Ok((since, due.map_or(LONGEST_SLEEP, |due| due.since(ledger.now).min(LONGEST_SLEEP))))
        });
        // The commit loop reports a store that fails, and the occurrence is still due at the next look.
        let looked = look.await.ok();
        drop(engine);
        known_since = known_since.or(looked.map(|(since, _)| since));
        tokio::time::sleep(looked.map_or(PAUSE_AFTER_FAILURE, |(_, sleep)| sleep)).await;
    }
}
