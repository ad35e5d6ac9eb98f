//! Compares an input with the items that a job already has, in any order.

use super::Items;
use crate::model::{Error, Result};
use bytes::Bytes;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

/// A job's items, at 16 bytes each.
#[derive(Default)]
pub(crate) struct Known {
    hashers: [RandomState; 2],
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    hash: (u32, u32, u32),
    /// The item's number, or `MATCHED`, which sorts before its equals that are still unmatched.
    number: u32,
}

const MATCHED: u32 = 0;

pub(crate) enum Comparison {
    /// The input has every known item. These are its others, in its own order.
    Covers(Items),
    /// The input has this item, or more copies of it, and the job does not.
    Extra(Bytes),
    /// The input lacks `count` known items, of which this is the first.
    Lacks { number: u64, count: u64 },
}

impl Known {
    /// Adds the job's next item.
    pub fn push(&mut self, item: &[u8]) {
        let number = u32::try_from(self.entries.len() + 1).unwrap_or(u32::MAX);
        self.entries.push(Entry { number, ..self.entry(item) });
    }

    fn entry(&self, item: &[u8]) -> Entry {
        let [first, second] = self.hashers.each_ref().map(|hasher| hasher.hash_one(item));
        Entry { hash: ((first >> 32) as u32, first as u32, second as u32), number: MATCHED }
    }

    /// Reads `items` until the answer is certain. Others than the known ones are welcome only if the job `may_grow`.
    pub fn compare(mut self, mut items: Items, may_grow: bool) -> Result<Comparison> {
        self.entries.sort_unstable();
        let mut unmatched = self.entries.len() as u64;
        let mut others = Spool::new();
        while unmatched > 0 || !may_grow {
            let Some(item) = items.next().transpose()? else { break };
            if self.take(&item) {
                unmatched -= 1;
            } else if may_grow {
                others.push(&item).map_err(cannot_spool)?;
            } else {
                return Ok(Comparison::Extra(item));
            }
        }
        Ok(match self.entries.iter().map(|entry| entry.number).filter(|number| *number != MATCHED).min() {
            Some(number) => Comparison::Lacks { number: number.into(), count: unmatched },
            None => Comparison::Covers(Box::new(others.replay().map_err(cannot_spool)?.chain(items))),
        })
    }

    fn take(&mut self, item: &[u8]) -> bool {
        let wanted = self.entry(item);
        let place = self.entries.partition_point(|entry| *entry <= wanted);
        let found = self.entries.get_mut(place).filter(|entry| entry.hash == wanted.hash);
        found.map(|entry| entry.number = MATCHED).is_some()
    }
}

/// Items put aside on disk.
struct Spool {
    file: BufWriter<tempfile::SpooledTempFile>,
    count: u64,
}

impl Spool {
    const BYTES_IN_MEMORY: usize = 1024 * 1024;

    fn new() -> Self {
        Self { file: BufWriter::new(tempfile::spooled_tempfile(Self::BYTES_IN_MEMORY)), count: 0 }
    }

    fn push(&mut self, item: &[u8]) -> io::Result<()> {
        self.count += 1;
        self.file.write_all(&item.len().to_ne_bytes())?;
        self.file.write_all(item)
    }

    fn replay(self) -> io::Result<impl Iterator<Item = Result<Bytes>>> {
        let mut file = BufReader::new(self.file.into_inner()?);
        file.rewind()?;
        let mut next = move || {
            let mut length = 0usize.to_ne_bytes();
            file.read_exact(&mut length)?;
            let mut item = vec![0; usize::from_ne_bytes(length)];
            file.read_exact(&mut item).map(|()| item.into())
        };
        Ok((0..self.count).map(move |_| next().map_err(cannot_spool)))
    }
}

fn cannot_spool(error: io::Error) -> Error {
    Error::failed(format!("cannot keep the new items in {}: {error}", std::env::temp_dir().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(known: &str, input: &'static str, may_grow: bool) -> String {
        let mut job = Known::default();
        known.as_bytes().chunks(1).for_each(|item| job.push(item));
        let items = Box::new(input.as_bytes().chunks(1).map(|item| Ok(Bytes::from_static(item))));
        match job.compare(items, may_grow).unwrap() {
            Comparison::Covers(rest) => rest.map(|item| char::from(item.unwrap()[0])).collect(),
            Comparison::Extra(item) => format!("extra {}", char::from(item[0])),
            Comparison::Lacks { number, count } => format!("lacks {count} from {number}"),
        }
    }

    #[test]
    fn order_does_not_count_but_copies_do() {
        assert_eq!(compare("abac", "caab", false), "");
        assert_eq!(compare("abac", "aabbc", false), "extra b");
        assert_eq!(compare("abac", "ab", false), "lacks 2 from 3");
    }

    #[test]
    fn cut_input_gains_what_it_lacked_in_the_new_order() {
        assert_eq!(compare("ab", "xbyaaz", true), "xyaz");
        assert_eq!(compare("", "xy", true), "xy");
        assert_eq!(compare("ab", "xb", true), "lacks 1 from 1");
    }
}
