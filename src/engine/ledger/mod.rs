//! The commit loop's view of the store: what it remembers between turns, and what it has yet to write in this one.
//!
//! Only one process writes at a time, and each commit logs what it changed. So whatever the log does not mention is
//! still as this process left it, and a busy node reads almost nothing back.

mod items;
mod jobs;
mod keys;
mod lanes;

pub(super) use jobs::no_such_job;

use crate::model::changes::Changes;
use crate::model::head::Head;
use crate::model::node::Node;
use crate::model::timer::Timer;
use crate::model::{NodeId, Result, Timestamp};
use crate::store::driver::{Access, Write};
use crate::store::{News, Store};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::time::{Duration, Instant};

/// A process that has seen no sign of another for this long presumes that there is no news, and saves a round trip.
const ALONE_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Ledger {
    /// For reads. A statement sees this turn's changes to a table only after they are flushed.
    pub store: Store,
    pub head: Head,
    /// The store's clock at the start of the turn.
    pub now: Timestamp,
    pub nodes: Vec<Node>,
    /// What this process would register as, if it is able to be a node.
    pub applicant: Option<Node>,
    pub me: Option<NodeId>,
    pub lanes: lanes::Lanes,
    /// Chores that this turn has caused. Those that it has no room for become timers.
    pub chores: VecDeque<Timer>,
    /// Rises with every change, so that a call that fails half-way can be told from one that changed nothing.
    pub edits: u64,
    jobs: jobs::Jobs,
    items: items::Items,
    keys: keys::Keys,
    /// Whether each is to be set or cleared.
    timers: BTreeMap<Timer, bool>,
    unsaved_nodes: BTreeSet<NodeId>,
    changes: Changes,
    /// The last commit that was seen, and this process's node as of then.
    seen: Option<(u64, Option<NodeId>)>,
    remembers: bool,
    had_company: Option<Instant>,
    /// Whether the turn began on the presumption that there is no news, and so fails if there is.
    pub is_presuming: bool,
    gossip: Gossip,
}

/// Commits that have been seen and not yet passed on.
#[derive(Default)]
pub(crate) struct Gossip {
    pub changes: Vec<Changes>,
    /// Some were missed, so any job may have changed.
    pub has_gap: bool,
    pub is_from_others: bool,
}

impl Ledger {
    pub fn new(store: Store, applicant: Option<Node>) -> Self {
        Self {
            store,
            head: Head::default(),
            now: Timestamp::default(),
            nodes: Vec::new(),
            applicant,
            me: None,
            lanes: Default::default(),
            chores: VecDeque::new(),
            edits: 0,
            jobs: Default::default(),
            items: Default::default(),
            keys: Default::default(),
            timers: BTreeMap::new(),
            unsaved_nodes: BTreeSet::new(),
            changes: Changes::default(),
            seen: None,
            remembers: false,
            had_company: None,
            is_presuming: false,
            gossip: Gossip::default(),
        }
    }

    /// Starts a transaction, and catches up with what others have committed.
    pub fn begin(&mut self, access: Access) -> Result<()> {
        (self.edits, self.is_presuming) = (0, false);
        match (access, self.seen) {
            (Access::Write { patience }, Some((turn, _))) if self.is_alone() => {
                self.is_presuming = self.store.begin_presuming(patience, turn)?;
            }
            _ => self.store.begin(access)?,
        }
        let news = self.seen.filter(|_| !self.is_presuming).map(|(turn, _)| self.store.news_since(turn)).transpose()?;
        if matches!(news, Some(News::Gap | News::Since(..))) {
            self.had_company = Some(Instant::now());
        }
        let mut has_node_news = false;
        match news {
            None | Some(News::None) => {}
            Some(News::Gap) => {
                self.forget();
                (self.gossip.has_gap, self.gossip.is_from_others) = (true, true);
            }
            Some(News::Since(all, head)) => {
                for changes in &all {
                    changes.runs.iter().flat_map(|run| run.jobs()).for_each(|job| self.jobs.forget(job));
                    has_node_news |= changes.has_node_news;
                }
                self.lanes.is_stirred |= all.iter().any(|changes| changes.has_new_work);
                self.seen = Some((head.turn, self.me));
                self.gossip.changes.extend(all);
                self.gossip.is_from_others = true;
                if self.remembers {
                    self.head = self.store.whole_head(*head, take(&mut self.head))?;
                }
            }
        }
        if !self.remembers {
            self.head = self.store.load_head()?;
            self.seen = Some((self.head.turn, self.me));
        }
        if has_node_news || !self.remembers {
            self.nodes = self.store.load_nodes()?;
        }
        self.remembers = true;
        self.now = self.store.now()?;
        // A process that neither runs nor changes jobs never needs the lanes.
        if self.applicant.is_some() || access != Access::Read {
            self.lanes.catch_up(&mut self.store, &self.head)?;
        }
        Ok(())
    }

