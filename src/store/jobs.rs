//! The rows of jobs: requests, statuses and who depends on whom.

use super::Store;
use super::codec::{decode, encode, int, record};
use super::driver::{Row, Table, Type, Value, Write};
use crate::model::job::{Job, Status};
use crate::model::node::{Node, claimed_at};
use crate::model::{JobId, Phase, Request, Result, Spec};
use bytes::Bytes;
use sha2::{Digest, Sha256};
use std::sync::Arc;

static JOBS: Table = Table {
    name: "jobs",
    columns: &[
        ("id", Type::Int),
        ("task", Type::Text),
        ("owner", Type::Text),
        ("session", Type::Text),
        ("name", Type::Text),
        ("handle", Type::Text),
        ("folder", Type::Blob),
        ("created", Type::Int),
        ("key", Type::Text),
        ("spec", Type::Blob),
        ("params", Type::Blob),
    ],
    key_columns: 1,
};
static STATUSES: Table = Table {
    name: "statuses",
    columns: &[("job", Type::Int), ("phase", Type::Int), ("status", Type::Blob)],
    key_columns: 1,
};
static DEPENDENTS: Table =
    Table { name: "dependents", columns: &[("job", Type::Int), ("dependent", Type::Int)], key_columns: 2 };

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!("SELECT id, created, key, spec, params, status FROM jobs LEFT JOIN statuses ON job = id ", $rest)
    };
}

/// Paths can be longer than an index allows.
pub(super) fn folder_hash(folder: &[u8]) -> Value<'static> {
    Value::Blob(Sha256::digest(folder)[..16].to_vec().into())
}

/// Jobs that lie side by side mostly have the same spec, which is then decoded once.
#[derive(Default)]
struct JobReader {
    last_spec: Option<(Vec<u8>, Arc<Spec>)>,
}

impl JobReader {
    fn read(&mut self, row: &dyn Row, nodes: &[Node]) -> Result<Job> {
        let (id, encoded) = (row.job(0)?, row.bytes(3)?);
        let spec = match &self.last_spec {
            Some((last, spec)) if last == encoded => spec.clone(),
            _ => self.last_spec.insert((encoded.to_vec(), decode(encoded)?)).1.clone(),
        };
        let (created, key, params) =
            (row.time(1)?, row.text(2)?.map(String::from), Bytes::copy_from_slice(row.bytes(4)?));
        let stored = row.blob(5)?;
        let status = stored.map_or_else(|| Ok(Status::fresh(claimed_at(nodes, id))), decode)?;
        Ok(Job { id, request: Arc::new(Request { spec, created, key, params }), status, is_fresh: stored.is_none() })
    }
}

impl Store {
    /// Passes on those of the jobs that exist, in no set order. `nodes` says which fresh jobs are running.
    pub fn load_jobs(&mut self, ids: &[JobId], nodes: &[Node], mut each: impl FnMut(Job)) -> Result<()> {
        let (Some(&first), Some(&last)) = (ids.first(), ids.last()) else { return Ok(()) };
        let mut reader = JobReader::default();
        let mut sink = |_, row: &dyn Row| reader.read(row, nodes).map(&mut each);
        if ids.is_sorted_by(|one, next| next.0.checked_sub(one.0) == Some(1)) {
            let sql = select_jobs!("AND job BETWEEN $1 AND $2 WHERE id BETWEEN $1 AND $2");
            return self.connection().query(sql, &[&[first.into(), last.into()]], &mut sink);
        }
        let ids: Vec<_> = ids.iter().map(|id| int(id.0)).collect();
        self.connection().query(select_jobs!("WHERE id IN list($1)"), &[&[Value::Ints(&ids)]], &mut sink)
    }

    pub fn save_requests(&mut self, write: Write, jobs: &[&Job]) -> Result<()> {
        let runs: Vec<_> = jobs.chunk_by(|one, next| Arc::ptr_eq(one.spec(), next.spec())).collect();
        let specs = runs.iter().map(|run| encode(run[0].spec())).collect::<Result<Vec<_>>>()?;
        let mut values = Vec::with_capacity(jobs.len() * JOBS.columns.len());
        for (job, encoded) in runs.iter().zip(&specs).flat_map(|(run, spec)| run.iter().map(move |job| (job, spec))) {
            let (request, spec) = (&job.request, job.spec());
            values.extend([
                job.id.into(),
                spec.task().map(|name| &**name).into(),
                spec.owner.as_deref().into(),
                spec.session.as_deref().into(),
                spec.name.as_deref().into(),
                spec.handle.as_deref().into(),
                spec.folder.as_deref().map(folder_hash).into(),
                request.created.into(),
                request.key.as_deref().into(),
                encoded.as_slice().into(),
                request.params.as_ref().into(),
            ]);
        }
        self.write(&JOBS, write, &values)
    }

    pub fn save_statuses(&mut self, write: Write, jobs: &[&Job]) -> Result<()> {
        let mut values = Vec::with_capacity(jobs.len() * STATUSES.columns.len());
        for job in jobs {
            values.extend([job.id.into(), Value::Int(job.status.phase as i64), record(&job.status)?]);
        }
        self.write(&STATUSES, write, &values)
    }

    pub fn delete_jobs(&mut self, ids: &[JobId]) -> Result<()> {
        let keys: Vec<_> = ids.iter().map(|id| Value::from(*id)).collect();
        self.write(&JOBS, Write::Delete, &keys)?;
        self.write(&STATUSES, Write::Delete, &keys)
    }

    /// Takes pairs of a job and one that depends on it.
    pub fn save_dependents(&mut self, write: Write, pairs: &[(JobId, JobId)]) -> Result<()> {
        let values: Vec<_> = pairs.iter().flat_map(|(job, dependent)| [(*job).into(), (*dependent).into()]).collect();
        self.write(&DEPENDENTS, write, &values)
    }

    pub fn dependents(&mut self, job: JobId, after: JobId, limit: usize) -> Result<Vec<JobId>> {
        let sql = "SELECT dependent FROM dependents WHERE job = $1 AND dependent > $2 ORDER BY dependent LIMIT $3";
        self.select(sql, &[job.into(), after.into(), limit.into()], |row| row.job(0))
    }

    /// One of the job's dependents that is in any of `phases`.
    pub fn dependent_in(&mut self, job: JobId, phases: impl Iterator<Item = Phase>) -> Result<Option<JobId>> {
        let phases: Vec<_> = phases.map(|phase| phase as i64).collect();
        let sql = "SELECT dependent FROM dependents WHERE job = $1 \
                   AND (SELECT phase FROM statuses WHERE statuses.job = dependent) IN list($2) LIMIT 1";
        Ok(self.select(sql, &[job.into(), Value::Ints(&phases)], |row| row.job(0))?.pop())
    }
}
