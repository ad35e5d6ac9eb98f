//! The rows that processes share their state through: the log of commits, and nodes.

use super::Store;
use super::codec::{damaged, decode, record};
use super::driver::{Table, Type, Write};
use crate::model::changes::Changes;
use crate::model::head::{Head, WHOLE_EVERY};
use crate::model::node::Node;
use crate::model::{NodeId, Result};

/// A process that falls further behind than this reloads everything.
const TURNS_KEPT: u64 = 8 * WHOLE_EVERY;
const TRIM_EVERY: u64 = 128;

static TURNS: Table = Table {
    name: "turns",
    columns: &[("turn", Type::Int), ("changes", Type::Blob), ("head", Type::Blob)],
    key_columns: 1,
};
static NODES: Table = Table { name: "nodes", columns: &[("id", Type::Int), ("node", Type::Blob)], key_columns: 1 };

pub(crate) enum News {
    None,
    /// The head is as it was stored, and so may not be whole.
    Since(Vec<Changes>, Box<Head>),
    /// The log no longer reaches back to the turn that was asked about.
    Gap,
}

impl Store {
    pub fn load_head(&mut self) -> Result<Head> {
        let last = self.select("SELECT head FROM turns ORDER BY turn DESC LIMIT 1", &[], |row| row.record(0))?.pop();
        self.whole_head(last.unwrap_or_default(), Head::default())
    }

    /// Gives a stored head the accounts that it left out: from `earlier`, which is whole, if that is recent enough.
    pub fn whole_head(&mut self, mut head: Head, mut earlier: Head) -> Result<Head> {
        let Some(turn) = head.rest_is_in() else { return Ok(head) };
        if earlier.turn < turn {
            let rows = self.select("SELECT head FROM turns WHERE turn = $1", &[turn.into()], |row| row.record(0));
            earlier = rows?.pop().ok_or_else(|| damaged("the counters of some tasks are missing"))?;
        }
        head.fill_from(earlier);
        Ok(head)
    }

    pub fn news_since(&mut self, turn: u64) -> Result<News> {
        let (mut first, mut changes, mut head) = (None, Vec::new(), Vec::new());
        self.select("SELECT turn, changes, head FROM turns WHERE turn >= $1 ORDER BY turn", &[turn.into()], |row| {
            let number = row.number(0)?;
            first.get_or_insert(number);
            if number > turn {
                changes.push(row.record(1)?);
                row.bytes(2)?.clone_into(&mut head);
            }
            Ok(())
        })?;
        // A new store has no row for turn 0.
        Ok(match first.unwrap_or(0) {
            first if first != turn && (turn, first) != (0, 1) => News::Gap,
            _ if changes.is_empty() => News::None,
            _ => News::Since(changes, decode(&head)?),
        })
    }

    pub fn save_turn(&mut self, head: &Head, changes: &Changes) -> Result<()> {
        if head.turn.is_multiple_of(TRIM_EVERY) {
            self.connection()
                .execute("DELETE FROM turns WHERE turn < $1", &[head.turn.saturating_sub(TURNS_KEPT).into()])?;
        }
        self.write(&TURNS, Write::Insert, &[head.turn.into(), record(changes)?, record(head)?])
    }

    pub fn load_nodes(&mut self) -> Result<Vec<Node>> {
        self.select("SELECT node FROM nodes ORDER BY id", &[], |row| row.record(0))
    }

    pub fn save_nodes<'a>(&mut self, nodes: impl Iterator<Item = &'a Node>) -> Result<()> {
        let mut values = Vec::new();
        for node in nodes {
            values.extend([node.id.0.into(), record(node)?]);
        }
        self.write(&NODES, Write::Upsert, &values)
    }

    pub fn delete_node(&mut self, node: NodeId) -> Result<()> {
        self.write(&NODES, Write::Delete, &[node.0.into()])
    }
}
