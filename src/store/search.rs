//! Finds jobs, newest first.

use super::Store;
use super::driver::Value;
use super::jobs::folder_hash;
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
    /// The phase of its stored status, which fresh jobs lack.
    pub phase: Option<Phase>,
}

impl Default for Search<'_> {
    fn default() -> Self {
        let ids = JobId(0)..JobId(u64::MAX);
        Self { ids, task: None, owner: None, session: None, name: None, handle: None, folder: None, phase: None }
    }
}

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

        // A phase other than COMPLETED has an index, which is the shortest way in unless a session narrows it more.
        let by_status = search.phase.filter(|phase| *phase != Phase::Completed && search.session.is_none());
        let (mut sql, id) = match (by_status, search.phase) {
            (Some(phase), _) => {
                let from = "SELECT job FROM statuses CROSS JOIN jobs WHERE id = job AND phase <> 3";
                (format!("{from} AND phase = {}", phase as u8), "job")
            }
            (None, Some(phase)) => (
                format!("SELECT id FROM jobs WHERE (SELECT phase FROM statuses WHERE job = id) = {}", phase as u8),
                "id",
            ),
            (None, None) => ("SELECT id FROM jobs WHERE 1 = 1".into(), "id"),
        };
        let mut params = vec![search.ids.start.into(), search.ids.end.into()];
        let _ = write!(sql, " AND {id} >= $1 AND {id} < $2");
        for (index, (column, value)) in columns.into_iter().enumerate() {
            params.push(value);
            // Only the first column, which is the most selective, may use its index.
            let hide_index = if index == 0 || column == "folder" { "" } else { " || ''" };
            let _ = write!(sql, " AND {column}{hide_index} = ${}", params.len());
        }
        params.push(limit.into());
        let _ = write!(sql, " ORDER BY {id} DESC LIMIT ${}", params.len());
        self.select(&sql, &params, |row| row.job(0))
    }
}
