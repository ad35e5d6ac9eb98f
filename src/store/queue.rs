//! The rows of work that is ready, or will be: lanes, their entries, and timers.

use super::Store;
use super::codec::{damaged, record};
use super::driver::{Row, Table, Type, Value, Write};
use crate::model::order::{Entry, Lane, LaneId};
use crate::model::timer::{Chore, Timer};
use crate::model::{JobId, Result};
use std::ops::Range;

static LANES: Table = Table { name: "lanes", columns: &[("id", Type::Int), ("lane", Type::Blob)], key_columns: 1 };
static READY: Table = Table {
    name: "ready",
    columns: &[
        ("lane", Type::Int),
        ("position", Type::Int),
        ("job", Type::Int),
        ("fresh", Type::Int),
        ("bytes", Type::Int),
        ("items", Type::Int),
    ],
    key_columns: 3,
};
static TIMERS: Table = Table {
    name: "timers",
    columns: &[("due", Type::Int), ("job", Type::Int), ("chore", Type::Int), ("item", Type::Int)],
    key_columns: 4,
};

fn entry(row: &dyn Row) -> Result<Entry> {
    let (lane, position, job) = (LaneId(row.number(0)?), row.number(1)?, row.job(2)?);
    Ok(Entry { lane, position, job, fresh: row.number(3)?, bytes: row.number(4)?, items: row.number(5)? })
}

fn timer_row(timer: Timer) -> [Value<'static>; 4] {
    [timer.due.into(), timer.job.into(), Value::Int(timer.chore as i64), timer.item.into()]
}

impl Store {
    /// The lanes that were opened after that one.
    pub fn load_lanes(&mut self, after: LaneId) -> Result<Vec<(LaneId, Lane)>> {
        self.select("SELECT id, lane FROM lanes WHERE id > $1", &[after.0.into()], |row| {
            Ok((LaneId(row.number(0)?), row.record(1)?))
        })
    }

    pub fn save_lanes<'a>(&mut self, lanes: impl Iterator<Item = (LaneId, &'a Lane)>) -> Result<()> {
        let mut values = Vec::new();
        for (id, lane) in lanes {
            values.extend([id.0.into(), record(lane)?]);
        }
        self.write(&LANES, Write::Insert, &values)
    }

    /// Deletes the lanes that have no entries, and gives them.
    pub fn close_empty_lanes(&mut self) -> Result<Vec<LaneId>> {
        let sql = "SELECT id FROM lanes WHERE (SELECT 1 FROM ready WHERE ready.lane = id LIMIT 1) IS NULL";
        let empty = self.select(sql, &[], |row| row.number(0).map(LaneId))?;
        self.write(&LANES, Write::Delete, &empty.iter().map(|lane| lane.0.into()).collect::<Vec<_>>())?;
        Ok(empty)
    }

    /// The first entries of each lane, up to its limit.
    pub fn lane_fronts(&mut self, limits: &[(LaneId, usize)]) -> Result<Vec<Vec<Entry>>> {
        let sets: Vec<_> = limits.iter().map(|(lane, limit)| [lane.0.into(), (*limit).into()]).collect();
        let sql = "SELECT lane, position, job, fresh, bytes, items FROM ready WHERE lane = $1 \
                   ORDER BY position, job LIMIT $2";
        self.select_each(sql, &sets, entry)
    }

    /// In each lane, the last runs of fresh jobs that begin within `positions`, the newest first.
    pub fn fresh_runs(&mut self, lanes: &[LaneId], positions: &Range<u64>, limit: usize) -> Result<Vec<Vec<Entry>>> {
        let sets: Vec<_> =
            lanes.iter().map(|lane| [lane.0, positions.start, positions.end, limit as u64].map(Value::from)).collect();
        let sql = "SELECT lane, position, job, fresh, bytes, items FROM ready WHERE lane = $1 \
                   AND position >= $2 AND position < $3 AND fresh > 0 ORDER BY position DESC LIMIT $4";
        self.select_each(sql, &sets, entry)
    }

    pub fn save_entries(&mut self, entries: impl Iterator<Item = Entry>) -> Result<()> {
        let row = |Entry { lane, position, job, fresh, bytes, items }| {
            [lane.0, position, job.0, fresh, bytes, items].map(Value::from)
        };
        self.write(&READY, Write::Upsert, &entries.flat_map(row).collect::<Vec<_>>())
    }

    pub fn delete_entries(&mut self, keys: impl Iterator<Item = (LaneId, u64, JobId)>) -> Result<()> {
        let key = |(lane, position, job): (LaneId, u64, JobId)| [lane.0, position, job.0].map(Value::from);
        self.write(&READY, Write::Delete, &keys.flat_map(key).collect::<Vec<_>>())
    }

    /// The timers that are due first.
    pub fn first_timers(&mut self, limit: usize) -> Result<Vec<Timer>> {
        let sql = "SELECT due, job, chore, item FROM timers ORDER BY due, job, chore, item LIMIT $1";
        self.select(sql, &[limit.into()], |row| {
            let chore =
                *Chore::ALL.get(row.number(2)? as usize).ok_or_else(|| damaged("a timer is of no known kind"))?;
            Ok(Timer { due: row.time(0)?, job: row.job(1)?, chore, item: row.number(3)? })
        })
    }

    pub fn has_timer(&mut self, timer: Timer) -> Result<bool> {
        let sql = "SELECT due FROM timers WHERE due = $1 AND job = $2 AND chore = $3 AND item = $4";
        Ok(!self.select(sql, &timer_row(timer), |_| Ok(()))?.is_empty())
    }

    pub fn save_timers(&mut self, write: Write, timers: impl Iterator<Item = Timer>) -> Result<()> {
        self.write(&TIMERS, write, &timers.flat_map(timer_row).collect::<Vec<_>>())
    }
}
