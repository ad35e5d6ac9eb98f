//! All that the store holds at one moment, read without any ledger's cache.

use crate::model::dedupe::{KeyState, scoped_key};
use crate::model::head::Head;
use crate::model::item::Item;
use crate::model::job::Job;
use crate::model::lease::Terms;
use crate::model::node::Node;
use crate::model::order::{Entry, Lane, LaneId};
use crate::model::timer::Timer;
use crate::model::{ItemId, JobId, NodeId, Phase, Result};
use crate::store::{Search, Store, driver::Access};
use std::collections::BTreeMap;

const ALL: usize = 1_000_000;

#[derive(Default)]
pub struct View {
    pub head: Head,
    pub nodes: Vec<Node>,
    pub jobs: BTreeMap<JobId, Job>,
    /// Every item that has been handed out, of the jobs that are not archived.
    pub items: BTreeMap<ItemId, Item>,
    pub lanes: BTreeMap<LaneId, Lane>,
    pub entries: Vec<Entry>,
    pub timers: Vec<Timer>,
    /// The keys of the jobs above.
    pub keys: BTreeMap<String, KeyState>,
}

impl View {
    pub fn read(store: &mut Store) -> Result<Self> {
        store.begin(Access::Read)?;
        let mut view = Self { head: store.load_head()?, nodes: store.load_nodes()?, ..Self::default() };
        let ids = store.search(Search::All, JobId::LAST, ALL)?;
        store.load_jobs(&ids, &view.nodes, |job| drop(view.jobs.insert(job.id, job)))?;
        for job in view.jobs.values().filter(|job| job.status.phase != Phase::Archived) {
            let records = match job.has_only_params() {
                true => job.status.only_item.iter().map(|item| (1, item.clone())).collect(),
                false => store.items_after(job.id, None, 0, ALL)?,
            };
            let unrecorded = (1..=job.status.counts.handed).map(|number| (number, Item::default()));
            view.items.extend(unrecorded.chain(records).map(|(number, item)| (job.id.item(number), item)));
        }
        view.lanes = store.load_lanes(Default::default())?.into_iter().collect();
        view.entries = store.lane_fronts(&view.lanes.keys().map(|id| (*id, ALL)).collect::<Vec<_>>())?.concat();
        view.timers = store.first_timers(ALL)?;
        let names: Vec<_> = view.jobs.values().filter_map(key_of).collect();
        let states = store.load_keys(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        view.keys = names.into_iter().zip(states).collect();
        store.rollback();
        Ok(view)
    }

    pub fn holders(&self, item: ItemId) -> impl Iterator<Item = (NodeId, &Terms)> {
        self.nodes.iter().filter_map(move |node| Some((node.id, node.leases.terms(item)?)))
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub fn items_of(&self, job: JobId) -> impl Iterator<Item = (&ItemId, &Item)> {
        self.items.range(job.item(0)..=job.item(u64::MAX))
    }
}

pub fn key_of(job: &Job) -> Option<String> {
    job.request.key.as_ref().map(|key| scoped_key(job.spec(), key))
}
