//! Looking at items.

use crate::engine::{Engine, Snapshot};
use crate::model::item::{Item, Stage};
use crate::model::job::Job;
use crate::model::{ItemInfo, ItemState, JobId, Phase, Result, bounds, describe};
use crate::store::Chunk;
use bytes::Bytes;

/// Records are loaded this many at a time, and a page ends early once it holds this much.
const ITEMS_PER_READ: usize = 128;
const PAGE_BYTES: usize = 2 << 20;

/// Which of a job's items to list.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemFilter {
    /// In any of these states. Empty means all.
    pub states: Vec<ItemState>,
    /// With any of these numbers. Empty means all.
    pub numbers: Vec<u64>,
    /// With a higher number than this. For the next page, give the last item of this one.
    pub after: u64,
    /// The most to give, up to 10,000. The default is 100.
    pub limit: usize,
}

impl Default for ItemFilter {
    fn default() -> Self {
        Self { states: Vec::new(), numbers: Vec::new(), after: 0, limit: 100 }
    }
}

impl Engine {
    /// Lists one page of a job's items, in order. Only an empty page means the end.
    pub async fn items(&self, job: JobId, mut filter: ItemFilter) -> Result<Vec<ItemInfo>> {
        filter.numbers.sort_unstable();
        filter.numbers.dedup();
        let limit = filter.limit.min(bounds::PAGE_ROWS);
        self.read_job(job, move |snapshot, job| {
            let (mut page, mut bytes, mut after, mut chunk) = (Vec::new(), 0, filter.after, Chunk::default());
            while page.len() < limit && job.status.phase != Phase::Archived {
                let records = snapshot.next_records(&job, &filter, after, (limit - page.len()).min(ITEMS_PER_READ))?;
                let Some((last, _)) = records.last() else { break };
                after = *last;
                for (number, record) in records {
                    let state = describe::item_state(&job, number, record.as_ref());
                    if bytes >= PAGE_BYTES {
                        return Ok(page);
                    } else if filter.states.is_empty() || filter.states.contains(&state) {
                        let input = (!job.has_only_params())
                            .then(|| snapshot.store.input(job.id.item(number), &mut chunk))
                            .transpose()?;
                        bytes += input.as_deref().map_or(0, bounds::parsed_bytes)
                            + record.as_ref().map_or(0, |item| item.product.inline_bytes());
                        page.push(describe::item(&job, number, record, input.as_deref()));
                    }
                }
            }
            Ok(page)
        })
        .await
    }

    /// Gives the exact bytes of one page of inputs, from item number `after + 1` on. Only an empty page means the end.
    pub(crate) async fn inputs(&self, job: JobId, after: u64, limit: usize) -> Result<Vec<Bytes>> {
        self.read_job(job, move |snapshot, job| {
            let (mut page, mut bytes, mut chunk) = (Vec::new(), 0, Chunk::default());
            let total =
                if job.has_only_params() || job.status.phase == Phase::Archived { 0 } else { job.status.counts.total };
            for number in (after.saturating_add(1)..=total).take(limit.min(bounds::PAGE_ROWS)) {
                let input = snapshot.store.input(job.id.item(number), &mut chunk)?;
                bytes += input.len();
                page.push(input);
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            Ok(page)
        })
        .await
    }
}

impl Snapshot<'_> {
    /// The next items that may match, in order, each with its record if it has one.
    fn next_records(
        &mut self,
        job: &Job,
        filter: &ItemFilter,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Option<Item>)>> {
        let counts = job.status.counts;
        let numbers_from = |after: u64| (after.saturating_add(1)..=counts.total).take(limit);
        if !filter.numbers.is_empty() {
            let rest = &filter.numbers[filter.numbers.partition_point(|number| *number <= after)..];
            let numbers: Vec<_> = rest.iter().copied().filter(|number| *number <= counts.total).take(limit).collect();
            return Ok(numbers.iter().copied().zip(self.items(job, &numbers)?).collect());
        }
        if filter.states.is_empty() {
            let mut records = self.items_after(job, None, after, limit)?.into_iter().peekable();
            let with_record = |number| (number, records.next_if(|(next, _)| *next == number).map(|(_, item)| item));
            return Ok(numbers_from(after).map(with_record).collect());
        }
        let mut found = Vec::new();
        for state in &filter.states {
            let stages: &[_] = match state {
                ItemState::Done if counts.done > 0 => &[Stage::Done],
                ItemState::Failed if counts.failed > 0 => &[Stage::Failed],
                ItemState::Waiting => &[Stage::Due, Stage::Delayed],
                _ => &[],
            };
            for stage in stages {
                found.extend(
                    self.items_after(job, Some(*stage), after, limit)?
                        .into_iter()
                        .map(|(number, item)| (number, Some(item))),
                );
            }
            if *state == ItemState::Waiting {
                found.extend(numbers_from(after.max(counts.handed)).map(|number| (number, None)));
            } else if *state == ItemState::Running {
                let held = self.nodes()?.iter().flat_map(|node| node.leases.items());
                let mut numbers: Vec<_> =
                    held.filter(|held| held.job == job.id && held.item > after).map(|held| held.item).collect();
                numbers.sort_unstable();
                numbers.truncate(limit);
                found.extend(numbers.iter().copied().zip(self.items(job, &numbers)?));
            }
        }
        found.sort_by_key(|(number, _)| *number);
        found.dedup_by_key(|(number, _)| *number);
        found.truncate(limit);
        Ok(found)
    }
}
