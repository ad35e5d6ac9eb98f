//! Gathers writes to different tables into one statement, since each statement costs the server a reply.

use super::request::{Param, Request};
use crate::store::driver::{Table, Value, Write, names};
use rustc_hash::FxHashMap;
use std::sync::Arc;

const MOST_SPELLINGS: usize = 1024;

/// A write's table and kind, and whether it has just one row.
type Shape = (&'static str, Write, bool);

#[derive(Default)]
pub(super) struct Writes {
    shapes: Vec<Shape>,
    tables: Vec<&'static Table>,
    params: Vec<Param>,
    spellings: FxHashMap<Vec<Shape>, Arc<str>>,
}

impl Writes {
    /// The parts of one statement do not see each other, so a table can be in it only once.
    pub fn touches(&self, table: &Table) -> bool {
        self.tables.iter().any(|written| written.name == table.name)
    }

    pub fn add(&mut self, table: &'static Table, write: Write, values: &[Value<'_>]) {
        let columns = table.written(write);
        let is_single = values.len() == columns.len();
        self.params.extend(columns.iter().enumerate().map(|(index, (_, kind))| match values.get(index) {
            Some(value) if is_single => Param::typed(*kind, value),
            _ => Param::array(*kind, values.iter().skip(index).step_by(columns.len())),
        }));
        self.shapes.push((table.name, write, is_single));
        self.tables.push(table);
    }

    pub fn take(&mut self) -> Option<Request> {
        let sql = match self.spellings.get(&self.shapes) {
            Some(sql) => sql.clone(),
            None => {
                let sql = self.spell()?;
                if self.spellings.len() >= MOST_SPELLINGS {
                    self.spellings.clear();
                }
                self.spellings.insert(self.shapes.clone(), sql.clone());
                sql
            }
        };
        let params = std::mem::take(&mut self.params);
        self.clear();
        Some(Request { sql, params })
    }

    pub fn clear(&mut self) {
        self.shapes.clear();
        self.tables.clear();
        self.params.clear();
    }

    fn spell(&self) -> Option<Arc<str>> {
        let mut numbers = 1..;
        let parts = self.tables.iter().zip(&self.shapes);
        let mut parts: Vec<_> = parts.map(|(table, shape)| spell_part(table, *shape, &mut numbers)).collect();
        let last = parts.pop()?;
        let others: Vec<_> = parts.iter().enumerate().map(|(index, part)| format!("w{index} AS ({part})")).collect();
        Some(if others.is_empty() { last } else { format!("WITH {} {last}", others.join(", ")) }.into())
    }
}

fn spell_part(table: &Table, (name, write, is_single): Shape, numbers: impl Iterator<Item = usize>) -> String {
    let columns = names(table.written(write));
    let params: Vec<_> = numbers.take(table.written(write).len()).map(|number| format!("${number}")).collect();
    let rows = if is_single { params.join(", ") } else { format!("unnest({})", params.join("), unnest(")) };
    let insert = format!("INSERT INTO {name} ({columns}) SELECT {rows}");
    match (write, &params[..]) {
        (Write::Insert, _) => insert,
        (Write::Upsert, _) => format!("{insert} {}", table.on_conflict()),
        (Write::Delete, _) if is_single => format!("DELETE FROM {name} WHERE ({columns}) = ({rows})"),
        (Write::Delete, [keys]) => format!("DELETE FROM {name} WHERE {columns} = ANY({keys})"),
        // Written as a join, this would scan the whole table whenever the planner takes it to be small.
        (Write::Delete, _) => {
            let keys = table.keys().iter().map(|(key, _)| format!("k.{key}")).collect::<Vec<_>>().join(", ");
            format!(
                "DELETE FROM {name} WHERE ctid = ANY(ARRAY(
                    SELECT (SELECT ctid FROM {name} WHERE ({columns}) = ({keys})) FROM (SELECT {rows}) k({columns})))"
            )
        }
    }
}
