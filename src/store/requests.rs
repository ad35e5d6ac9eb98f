//! The rows of requests. Small jobs that are created together share a row, since a row costs far more than its bytes.

use super::Store;
use super::codec::{decode, encode, int, record};
use super::driver::{Row, Table, Type, Value, Write};
use crate::model::{JobId, Request, Result, Spec};
use bytes::Bytes;
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};
use std::sync::Arc;

/// A block is always whole and aligned, so a job is in one of just two rows: its own, or that of its block's end.
const BLOCK_JOBS: usize = 16;
/// A block is read whole to get at one job.
const BLOCK_BYTES: usize = 8 * 1024;

static JOBS: Table = Table {
    name: "jobs",
    columns: &[
        ("id", Type::Int),
        ("first", Type::Int),
        ("task", Type::Text),
        ("owner", Type::Text),
        ("session", Type::Text),
        ("name", Type::Text),
        ("handle", Type::Text),
        ("folder", Type::Blob),
        ("created", Type::Int),
        ("spec", Type::Blob),
        ("members", Type::Blob),
    ],
    key_columns: 1,
};

type Member<'a> = (JobId, &'a Request);

pub(super) fn block_end(job: JobId) -> JobId {
    JobId(job.0 | (BLOCK_JOBS as u64 - 1))
}

/// Paths can be longer than an index allows.
pub(super) fn folder_hash(folder: &[u8]) -> Value<'static> {
    Value::Blob(Sha256::digest(folder)[..16].to_vec().into())
}

fn can_share_row((id, one): &Member<'_>, (next_id, next): &Member<'_>) -> bool {
    block_end(*id) == block_end(*next_id)
        && one.created == next.created
        && (Arc::ptr_eq(&one.spec, &next.spec) || one.spec == next.spec)
}

fn is_block(members: &[Member<'_>]) -> bool {
    members.len() == BLOCK_JOBS && members.iter().map(|(_, request)| request.params.len()).sum::<usize>() <= BLOCK_BYTES
}

#[derive(Default)]
pub(super) struct RequestReader {
    pub requests: Vec<(JobId, Arc<Request>)>,
    /// Jobs that lie side by side mostly have the same spec, which is then decoded once.
    last_spec: Option<(Vec<u8>, Arc<Spec>)>,
}

impl RequestReader {
    /// Takes a row of `first, created, spec, members`.
    pub fn read(&mut self, row: &dyn Row, is_wanted: impl Fn(JobId) -> bool) -> Result<()> {
        let (first, created, encoded) = (row.job(0)?, row.time(1)?, row.bytes(2)?);
        let spec = match &self.last_spec {
            Some((last, spec)) if last == encoded => spec,
            _ => &self.last_spec.insert((encoded.to_vec(), decode(encoded)?)).1,
        };
        let members: Vec<(Option<&str>, &[u8])> = row.record(3)?;
        for (id, (key, params)) in (first.0..).map(JobId).zip(members).filter(|(id, _)| is_wanted(*id)) {
            let (key, params) = (key.map(String::from), Bytes::copy_from_slice(params));
            self.requests.push((id, Arc::new(Request { spec: spec.clone(), created, key, params })));
        }
        Ok(())
    }
}

impl Store {
    /// Takes them in order of id.
    pub fn insert_requests(&mut self, requests: &[Member<'_>]) -> Result<()> {
        let mut values = Vec::new();
        for alike in requests.chunk_by(can_share_row) {
            let Request { spec, created, .. } = alike[0].1;
            let encoded = encode(spec)?;
            for members in alike.chunks(if is_block(alike) { BLOCK_JOBS } else { 1 }) {
                let first = members[0].0;
                values.extend([
                    first.plus(members.len() as u64 - 1).into(),
                    first.into(),
                    spec.task().map(|name| &**name).into(),
                    spec.owner.as_deref().into(),
                    spec.session.as_deref().into(),
                    spec.name.as_deref().into(),
                    spec.handle.as_deref().into(),
                    spec.folder.as_deref().map(folder_hash).into(),
                    (*created).into(),
                    Value::Blob(encoded.clone().into()),
                    record(&members.iter().map(|(_, request)| (&request.key, &request.params)).collect::<Vec<_>>())?,
                ]);
            }
        }
        self.write(&JOBS, Write::Insert, &values)
    }

    /// Other jobs that shared a block with these get rows of their own.
    pub fn delete_requests(&mut self, ids: &[JobId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let mut rows: FxHashSet<_> = ids.iter().copied().collect();
        let ends: FxHashSet<_> = ids.iter().map(|id| int(block_end(*id).0)).collect();
        let mut spared = RequestReader::default();
        let sql = "SELECT first, created, spec, members FROM jobs WHERE id IN list($1) AND first < id";
        let split = self.select(sql, &[Value::Ints(&Vec::from_iter(ends))], |row| {
            spared.read(row, |id| !rows.contains(&id))?;
            row.job(0).map(block_end)
        })?;
        rows.extend(split);
        let mut rows = Vec::from_iter(rows);
        rows.sort_unstable();
        self.write(&JOBS, Write::Delete, &rows.into_iter().map(Value::from).collect::<Vec<_>>())?;
        self.insert_requests(&spared.requests.iter().map(|(id, request)| (*id, &**request)).collect::<Vec<_>>())
    }
}
