//! Loads and changes dedupe keys, and lets go of those whose jobs have ended.

use super::Ledger;
use crate::model::dedupe::{KeyState, scoped_key};
use crate::model::job::Job;
use crate::model::timer::{Chore, Timer};
use crate::model::{JobId, Result, Timestamp};
use std::{collections::BTreeMap, mem::take};

const FORGET_EVERY_MILLIS: i64 = 60_000;

#[derive(Default)]
pub(super) struct Keys {
    /// With whether each has been changed.
    known: BTreeMap<String, (KeyState, bool)>,
    /// Jobs that have ended, each with its key and the end of its cooldown. They are let go of in one batch.
    ended: Vec<(JobId, String, Option<Timestamp>)>,
}

impl Keys {
    pub fn note_end(&mut self, job: &Job, now: Timestamp) {
        if let Some(key) = job.request.key.as_ref().filter(|_| job.status.phase.is_finished()) {
            let cooldown = job.spec().policy.cooldown.unwrap_or_default();
            self.ended.push((
                job.id,
                scoped_key(job.spec(), key),
                job.status.has_succeeded().then(|| now + cooldown.0),
            ));
        }
    }
}

impl Ledger {
    pub fn load_keys<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let missing: Vec<_> = names.into_iter().filter(|name| !self.keys.known.contains_key(*name)).collect();
        for (name, state) in missing.iter().zip(self.store.load_keys(&missing)?) {
            self.keys.known.insert((*name).into(), (state, false));
        }
        Ok(())
    }

    pub fn key(&mut self, name: &str) -> Result<KeyState> {
        self.release_keys()?;
        self.load_keys([name])?;
        Ok(self.keys.known.get(name).map(|(state, _)| *state).unwrap_or_default())
    }

    pub fn set_key(&mut self, name: String, state: KeyState) {
        if let Some(expires) = state.expires().filter(|expires| *expires > self.now) {
            self.set_timer(Timer::shared(expires, FORGET_EVERY_MILLIS, Chore::ForgetKeys));
        }
        self.edits += 1;
        self.keys.known.insert(name, (state, true));
    }

    /// Frees or cools the keys of jobs that have ended, and lets their follow-ups go ahead.
    pub fn release_keys(&mut self) -> Result<()> {
        let ended = take(&mut self.keys.ended);
        self.load_keys(ended.iter().map(|(_, name, _)| name.as_str()))?;
        for (job, name, cools_at) in ended {
            let mut state = self.key(&name)?;
            let follow_up = state.leave(job, cools_at);
            self.set_key(name, state);
            let now = self.now;
            if let Some(follow_up) = follow_up
                && self.find(follow_up)?.is_some()
            {
                self.change(follow_up, |job| {
                    let extra = job.status.extra_mut();
                    extra.waits_for_key = false;
                    extra.not_before = extra.not_before.max(cools_at.filter(|cools_at| *cools_at > now));
                })?;
            }
        }
        Ok(())
    }

    pub fn flush_keys(&mut self) -> Result<()> {
        self.release_keys()?;
        let known = take(&mut self.keys.known);
        let changed = known.iter().filter(|(_, (_, is_changed))| *is_changed);
        self.store.save_keys(changed.map(|(name, (state, _))| (name.as_str(), *state)), self.now)
    }
}
