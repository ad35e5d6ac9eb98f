//! Finds jobs through one index at a time, newest first.

use super::Store;
use super::driver::Value;
use super::requests::{block_end, folder_hash};
use crate::model::{JobId, Phase, Result};
use std::ops::Range;

/// What a job's request must have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Search<'a> {
    All,
    Task(&'a str),
    Owner(&'a str),
    Session(&'a str),
    Name(&'a str),
    Handle(&'a str),
    Folder(&'a [u8]),
}

impl Store {
    /// The newest matches below `before`.
    pub fn search(&mut self, search: Search<'_>, before: JobId, limit: usize) -> Result<Vec<JobId>> {
        let (condition, value) = match search {
            Search::All => ("", None),
            Search::Task(task) => ("AND task = $4", Some(task.into())),
            Search::Owner(owner) => ("AND owner = $4", Some(owner.into())),
            Search::Session(session) => ("AND session = $4", Some(session.into())),
            Search::Name(name) => ("AND name = $4", Some(name.into())),
            Search::Handle(handle) => ("AND handle = $4", Some(handle.into())),
            Search::Folder(folder) => ("AND folder = $4", Some(folder_hash(folder))),
        };
        // No stored text has a NUL, and PostgreSQL refuses to look for one.
        if matches!(value, Some(Value::Text(text)) if text.contains('\0')) {
            return Ok(Vec::new());
        }
        let sql =
            format!("SELECT first, id FROM jobs WHERE id <= $1 AND first < $2 {condition} ORDER BY id DESC LIMIT $3");
        let params: Vec<_> = [block_end(before).into(), before.into(), limit.into()].into_iter().chain(value).collect();
        let rows = self.select(&sql, &params, |row| Ok(row.number(0)?..=row.number(1)?))?;
        Ok(rows.into_iter().flat_map(Iterator::rev).map(JobId).filter(|id| *id < before).take(limit).collect())
    }

    pub fn newest(&mut self, search: Search<'_>) -> Result<Option<JobId>> {
        Ok(self.search(search, JobId::LAST, 1)?.pop())
    }

    /// The newest jobs among `ids` whose stored status has that phase. Fresh jobs have none.
    pub fn search_statuses(&mut self, phase: Phase, ids: Range<JobId>, limit: usize) -> Result<Vec<JobId>> {
        // The index leaves out COMPLETED, and is used only by a statement that says so.
        let indexed = if phase == Phase::Completed { "" } else { "phase <> 3 AND" };
        let sql = format!(
            "SELECT job FROM statuses WHERE {indexed} phase = {} AND job >= $1 AND job < $2 ORDER BY job DESC LIMIT $3",
            phase as u8
        );
        self.select(&sql, &[ids.start.into(), ids.end.into(), limit.into()], |row| row.job(0))
    }
}
