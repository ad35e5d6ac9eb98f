//! The rows of items: their inputs, in chunks, and their records.

use super::Store;
use super::codec::{damaged, decode, record};
use super::driver::{Row, Table, Type, Value, Write};
use crate::model::item::{Item, Stage};
use crate::model::{ItemId, JobId, Result};
use bytes::Bytes;

/// A chunk is read whole to get at one item, so it is kept small.
const CHUNK_ITEMS: usize = 512;
const CHUNK_BYTES: usize = 32 * 1024;

static INPUTS: Table = Table {
    name: "inputs",
    columns: &[("job", Type::Int), ("last", Type::Int), ("items", Type::Blob)],
    key_columns: 2,
};
static ITEMS: Table = Table {
    name: "items",
    columns: &[("job", Type::Int), ("item", Type::Int), ("stage", Type::Int), ("record", Type::Blob)],
    key_columns: 2,
};

/// The inputs of some items in a row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chunk {
    first: u64,
    inputs: Vec<Bytes>,
}

impl Chunk {
    pub fn get(&self, item: u64) -> Option<&Bytes> {
        self.inputs.get(usize::try_from(item.checked_sub(self.first)?).ok()?)
    }
}

fn numbered_item(row: &dyn Row) -> Result<(u64, Item)> {
    Ok((row.number(0)?, row.record(1)?))
}

impl Store {
    /// Appends to a job that has `earlier` items so far.
    pub fn save_inputs(&mut self, job: JobId, earlier: u64, mut inputs: &[Bytes]) -> Result<()> {
        let (mut values, mut last) = (Vec::new(), earlier);
        while !inputs.is_empty() {
            let mut bytes = 0;
            let fits = |input: &&Bytes| {
                bytes += input.len();
                bytes <= CHUNK_BYTES
            };
            let (chunk, rest) = inputs.split_at(inputs.iter().take(CHUNK_ITEMS).take_while(fits).count().max(1));
            (inputs, last) = (rest, last + chunk.len() as u64);
            values.extend([job.into(), last.into(), record(&chunk)?]);
        }
        self.write(&INPUTS, Write::Insert, &values)
    }

    /// Gives an item's input, from `chunk` if that has it, and otherwise from the chunk that it loads in its place.
    pub fn input(&mut self, id: ItemId, chunk: &mut Chunk) -> Result<Bytes> {
        if chunk.get(id.item).is_none() {
            let sql = "SELECT last, items FROM inputs WHERE job = $1 AND last >= $2 ORDER BY last LIMIT 1";
            let read = |row: &dyn Row| {
                let whole = Bytes::copy_from_slice(row.bytes(1)?);
                let inputs: Vec<_> =
                    decode::<Vec<&[u8]>>(&whole)?.into_iter().map(|input| whole.slice_ref(input)).collect();
                Ok(Chunk { first: (row.number(0)? + 1).saturating_sub(inputs.len() as u64), inputs })
            };
            *chunk = self.select(sql, &[id.job.into(), id.item.into()], read)?.pop().unwrap_or_default();
        }
        chunk
            .get(id.item)
            .cloned()
            .ok_or_else(|| damaged(format_args!("item {} of job {} has no input", id.item, id.job)))
    }

    pub fn save_items<'a>(&mut self, write: Write, items: impl Iterator<Item = (ItemId, &'a Item)>) -> Result<()> {
        let mut values = Vec::new();
        for (id, item) in items {
            values.extend([id.job.into(), id.item.into(), Value::Int(item.stage as i64), record(item)?]);
        }
        self.write(&ITEMS, write, &values)
    }

    /// Gives each item's record, if it has one.
    pub fn load_items(&mut self, ids: &[ItemId]) -> Result<Vec<Option<Item>>> {
        let sets: Vec<_> = ids.iter().map(|id| [id.job.into(), id.item.into()]).collect();
        let rows =
            self.select_each("SELECT record FROM items WHERE job = $1 AND item = $2", &sets, |row| row.record(0))?;
        Ok(rows.into_iter().map(|mut rows| rows.pop()).collect())
    }

    /// The first records after item number `after`, of any stage or of one.
    pub fn items_after(
        &mut self,
        job: JobId,
        stage: Option<Stage>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Item)>> {
        let (record, condition) = match stage {
            None => ("record", String::new()),
            Some(Stage::Done) => ("record", "AND stage = 0".into()),
            // The index leaves out stage 0, and is used only by a statement that says so. SQLite also passes it over
            // for a walk through all of the job's items, unless the record is fetched apart.
            Some(stage) => (
                "(SELECT record FROM items WHERE job = found.job AND item = found.item)",
                format!("AND stage <> 0 AND stage = {}", stage as u8),
            ),
        };
        let sql = format!(
            "SELECT item, {record} FROM items AS found WHERE job = $1 AND item > $2 {condition} ORDER BY item LIMIT $3"
        );
        self.select(&sql, &[job.into(), after.into(), limit.into()], numbered_item)
    }

    /// Deletes the inputs and records of the items after number `after`.
    pub fn delete_items(&mut self, job: JobId, after: u64) -> Result<()> {
        let params = [job.into(), after.into()];
        self.connection().execute("DELETE FROM items WHERE job = $1 AND item > $2", &params)?;
        self.connection().execute("DELETE FROM inputs WHERE job = $1 AND last > $2", &params)
    }
}
