//! Draws jobs that depend on each other as a graph, from left to right.

use super::link;
use super::parts::{capitalized, card, cut, tone};
use crate::model::{JobId, JobInfo};
use crate::words::{number, work};
use maud::{Markup, html};
use std::collections::{BTreeMap, BTreeSet};

const WIDTH: usize = 172;
const HEIGHT: usize = 66;
const COLUMN_GAP: usize = 48;
const ROW_GAP: usize = 16;
const MARGIN: usize = 20;

/// The pipeline that `member` belongs to among `jobs`, or nothing if it stands alone.
pub fn pipeline(jobs: &[JobInfo], member: JobId, current: Option<JobId>) -> Markup {
    let steps = connected(jobs, member);
    let columns = columns(&steps);
    let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut corners = BTreeMap::new();
    for (column, ids) in columns.iter().enumerate() {
        let top = MARGIN + (rows - ids.len()) * (HEIGHT + ROW_GAP) / 2;
        let left = MARGIN + column * (WIDTH + COLUMN_GAP);
        corners.extend(ids.iter().enumerate().map(|(row, id)| (*id, (left, top + row * (HEIGHT + ROW_GAP)))));
    }
    let placed = || steps.values().filter_map(|job| Some((*job, *corners.get(&job.id)?)));
    let is_partial = steps.values().flat_map(|job| &job.after).any(|earlier| !steps.contains_key(earlier));
    html! {
        @if steps.len() > 1 {
            (card("Pipeline", html! { @if is_partial { span.quiet { "Some earlier jobs are not shown" } } }, html! {
                div.scroll {
                    svg.graph width=(columns.len() * (WIDTH + COLUMN_GAP) - COLUMN_GAP + 2 * MARGIN)
                        height=(rows * (HEIGHT + ROW_GAP) - ROW_GAP + 2 * MARGIN) {
                        @for (job, to) in placed() {
                            @for from in job.after.iter().filter_map(|id| corners.get(id)) { (arrow(*from, to)) }
                        }
                        @for (job, corner) in placed() { (step(job, corner, current == Some(job.id))) }
                    }
                }
            }))
        }
    }
}

fn connected(jobs: &[JobInfo], member: JobId) -> BTreeMap<JobId, &JobInfo> {
    let mut neighbours: BTreeMap<JobId, Vec<JobId>> = jobs.iter().map(|job| (job.id, Vec::new())).collect();
    for (job, earlier) in jobs.iter().flat_map(|job| job.after.iter().map(|earlier| (job.id, *earlier))) {
        let Some(followers) = neighbours.get_mut(&earlier) else { continue };
        followers.push(job);
        neighbours.entry(job).or_default().push(earlier);
    }
    let (mut reached, mut next) = (BTreeSet::new(), vec![member]);
    while let Some(id) = next.pop() {
        reached.insert(id);
        next.extend(neighbours.remove(&id).unwrap_or_default());
    }
    jobs.iter().filter(|job| reached.contains(&job.id)).map(|job| (job.id, job)).collect()
}

/// Each job goes one column past the last that it depends on, all of which have lower ids.
fn columns(steps: &BTreeMap<JobId, &JobInfo>) -> Vec<Vec<JobId>> {
    let (mut depths, mut columns) = (BTreeMap::<JobId, usize>::new(), Vec::<Vec<JobId>>::new());
    for job in steps.values() {
        let depth = job.after.iter().filter_map(|id| depths.get(id)).max().map_or(0, |depth| depth + 1);
        depths.insert(job.id, depth);
        match columns.get_mut(depth) {
            Some(column) => column.push(job.id),
            None => columns.push(vec![job.id]),
        }
    }
    columns
}

fn arrow(from: (usize, usize), to: (usize, usize)) -> Markup {
    let ((x1, y1), (x2, y2)) = ((from.0 + WIDTH, from.1 + HEIGHT / 2), (to.0 - 2, to.1 + HEIGHT / 2));
    let (bend_start, bend) = (to.0 - COLUMN_GAP, to.0 - COLUMN_GAP / 2);
    html! { path d=(format!("M{x1} {y1}H{bend_start}C{bend} {y1} {bend} {y2} {} {y2}H{x2}m-5-4 5 4-5 4", x2 - 6)) {} }
}

fn step(job: &JobInfo, (x, y): (usize, usize), is_current: bool) -> Markup {
    let (name, track) = (job.label.clone().unwrap_or_else(|| work(job)), WIDTH - 24);
    html! {
        a.(tone(job.phase)) href=(link::job(job.id)) aria-current=[is_current.then_some("true")] {
            title { "Job " (job.id) ": " (cut(&name, 200)) }
            g transform=(format!("translate({x} {y})")) {
                rect.box width=(WIDTH) height=(HEIGHT) rx="8" {}
                circle cx="16" cy="18" r="4" {}
                text.name x="27" y="22" { (cut(&name, 16)) }
                text x="12" y="41" { (capitalized(&tone(job.phase))) }
                @if job.items.total > 1 {
                    text x=(WIDTH - 12) y="41" text-anchor="end" {
                        (number(job.items.done)) "/" (number(job.items.total))
                    }
                }
                rect.track x="12" y="50" width=(track) height="4" rx="2" {}
                rect x="12" y="50" width=((job.progress * track as f64) as usize) height="4" rx="2" {}
            }
        }
    }
}
