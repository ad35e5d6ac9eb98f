//! Finds jobs, newest first.

use super::Store;
use super::driver::Value;
use super::requests::{block_end, folder_hash};
use crate::model::{JobId, Phase, Result};
use std::{fmt::Write, ops::Range};

/// What a job must match. A part that is `None` matches any.
#[derive(Clone, Debug)]
pub(crate) struct Search<'a> {
    pub ids: Range<JobId>,
    pub task: Option<&'a str>,
    pub owner: Option<&'a str>,
    pub session: Option<&'a str>,
    pub name: Option<&'a str>,
    pub handle: Option<&'a str>,
    pub folder: Option<&'a [u8]>,
    /// The phase of its stored status, which fresh jobs lack. Jobs that share a row with a match may be given too.
    pub phase: Option<Phase>,
}

impl Default for Search<'_> {
    fn default() -> Self {
        let ids = JobId(0)..JobId(u64::MAX);
        Self { ids, task: None, owner: None, session: None, name: None, handle: None, folder: None, phase: None }
    }
}

/// The values that columns of `jobs` must have, the most selective first.
type Columns<'a> = Vec<(&'static str, Value<'a>)>;

impl Store {
    pub fn search(&mut self, search: &Search<'_>, limit: usize) -> Result<Vec<JobId>> {
        let texts = [
            ("handle", search.handle),
            ("name", search.name),
            ("session", search.session),
            ("owner", search.owner),
            ("task", search.task),
        ];
        if texts.iter().any(|(_, text)| text.is_some_and(|text| text.contains('\0'))) {
            return Ok(Vec::new());
        }
        let columns = texts.into_iter().filter_map(|(column, text)| Some((column, Value::Text(text?))));
        let columns: Vec<_> = columns.chain(search.folder.map(|folder| ("folder", folder_hash(folder)))).collect();

        // Statuses are the shortest way in, unless another index narrows the search more. COMPLETED has none of its own.
        let is_narrowest =
            |phase: &Phase| search.session.is_none() && (*phase != Phase::Completed || columns.is_empty());
        match search.phase.filter(is_narrowest) {
            Some(phase) => self.search_statuses(phase, &search.ids, columns, limit),
            None => self.search_requests(search, columns, limit),
        }
    }

    fn search_statuses(
        &mut self,
        phase: Phase,
        ids: &Range<JobId>,
        columns: Columns<'_>,
        limit: usize,
    ) -> Result<Vec<JobId>> {
        // The index leaves out COMPLETED, and is used only by a statement that says so.
        let indexed = if phase == Phase::Completed { "" } else { "phase <> 3 AND" };
        let mut sql =
            format!("SELECT job FROM statuses WHERE {indexed} phase = {} AND job >= $1 AND job < $2", phase as u8);
        let mut params = vec![ids.start.into(), ids.end.into(), limit.into()];
        for (column, value) in columns {
            params.push(value);
            let _ =
                write!(sql, " AND (SELECT {column} FROM jobs WHERE id >= job ORDER BY id LIMIT 1) = ${}", params.len());
        }
        self.select(&(sql + " ORDER BY job DESC LIMIT $3"), &params, |row| row.job(0))
    }

    fn search_requests(&mut self, search: &Search<'_>, columns: Columns<'_>, limit: usize) -> Result<Vec<JobId>> {
        let mut sql = String::from("SELECT first, id FROM jobs WHERE id >= $1 AND id <= $2 AND first < $3");
        let Range { start, end } = search.ids;
        let mut params = vec![start.into(), block_end(end).into(), end.into(), limit.into()];
        for (index, (column, value)) in columns.into_iter().enumerate() {
            params.push(value);
            // Only the first column, which is the most selective, may use its index.
            let hide_index = if index == 0 || column == "folder" { "" } else { " || ''" };
            let _ = write!(sql, " AND {column}{hide_index} = ${}", params.len());
        }
        if let Some(phase) = search.phase {
            let found = "SELECT 1 FROM statuses WHERE job BETWEEN first AND id";
            let _ = write!(sql, " AND ({found} AND phase = {} LIMIT 1) = 1", phase as u8);
        }
        let rows =
            self.select(&(sql + " ORDER BY id DESC LIMIT $4"), &params, |row| Ok(row.number(0)?..=row.number(1)?))?;
        Ok(rows
            .into_iter()
            .flat_map(Iterator::rev)
            .map(JobId)
            .filter(|id| search.ids.contains(id))
            .take(limit)
            .collect())
    }
}
