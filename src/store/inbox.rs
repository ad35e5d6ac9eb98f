//! The rows by which applications submit jobs inside their own transactions. Only PostgreSQL has them.

use super::Store;
use super::driver::Value;
use crate::model::{Result, Timestamp, bounds};
use std::time::Duration;

/// A row as the application wrote it.
pub(crate) struct Letter {
    pub id: i64,
    /// The size of its JSON, which is left out when that is too large.
    pub bytes: usize,
    pub params: Option<String>,
    pub items: Option<String>,
    pub key: Option<String>,
    pub cooldown: Option<Duration>,
    pub on_duplicate: Option<String>,
    pub priority: Option<i32>,
    pub session: Option<String>,
    pub owner: Option<String>,
    pub label: Option<String>,
    pub run_at: Option<Timestamp>,
}

impl Store {
    /// The tasks that have rows waiting. It hops from one to the next, so a long backlog costs nothing.
    pub fn inbox_tasks(&mut self) -> Result<Vec<String>> {
        let sql = "
            WITH RECURSIVE tasks (name) AS (
                SELECT min(task) FROM inbox WHERE refused IS NULL
                UNION ALL
                SELECT (SELECT min(task) FROM inbox WHERE refused IS NULL AND task > name) FROM tasks
                WHERE name IS NOT NULL
            ) SELECT name FROM tasks WHERE name IS NOT NULL LIMIT $1";
        self.select(sql, &[(2 * bounds::TASKS).into()], |row| Ok(row.text(0)?.unwrap_or_default().into()))
    }

    /// Locks and gives a task's oldest rows, passing over any that an application is changing.
    pub fn first_letters(&mut self, task: &str, limit: usize) -> Result<Vec<Letter>> {
        let sql = "
            SELECT id, bytes, CASE WHEN bytes <= $3 THEN params::text END, CASE WHEN bytes <= $3 THEN items::text END,
                key, (date_part('epoch', cooldown) * 1000)::bigint,
                on_duplicate, priority, session, owner, label, (date_part('epoch', run_at) * 1000)::bigint
            FROM (
                SELECT *, sum(bytes) OVER (ORDER BY id) - bytes AS before FROM (
                    SELECT * FROM inbox WHERE refused IS NULL AND task >= $1 AND task <= $1
                    ORDER BY task, id LIMIT $2 FOR UPDATE SKIP LOCKED
                ) oldest
            ) sized WHERE before < $3 ORDER BY id";
        self.select(sql, &[task.into(), limit.into(), bounds::INBOX_ROW_BYTES.into()], |row| {
            let text = |column| row.text(column).map(|text| text.map(str::to_owned));
            Ok(Letter {
                id: row.int(0)?.unwrap_or_default(),
                bytes: row.number(1)? as usize,
                params: text(2)?,
                items: text(3)?,
                key: text(4)?,
                cooldown: row.int(5)?.map(|millis| Duration::from_millis(millis.max(0) as u64)),
                on_duplicate: text(6)?,
                priority: row.int(7)?.map(|priority| priority as i32),
                session: text(8)?,
                owner: text(9)?,
                label: text(10)?,
                run_at: row.int(11)?.map(Timestamp::from_millis),
            })
        })
    }

    pub fn delete_letters(&mut self, ids: &[i64]) -> Result<()> {
        self.connection().execute("DELETE FROM inbox WHERE id IN list($1)", &[Value::Ints(ids)])
    }

    pub fn refuse_letter(&mut self, id: i64, reason: &str) -> Result<()> {
        let reason = reason.replace('\0', "\\0");
        self.connection()
            .execute("UPDATE inbox SET refused = $2 WHERE id = $1", &[Value::Int(id), Value::Text(&reason)])
    }
}
