//! The store's load, its tasks and its nodes.

use super::parts::{ago, card, empty, out_of};
use super::{chart, link};
use crate::model::{Load, NodeInfo};
use crate::words::{now, number, seconds};
use maud::{Markup, html};

const NODES_SHOWN: usize = 200;

/// One large figure, with a bar if it has a limit.
pub fn gauge(label: &str, count: u64, limit: Option<u64>, note: &str) -> Markup {
    html! {
        div.card.body.figure {
            dt { (label) }
            dd.value { (out_of(count, limit)) }
            dd.quiet { (note) }
            @if let Some(limit) = limit { dd { (fullness(label, count, limit)) } }
        }
    }
}

fn fullness(label: &str, count: u64, limit: u64) -> Markup {
    chart::bar(label, &[("accent", count as f64 / limit.max(1) as f64)])
}

pub fn no_tasks() -> Markup {
    empty(
        "No tasks are declared",
        html! { "Declare one in " code { "towpath.toml" } " and restart the server. It then gets a form here." },
        Some("[tasks.greet]\ncommand = [\"echo\", \"Hello, {name}\"]\nparams.name = { type = \"string\" }"),
    )
}

pub fn tasks(load: &Load) -> Markup {
    let table = html! {
        table {
            thead { tr {
                th { "Task" } th.number { "Active" } th.number { "Latent" }
                th.number { "Items done" } th.number.minor { "Failed" } th.number.minor { "Job time" }
            } }
            tbody { @for (name, task) in &load.tasks {
                tr {
                    td.wide {
                        a.title href=(link::jobs_by("task", name)) { (name) }
                        @if !task.accepting { " " span.badge.held { "Full" } }
                    }
                    td.number { (out_of(task.active, task.limits.max_active)) }
                    td.number { (out_of(task.latent, task.limits.max_queued)) }
                    td.number { (number(task.totals.items_done)) }
                    td.number.minor.toned.failed[task.totals.items_failed > 0] { (number(task.totals.items_failed)) }
                    td.number.minor { (task.recent_job_seconds.map(seconds).unwrap_or_default()) }
                }
            } }
        }
    };
    card("Tasks", html! { a href="tasks" { "All tasks" } }, if load.tasks.is_empty() { no_tasks() } else { table })
}

pub fn nodes(nodes: &[NodeInfo]) -> Markup {
    let table = html! {
        table {
            thead { tr { th { "Node" } th { "Slots" } th.number { "Heartbeat" } } }
            tbody { @for node in nodes.iter().take(NODES_SHOWN) { (node_row(node)) } }
        }
    };
    let none = empty("No node is running", "Jobs wait until one is. Start one with:", Some("towpath work"));
    let count = out_of(nodes.len().min(NODES_SHOWN) as u64, (nodes.len() > NODES_SHOWN).then_some(nodes.len() as u64));
    card("Nodes", html! { span.quiet { (count) } }, if nodes.is_empty() { none } else { table })
}

/// A node holds more items than it has slots while it claims ahead.
pub fn busy_slots(node: &NodeInfo) -> u64 {
    node.running.min(node.slots.into())
}

fn node_row(node: &NodeInfo) -> Markup {
    let is_late = now().since(node.heartbeat) > node.lease.0;
    let (busy, slots) = (busy_slots(node), u64::from(node.slots));
    html! {
        tr #(format!("node-{}", node.id)) {
            td.wide {
                b.dot.(if is_late { "failed" } else { "done" }) { (node.host) }
                div.quiet {
                    "pid " (node.pid)
                    @for (pool, count) in &node.resources { " · " (pool) " × " (count) }
                    @for job in node.attends.iter().take(3) { " · " a href=(link::job(*job)) { "job " (job) } }
                }
            }
            td { div.meter {
                (fullness("Busy slots", busy, slots))
                span { (out_of(busy, Some(slots))) }
            } }
            td.number.quiet { @if is_late { span.badge.failed { "Late" } " " } (ago(node.heartbeat)) }
        }
    }
}
