//! The rows of jobs: each one's request with its status, and who depends on whom.

use super::Store;
use super::codec::{int, record};
use super::driver::{Row, Table, Type, Value, Write};
use super::requests::{RequestReader, block_end};
use crate::model::job::{Job, Status};
use crate::model::node::{Node, claimed_at};
use crate::model::{JobId, Phase, Result};
use rustc_hash::FxHashMap;

static STATUSES: Table = Table {
    name: "statuses",
    columns: &[("job", Type::Int), ("phase", Type::Int), ("status", Type::Blob)],
    key_columns: 1,
};
static DEPENDENTS: Table =
    Table { name: "dependents", columns: &[("job", Type::Int), ("dependent", Type::Int)], key_columns: 2 };

/// Rows of `jobs`, and rows of `statuses` with no spec, in one round trip.
macro_rules! select_jobs {
    ($requests:literal, $statuses:literal) => {
        concat!(
            "SELECT first, created, spec, members FROM jobs WHERE ",
            $requests,
            " UNION ALL SELECT job, NULL, NULL, status FROM statuses WHERE ",
            $statuses
        )
    };
}

impl Store {
    /// Passes on those of the jobs that exist, in no set order. `nodes` says which fresh jobs are running.
    pub fn load_jobs(&mut self, ids: &[JobId], nodes: &[Node], mut each: impl FnMut(Job)) -> Result<()> {
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        let (Some(&first), Some(&last)) = (ids.first(), ids.last()) else { return Ok(()) };
        let is_range = last.0 - first.0 == ids.len() as u64 - 1;
        let is_wanted = |id| if is_range { (first..=last).contains(&id) } else { ids.binary_search(&id).is_ok() };

        let (mut reader, mut statuses) = (RequestReader::default(), FxHashMap::<_, Status>::default());
        let mut sink = |_, row: &dyn Row| match row.blob(2)? {
            Some(_) => reader.read(row, is_wanted),
            None => {
                statuses.insert(row.job(0)?, row.record(3)?);
                Ok(())
            }
        };
        if is_range {
            let sql = select_jobs!("id BETWEEN $1 AND $3 AND first <= $2", "job BETWEEN $1 AND $2");
            self.connection().query(sql, &[&[first.into(), last.into(), block_end(last).into()]], &mut sink)?;
        } else {
            let jobs: Vec<_> = ids.iter().map(|id| int(id.0)).collect();
            let mut blocks: Vec<_> = ids.iter().map(|id| int(block_end(*id).0)).collect();
            blocks.dedup();
            let rows = [jobs.as_slice(), &blocks].concat();
            let sql = select_jobs!("id IN list($1)", "job IN list($2)");
            self.connection().query(sql, &[&[Value::Ints(&rows), Value::Ints(&jobs)]], &mut sink)?;
        }
        for (id, request) in reader.requests {
            let stored = statuses.remove(&id);
            let is_fresh = stored.is_none();
            each(Job { id, request, status: stored.unwrap_or_else(|| Status::fresh(claimed_at(nodes, id))), is_fresh });
        }
        Ok(())
    }

    pub fn save_statuses(&mut self, write: Write, jobs: &[&Job]) -> Result<()> {
        let mut values = Vec::with_capacity(jobs.len() * STATUSES.columns.len());
        for job in jobs {
            values.extend([job.id.into(), Value::Int(job.status.phase as i64), record(&job.status)?]);
        }
        self.write(&STATUSES, write, &values)
    }

    pub fn delete_jobs(&mut self, ids: &[JobId]) -> Result<()> {
        self.delete_requests(ids)?;
        self.write(&STATUSES, Write::Delete, &ids.iter().map(|id| Value::from(*id)).collect::<Vec<_>>())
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
