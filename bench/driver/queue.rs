//! Towpath as a queue to measure: an engine that only submits, replaced by one that also works while a worker is wanted.

use crate::method::{Arguments, BULK_JOBS, Queue, Result, batches, per_second};
use crate::work::Work;
use std::ops::Range;
use std::time::{Duration, Instant};
use towpath::{Engine, Submission};

pub struct Towpath {
    engine: Engine,
    work: Work,
    items_done_before: u64,
}

impl Towpath {
    pub async fn open(arguments: &Arguments) -> Result<Self> {
        let work = Work::new(arguments);
        let engine = work.engine(&arguments.store).slots(0).open().await?;
        Ok(Self { engine, work, items_done_before: 0 })
    }

    pub async fn close(&self) -> Result {
        Ok(self.engine.shutdown(Duration::from_secs(5)).await?)
    }

    async fn items_done(&self) -> Result<u64> {
        Ok(self.engine.load().await?.total.totals.items_done)
    }

    /// The seconds that jobs take to run when each waits for the one before it.
    pub async fn chain(&mut self, jobs: u64) -> Result<f64> {
        let mut last = self.engine.submit(self.work.submission(0)).await?.id;
        for number in 1..jobs {
            last = self.engine.submit(self.work.submission(number).after(last)).await?.id;
        }
        let started = Instant::now();
        self.start_worker().await?;
        self.engine.value::<()>(last).await?;
        let seconds = started.elapsed().as_secs_f64();
        self.stop_worker().await?;
        Ok(seconds)
    }

    pub async fn park_delayed(&self, jobs: u64) -> Result<f64> {
        self.park(jobs, |submission| submission.delay(Duration::from_secs(365 * 24 * 3600))).await
    }

    pub async fn park_blocked(&self, jobs: u64) -> Result<f64> {
        let gate = self.engine.submit(self.work.submission(0).pending()).await?.id;
        self.park(jobs, |submission| submission.after(gate)).await
    }

    async fn park(&self, jobs: u64, hold_back: impl Fn(Submission) -> Submission) -> Result<f64> {
        let started = Instant::now();
        for numbers in batches(jobs, BULK_JOBS) {
            self.engine.submit_all(numbers.map(|number| hold_back(self.work.submission(number)))).await?;
        }
        Ok(per_second(jobs, started))
    }
}

impl Queue for Towpath {
    async fn submit(&self, number: u64) -> Result {
        self.engine.submit(self.work.submission(number)).await?;
        Ok(())
    }

    async fn submit_bulk(&self, numbers: Range<u64>) -> Result {
        if self.work.items_per_job() > BULK_JOBS {
            for number in numbers {
                self.submit(number).await?;
            }
        } else {
            self.engine.submit_all(numbers.map(|number| self.work.submission(number))).await?;
        }
        Ok(())
    }

    async fn start_worker(&mut self) -> Result {
        self.items_done_before = self.items_done().await?;
        self.close().await?;
        self.engine = self.work.engine(self.engine.store().clone()).open().await?;
        Ok(())
    }

    async fn stop_worker(&mut self) -> Result {
        self.close().await?;
        self.engine = self.work.engine(self.engine.store().clone()).slots(0).open().await?;
        Ok(())
    }

    async fn is_drained(&self, items: u64) -> Result<bool> {
        Ok(self.items_done().await? - self.items_done_before >= items)
    }
}
