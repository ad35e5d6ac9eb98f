//! Decides whether there is room to accept a job, and to start one.

use super::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

/// Limits on load, counted in jobs over all nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Limits {
    /// How many jobs may be worked on at once.
    pub max_active: Option<u64>,
    /// How many more may wait.
    pub max_queued: Option<u64>,
}

/// The kind of place that an accepted, unfinished job holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Active,
    /// It lacks only a slot or an active place.
    Ready,
    /// It cannot start yet: delayed, blocked or suspended.
    Parked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Places {
    pub active: u64,
    pub ready: u64,
    pub parked: u64,
}

impl Places {
    pub fn latent(self) -> u64 {
        self.ready + self.parked
    }

    pub fn shift(&mut self, place: Option<Place>, step: i64) {
        let count = match place {
            Some(Place::Active) => &mut self.active,
            Some(Place::Ready) => &mut self.ready,
            Some(Place::Parked) => &mut self.parked,
            None => return,
        };
        *count = count.saturating_add_signed(step);
    }
}

impl Limits {
    /// Refuses a job that would take `place`, if that would leave too many waiting.
    pub(crate) fn admit(self, mut places: Places, place: Place, whose: &dyn std::fmt::Display) -> Result<()> {
        let Some(max_queued) = self.max_queued else { return Ok(()) };
        let (active, latent) = (places.active, places.latent());
        places.shift(Some(place), 1);
        // Ready jobs for which an active place is free are about to leave the queue.
        let free = match self.max_active {
            Some(max_active) => max_active.saturating_sub(active),
            None => u64::from(max_queued == 0),
        };
        if places.parked + places.ready.saturating_sub(free) <= max_queued {
            return Ok(());
        }
        let message = format!(
            "{whose} is full, with {active} active and {latent} waiting (max_queued is {max_queued}); try again later"
        );
        Err(Error::new(ErrorCode::Full, message))
    }

    pub(crate) fn free_active(self, places: Places) -> u64 {
        self.max_active.map_or(u64::MAX, |max_active| max_active.saturating_sub(places.active))
    }

    pub(crate) fn check(self) -> Result<()> {
        match self.max_active {
            Some(0) => Err(Error::invalid("max_active must be above zero, or nothing could ever run")),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(max_active: Option<u64>, max_queued: u64, place: Place) -> u64 {
        let (limits, mut places) = (Limits { max_active, max_queued: Some(max_queued) }, Places::default());
        while limits.admit(places, place, &"it").is_ok() {
            places.shift(Some(place), 1);
        }
        places.latent()
    }

    #[test]
    fn ready_jobs_fill_both_limits() {
        assert_eq!(accepted(Some(4), 96, Place::Ready), 100);
        assert_eq!(accepted(Some(1), 0, Place::Ready), 1);
        assert_eq!(accepted(None, 100, Place::Ready), 100);
    }

    #[test]
    fn job_that_cannot_start_yet_needs_room_in_the_queue() {
        assert_eq!(accepted(Some(4), 2, Place::Parked), 2);
        assert_eq!(accepted(Some(1), 0, Place::Parked), 0);
    }
}
