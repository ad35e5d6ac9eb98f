//! Prints a job's items as the store records them, each exactly once, whichever process ran them.

use super::Transcript;
use crate::ItemFilter;
use crate::cli::backend::{Backend, PAGE_ITEMS, patiently};
use crate::cli::print::progress::{self, Progress};
use crate::cli::signals;
use crate::model::{Error, ErrorCode, ItemInfo, ItemState, JobId, JobInfo, Phase, Result};
use std::time::{Duration, Instant};
use tokio::time::timeout;

/// With this many unfinished items behind it, printing waits for them as `-k` would.
const MOST_GAPS: usize = 1 << 20;
/// The store is read no more often than this, unless the job's phase changes.
const SHORTEST_REST: Duration = Duration::from_millis(25);
const LONGEST_REST: Duration = Duration::from_secs(1);
const REST_PER_FRUITLESS_READ: u32 = 20;

/// When following ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// What has finished so far is printed.
    Now,
    /// The job has ended or been paused.
    Stopped,
    Ended,
}

pub(crate) struct Follower<'a> {
    backend: &'a Backend,
    /// Absent when the job is only to be watched.
    transcript: Option<Transcript<'a>>,
    keeps_order: bool,
    printed: u64,
    /// The highest item printed, and those below it that were unfinished, in order.
    highest: u64,
    gaps: Vec<u64>,
    /// The next finished item is waiting for an earlier one.
    is_held_up: bool,
}

impl<'a> Follower<'a> {
    pub fn new(backend: &'a Backend, transcript: Option<Transcript<'a>>, keeps_order: bool) -> Self {
        Self { backend, transcript, keeps_order, printed: 0, highest: 0, gaps: Vec::new(), is_held_up: false }
    }

    /// Whether standard output's reader has gone.
    pub fn is_unread(&self) -> bool {
        self.transcript.as_ref().is_some_and(|transcript| transcript.outlet.is_closed)
    }

    /// Gives the job, which is known to have existed, as it last stood. A caught signal or a closed pipe ends it early.
    pub async fn follow(&mut self, id: JobId, until: Until, progress: Option<Progress>) -> Result<JobInfo> {
        let followed = self.keep_up(id, until, progress).await;
        if followed.is_err() && self.backend.job(id).await.is_err_and(|error| error.code() == ErrorCode::NotFound) {
            return Err(Error::failed(format!(
                "job {id} was deleted before all of it had been read; unless someone removed it, give it a longer --keep"
            )));
        }
        followed
    }

    async fn keep_up(&mut self, id: JobId, until: Until, mut progress: Option<Progress>) -> Result<JobInfo> {
        let mut watch = self.backend.watch(id);
        loop {
            let is_signalled = signals::received().is_some();
            let job = patiently(|| self.backend.job(id)).await?;
            let is_over = until.is_met(&job);
            let wasted = self.catch_up(&job, is_over).await?;
            if is_over || is_signalled || self.is_unread() {
                return Ok(job);
            }
            let is_mid_line = self.transcript.as_ref().is_some_and(|transcript| transcript.outlet.is_mid_line);
            progress.iter_mut().filter(|_| !is_mid_line).for_each(|progress| progress.update(&job));
            let redraw = if progress.is_some() { progress::REDRAWN_EVERY } else { Duration::MAX };
            let news = async {
                let rest = (wasted * REST_PER_FRUITLESS_READ).clamp(SHORTEST_REST, LONGEST_REST);
                timeout(rest, watch.phase_changed()).await.unwrap_or(Ok(()))?;
                timeout(redraw, watch.changed()).await.unwrap_or(Ok(()))
            };
            tokio::select! {
                news = news => news?,
                _ = signals::heard(1) => {}
            }
        }
    }

    /// Prints what has finished, and gives the time that went on looking at unfinished items.
    async fn catch_up(&mut self, job: &JobInfo, is_last: bool) -> Result<Duration> {
        let finished = job.items.done + job.items.failed;
        let wasted = self.fill_gaps(job, finished).await?;
        let room = if self.keeps_order { 0 } else { MOST_GAPS };
        while self.is_behind(finished) {
            let limit = if self.is_held_up { 1 } else { PAGE_ITEMS };
            let page =
                self.finished_items(job.id, ItemFilter { after: self.highest, limit, ..ItemFilter::default() }).await?;
            for item in &page {
                let skipped = self.highest + 1..item.item;
                self.is_held_up = !is_last && skipped.clone().count() + self.gaps.len() > room;
                if self.is_held_up {
                    break;
                }
                self.gaps.extend(skipped.take(if is_last { 0 } else { room }));
                self.highest = item.item;
                self.print(job, item).await?;
            }
            if page.is_empty() || self.is_held_up {
                break;
            }
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.flush().await?;
        }
        Ok(wasted)
    }

    async fn fill_gaps(&mut self, job: &JobInfo, finished: u64) -> Result<Duration> {
        let (mut filled, mut wasted) = (Vec::new(), Duration::ZERO);
        let mut rest = std::mem::take(&mut self.gaps);
        for numbers in rest.chunks(PAGE_ITEMS) {
            let mut after = 0;
            while self.is_behind(finished) && Some(&after) != numbers.last() {
                let filter = ItemFilter { numbers: numbers.into(), after, limit: PAGE_ITEMS, ..ItemFilter::default() };
                let asked = Instant::now();
                let page = self.finished_items(job.id, filter).await?;
                let Some(last) = page.last() else {
                    wasted += asked.elapsed();
                    break;
                };
                after = last.item;
                for item in &page {
                    filled.push(item.item);
                    self.print(job, item).await?;
                }
            }
        }
        rest.retain(|gap| filled.binary_search(gap).is_err());
        self.gaps = rest;
        Ok(wasted)
    }

    fn is_behind(&self, finished: u64) -> bool {
        self.transcript.is_some() && self.printed < finished && !self.is_unread()
    }

    async fn finished_items(&self, id: JobId, filter: ItemFilter) -> Result<Vec<ItemInfo>> {
        let filter = ItemFilter { states: vec![ItemState::Done, ItemState::Failed], ..filter };
        patiently(|| self.backend.items(id, filter.clone())).await
    }

    async fn print(&mut self, job: &JobInfo, item: &ItemInfo) -> Result<()> {
        self.printed += 1;
        match &mut self.transcript {
            Some(transcript) => transcript.print(job, item).await,
            None => Ok(()),
        }
    }
}

impl Until {
    fn is_met(self, job: &JobInfo) -> bool {
        // A run that was taken for lost picks its job up again by itself.
        let is_paused = job.phase == Phase::Suspended && job.reason_code.as_deref() != Some("abandoned");
        match self {
            Self::Now => true,
            Self::Stopped => (job.phase.is_finished() || is_paused) && job.items.running == 0,
            Self::Ended => job.phase.is_finished(),
        }
    }
}
