//! Words how busy the store is, and its nodes.

use super::{Table, now, seconds};
use crate::model::{Load, NodeInfo};

pub(crate) fn load(load: &Load) -> String {
    let mut table = Table::new(&["TASK", "ACTIVE", "LATENT", "MAX_ACTIVE", "MAX_QUEUED", "ACCEPTING"]);
    let limit = |limit: Option<u64>| limit.map_or_else(|| "-".into(), |limit| limit.to_string());
    let tasks = load.tasks.iter().map(|(name, load)| (name.as_str(), load));
    for (name, load) in [("(all)", &load.total)].into_iter().chain(tasks) {
        table.row(&[
            name.into(),
            load.active.to_string(),
            load.latent.to_string(),
            limit(load.limits.max_active),
            limit(load.limits.max_queued),
            if load.accepting { "yes" } else { "no" }.into(),
        ]);
    }
    table.take()
}

pub(crate) fn nodes(nodes: &[NodeInfo]) -> String {
    let mut table = Table::new(&["NODE", "HOST", "PID", "SLOTS", "RUNNING", "HEARTBEAT", "RESOURCES", "TAKES"]);
    for node in nodes {
        let pools: Vec<_> = node.resources.iter().map(|(pool, devices)| format!("{pool}={devices}")).collect();
        let jobs = node.attends.iter().map(|job| format!("job {job}"));
        table.row(&[
            node.id.to_string(),
            node.host.clone(),
            node.pid.to_string(),
            node.slots.to_string(),
            node.running.to_string(),
            format!("{} ago", seconds(now().since(node.heartbeat).as_secs_f64())),
            if pools.is_empty() { "-".into() } else { pools.join(" ") },
            jobs.chain(node.tasks.iter().cloned()).collect::<Vec<_>>().join(", "),
        ]);
    }
    table.take()
}