    fn is_alone(&self) -> bool {
        self.remembers
            && self.nodes.iter().all(|node| Some(node.id) == self.me)
            && self.had_company.is_none_or(|seen| seen.elapsed() > ALONE_AFTER)
    }

    /// Ends the transaction, writing nothing if nothing was changed.
    pub fn commit(&mut self) -> Result<()> {
        if self.edits == 0 {
            self.store.confirm()?;
            self.store.rollback();
        } else {
            self.flush()?;
            self.changes.has_new_work = take(&mut self.lanes.has_new_work);
            self.store.save_turn(&self.head.advance(self.now), &self.changes)?;
            self.store.commit()?;
            self.seen = Some((self.head.turn, self.me));
            self.gossip.changes.push(take(&mut self.changes));
        }
        self.items.end_turn();
        self.keys = Default::default();
        Ok(())
    }

    /// Frees what the last turn loaded. It is apart from `commit` so that callers get their answers first.
    pub fn tidy(&mut self) {
        self.jobs.keep_only_running();
    }

    pub fn rollback(&mut self) {
        self.store.rollback();
        self.me = self.seen.and_then(|(_, me)| me);
        self.forget();
    }

    fn forget(&mut self) {
        self.remembers = false;
        (self.jobs, self.items, self.keys, self.lanes) = Default::default();
        (self.timers, self.chores, self.unsaved_nodes, self.changes) = Default::default();
    }

    pub fn take_gossip(&mut self) -> Gossip {
        take(&mut self.gossip)
    }

    fn flush(&mut self) -> Result<()> {
        // Keys go first, since letting go of one can change the job that follows.
        self.flush_keys()?;
        self.flush_jobs()?;
        self.flush_items()?;
        self.lanes.flush(&mut self.store)?;
        for chore in take(&mut self.chores) {
            self.set_timer(chore);
        }
        self.flush_timers()?;
        let unsaved = take(&mut self.unsaved_nodes);
        self.store.save_nodes(self.nodes.iter().filter(|node| unsaved.contains(&node.id)))
    }

    pub fn set_timer(&mut self, timer: Timer) {
        self.edits += 1;
        self.head.next_timer = Some(self.head.next_timer.map_or(timer.due, |next| next.min(timer.due)));
        self.timers.insert(timer, true);
    }

    pub fn clear_timer(&mut self, timer: Timer) {
        self.edits += 1;
        self.timers.insert(timer, false);
    }

    pub fn flush_timers(&mut self) -> Result<()> {
        let timers = take(&mut self.timers);
        for (write, is_set) in [(Write::Delete, false), (Write::Upsert, true)] {
            self.store.save_timers(write, timers.iter().filter(|(_, set)| **set == is_set).map(|(timer, _)| *timer))?;
        }
        Ok(())
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub fn my_node(&self) -> Option<&Node> {
        self.node(self.me?)
    }

    pub fn node_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        let node = self.nodes.iter_mut().find(|node| node.id == id)?;
        self.unsaved_nodes.insert(id);
        self.changes.has_node_news = true;
        self.edits += 1;
        Some(node)
    }

    pub fn will_save_node(&self, id: NodeId) -> bool {
        self.unsaved_nodes.contains(&id)
    }

    pub fn remove_node(&mut self, id: NodeId) -> Result<()> {
        self.node_mut(id);
        self.nodes.retain(|node| node.id != id);
        self.store.delete_node(id)
    }

    /// `None` deletes the record.
    pub fn save_record(&mut self, kind: &str, name: &str, value: Option<&impl Serialize>) -> Result<()> {
        self.edits += 1;
        self.store.save_record(kind, name, value)
    }
}
