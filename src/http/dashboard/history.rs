//! The last day of the store's item counts, sampled for the throughput chart.

use crate::engine::Engine;
use crate::model::{Timestamp, Totals};
use crate::words::now;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

const TICK_MILLIS: i64 = 5_000;
pub(super) const COLUMNS: i64 = 60;
const TICKS_KEPT: usize = (86_400_000 / TICK_MILLIS) as usize;

/// Items done, attempts retried, and items given up on.
pub(super) type Counts = [u64; 3];

/// Each sample is the number of its tick since the epoch, with the counts at that tick's start.
#[derive(Default)]
pub(in crate::http) struct History(Mutex<VecDeque<(i64, Counts)>>);

impl History {
    /// Samples for as long as the history is in use.
    pub fn start(engine: Engine) -> Arc<Self> {
        let history = Arc::<Self>::default();
        let weak = Arc::downgrade(&history);
        tokio::spawn(async move {
            while let Some(history) = weak.upgrade() {
                // While the store is out of reach there are no samples, and the next one makes up for them.
                if let Ok(load) = engine.load().await {
                    history.add(now(), load.total.totals);
                }
                drop(history);
                let until_next = TICK_MILLIS - now().as_millis().rem_euclid(TICK_MILLIS);
                tokio::time::sleep(Duration::from_millis(until_next.unsigned_abs())).await;
            }
        });
        history
    }

    fn add(&self, now: Timestamp, totals: Totals) {
        let (mut samples, tick) = (self.0.lock(), now.as_millis() / TICK_MILLIS);
        // The clock may have been set back.
        while samples.pop_back_if(|(last, _)| *last >= tick).is_some() {}
        if samples.len() == TICKS_KEPT {
            samples.pop_front();
        }
        samples.push_back((tick, counts(totals)));
    }

    /// What happened in each column of `span`, the oldest first. The last column runs up to `totals`, read `now`.
    pub fn columns(&self, span: Duration, now: Timestamp, totals: Totals) -> Vec<Counts> {
        let (samples, latest) = (self.0.lock(), counts(totals));
        let ticks = (span.as_millis() as i64 / COLUMNS / TICK_MILLIS).max(1);
        let last_start = now.as_millis() / TICK_MILLIS / ticks * ticks;
        let at = |tick: i64| {
            let index = samples.partition_point(|(sampled, _)| *sampled <= tick).saturating_sub(1);
            samples.get(index).map_or(latest, |(_, counts)| *counts)
        };
        let edges: Vec<_> = (0..COLUMNS).rev().map(|back| at(last_start - back * ticks)).chain([latest]).collect();
        edges.array_windows().map(|[start, end]| std::array::from_fn(|n| end[n].saturating_sub(start[n]))).collect()
    }
}

fn counts(totals: Totals) -> Counts {
    [totals.items_done, totals.retries, totals.items_failed]
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIVE_MINUTES: Duration = Duration::from_secs(300);

    fn at(tick: i64) -> Timestamp {
        Timestamp::from_millis(tick * TICK_MILLIS + 3)
    }

    fn done(items_done: u64) -> Totals {
        Totals { items_done, ..Totals::default() }
    }

    #[test]
    fn work_from_before_the_first_sample_is_in_no_column() {
        let history = History::default();
        history.add(at(1_000), done(9_000));
        history.add(at(1_001), done(9_007));
        let columns = history.columns(FIVE_MINUTES, at(1_001), done(9_009));
        assert_eq!(columns[57..], [[0, 0, 0], [7, 0, 0], [2, 0, 0]]);
        assert_eq!(columns.iter().map(|[done, ..]| done).sum::<u64>(), 9);
    }

    #[test]
    fn only_a_day_of_samples_is_kept() {
        let history = History::default();
        (0..TICKS_KEPT as i64 + 50).for_each(|tick| history.add(at(tick), done(tick as u64)));
        assert_eq!(history.0.lock().len(), TICKS_KEPT);
    }
}
