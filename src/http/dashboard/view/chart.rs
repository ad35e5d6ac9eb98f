//! Bars and column charts as SVG. Lengths are percentages, so that they fit any width without stretching the text.

use crate::model::{ItemTimes, JobInfo};
use crate::words::{counted, number, seconds};
use maud::{Markup, html};

/// One column: its parts from the bottom up, each with the class that colours it.
pub struct Column {
    pub parts: Vec<(&'static str, u64)>,
    pub tip: String,
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// Shares of a whole, side by side. The first is the one that is announced.
pub fn bar(label: &str, shares: &[(&str, f64)]) -> Markup {
    let starts = shares.iter().scan(0.0, |end, (_, share)| Some(std::mem::replace(end, *end + share)));
    let announced = shares.first().map_or(0.0, |(_, share)| (share.min(1.0) * 100.0).floor());
    html! {
        svg.bar role="progressbar" aria-label=(label) aria-valuenow=(announced as u64) {
            @for ((tone, share), start) in shares.iter().zip(starts) {
                rect.(tone) x=(percent(start)) width=(percent(*share)) height="100%" {}
            }
        }
    }
}

pub fn progress(job: &JobInfo) -> Markup {
    let share = |count: u64| count as f64 / job.items.total.max(1) as f64;
    let failed = share(job.items.failed);
    // A running item's reported progress counts as done.
    let running = share(job.items.done + job.items.failed + job.items.running) - job.progress;
    bar("Progress", &[("done", (job.progress - failed).max(0.0)), ("failed", failed), ("running", running.max(0.0))])
}

/// `ticks` label the bottom edge, each at its share of the width.
pub fn columns(label: &str, columns: &[Column], ticks: &[(f64, String)]) -> Markup {
    let highest = columns.iter().map(|column| column.parts.iter().map(|(_, count)| count).sum()).max();
    let top = round_top(highest);
    let width = 1.0 / columns.len().max(1) as f64;
    html! {
        svg role="img" aria-label=(label) {
            @for (y, count) in [("0", top), ("50%", top / 2), ("100%", 0)] {
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                text x="-8" y=(y) dy="4" text-anchor="end" { (abbreviated(count)) }
            }
            @for (index, column) in columns.iter().enumerate() { (stack(column, index as f64 * width, width, top)) }
            @if highest.unwrap_or(0) == 0 { text x="50%" y="28%" text-anchor="middle" { "Nothing in this time" } }
            @for (x, words) in ticks {
                text x=(percent(*x)) y="100%" dy="18" text-anchor=(if *x < 1.0 { "middle" } else { "end" }) { (words) }
            }
        }
    }
}

fn stack(column: &Column, left: f64, width: f64, top: u64) -> Markup {
    /// One failure among thousands of successes must still show.
    const LEAST_HEIGHT: f64 = 0.015;
    let parts = column.parts.iter().filter(|(_, count)| *count > 0).scan(1.0, |y, (tone, count)| {
        let height = (*count as f64 / top as f64).max(LEAST_HEIGHT);
        *y -= height;
        Some((tone, *y, height))
    });
    html! {
        g {
            title { (column.tip) }
            rect.reach x=(percent(left)) width=(percent(width)) height="100%" {}
            @for (tone, y, height) in parts {
                rect.(tone) x=(percent(left + width * 0.12)) width=(percent(width * 0.76)) y=(percent(y))
                    height=(percent(height)) rx="1.5" {}
            }
        }
    }
}

/// The least round number, with a whole half, that is not below `highest`.
fn round_top(highest: Option<u64>) -> u64 {
    let rounds = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|digit| digit * 10u64.pow(power)));
    rounds.into_iter().find(|round| Some(*round) >= highest).unwrap_or(u64::MAX)
}

fn abbreviated(round: u64) -> String {
    match round {
        1_000_000.. => format!("{}M", number(round / 1_000_000)),
        1_000.. => format!("{}k", round / 1_000),
        _ => round.to_string(),
    }
}

pub fn histogram(times: &ItemTimes) -> Markup {
    /// Empty columns pad a narrow spread, so that one column never fills the chart.
    const LEAST_COLUMNS: usize = 6;
    let mut buckets = times.histogram.clone();
    while let Some((bound, _)) = buckets.last().copied().filter(|_| buckets.len() < LEAST_COLUMNS) {
        buckets.push((bound * 2.0, 0));
    }
    let column = |(bound, count): &(f64, u64)| Column {
        parts: vec![("accent", *count)],
        tip: format!("{} took up to {}", counted(*count, "item"), seconds(*bound)),
    };
    let ticks = buckets.iter().zip(1..).step_by(buckets.len().div_ceil(3).max(1));
    let ticks = ticks.map(|((bound, _), edge)| (f64::from(edge) / buckets.len() as f64, seconds(*bound)));
    columns("Items by the time they took", &buckets.iter().map(column).collect::<Vec<_>>(), &ticks.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_ends_on_a_round_number_that_holds_the_highest_column() {
        let tops = [None, Some(0), Some(3), Some(10), Some(11), Some(4_210)].map(round_top);
        assert_eq!(tops, [2, 2, 4, 10, 20, 6_000]);
    }
}
