//! Draws a job's progress on the terminal's last line, and keeps it out of the way of everything else.

use super::{number, seconds};
use crate::model::{InputState, JobInfo};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use std::io::{self, IsTerminal};
use std::{collections::VecDeque, time::Duration, time::Instant};

/// A job that is over sooner needs no bar.
const FIRST_DRAWN_AFTER: Duration = Duration::from_millis(300);
pub(crate) const REDRAWN_EVERY: Duration = Duration::from_millis(200);
/// The rate is taken over this many changes in the count.
const SAMPLES: usize = 100;
const BAR_STEPS: u64 = 1_000;

/// There is one terminal, and any thread may have something to say on it.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

pub(crate) fn without_bar<T>(write: impl FnOnce() -> T) -> T {
    let bar = BAR.lock().clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Takes the bar away until the next update.
pub(crate) fn clear() {
    if let Some(bar) = BAR.lock().take() {
        bar.finish_and_clear();
    }
}

pub(crate) struct Progress {
    began: Instant,
    /// When each recent count of finished items was first seen.
    samples: VecDeque<(Instant, u64)>,
}

impl Progress {
    pub fn on_terminal() -> Option<Self> {
        io::stderr().is_terminal().then(|| Self { began: Instant::now(), samples: VecDeque::new() })
    }

    pub fn update(&mut self, job: &JobInfo) {
        let finished = job.items.done + job.items.failed;
        if self.samples.back().is_none_or(|(_, count)| *count != finished) {
            self.samples.push_back((Instant::now(), finished));
            self.samples.drain(..self.samples.len().saturating_sub(SAMPLES));
        }
        if self.began.elapsed() < FIRST_DRAWN_AFTER {
            return;
        }
        let bar = BAR.lock().get_or_insert_with(new_bar).clone();
        bar.update(|state| state.set_pos((job.progress * BAR_STEPS as f64) as u64));
        bar.set_message(self.words(job, finished));
    }

    fn words(&self, job: &JobInfo, finished: u64) -> String {
        let is_whole = job.input == InputState::Whole;
        let more = if is_whole { "" } else { "+" };
        let mut words = format!("job {}  {}/{}{more}", job.id, number(finished), number(job.items.total));
        if job.items.failed > 0 {
            words += &format!("  {} failed", number(job.items.failed));
        }
        if let Some((since, before)) = self.samples.front().filter(|(_, before)| *before < finished) {
            let rate = (finished - before) as f64 / since.elapsed().as_secs_f64();
            words += &match rate {
                10.0.. => format!("  {}/s", number(rate as u64)),
                1.0.. => format!("  {rate:.1}/s"),
                _ => format!("  {:.1}/min", rate * 60.0),
            };
            if is_whole {
                words += &format!("  {} left", seconds(job.items.total.saturating_sub(finished) as f64 / rate));
            }
        }
        if let Some(why) = job.waiting.as_ref().filter(|_| job.items.running == 0) {
            words += &format!("  {}", super::shortened(why, 200));
        }
        words
    }
}

fn new_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:24.cyan} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(Some(BAR_STEPS), ProgressDrawTarget::stderr()).with_style(style)
}

impl Drop for Progress {
    fn drop(&mut self) {
        clear();
    }
}
