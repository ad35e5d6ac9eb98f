//! What every driver must do. Each driver's tests run all of it.

use super::*;
use crate::model::{Content, Part};
use crate::store::{Location, driver::Database, files, files::Files, open};
use std::{io::Read, sync::Arc, sync::Barrier, thread};

static KEYS: Table = Table {
    name: "keys",
    columns: &[("name", Type::Text), ("expires", Type::Int), ("state", Type::Blob)],
    key_columns: 1,
};
static DEPENDENTS: Table =
    Table { name: "dependents", columns: &[("job", Type::Int), ("dependent", Type::Int)], key_columns: 2 };

pub(super) fn check(location: &Location) {
    eight_who_start_together_migrate_once_and_write_in_turn(location);
    let database = open(location, None).unwrap();
    rows_come_back_as_written_in_byte_order(&*database);
    lists_sets_and_deletes_find_their_rows(&*database);
    a_reader_keeps_its_snapshot_and_a_failed_writer_keeps_nothing(&*database);
    files_come_back_whole_and_by_range(database.files());
}

fn eight_who_start_together_migrate_once_and_write_in_turn(location: &Location) {
    let start = Barrier::new(8);
    let count = || {
        start.wait();
        let mut connection = open(location, None).unwrap().connect().unwrap();
        for _ in 0..25 {
            connection.begin(WRITE).unwrap();
            let count = get(&mut *connection, "count").map_or(0, |count| count[0]);
            put(&mut *connection, "count", &[count + 1]);
            connection.commit().unwrap();
        }
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(count))));
    let mut connection = open(location, None).unwrap().connect().unwrap();
    connection.begin(Access::Read).unwrap();
    assert_eq!(get(&mut *connection, "count"), Some(vec![200]));
}

fn rows_come_back_as_written_in_byte_order(database: &dyn Database) {
    let mut connection = database.connect().unwrap();
    for (write, count) in [(Write::Insert, 1), (Write::Upsert, 139), (Write::Upsert, 200)] {
        let row = |n: i64| {
            let name = format!("{}{n}'$1", ["a", "B", "é"][n as usize % 3]);
            (name, (n % 2 == 1).then_some(i64::MAX - n - count), vec![0; (n + count) as usize % 4])
        };
        let mut written: Vec<_> = (0..count).map(row).collect();
        let values = written.iter().flat_map(|(name, expires, state)| {
            [Value::Text(name), expires.map_or(Value::Null, Value::Int), Value::Blob(state.into())]
        });
        connection.begin(WRITE).unwrap();
        connection.write(&KEYS, write, &values.collect::<Vec<_>>()).unwrap();
        connection.commit().unwrap();

        let mut read = Vec::new();
        connection.begin(Access::Read).unwrap();
        let result = connection.query("SELECT name, expires, state FROM keys ORDER BY name", &[&[]], &mut |_, row| {
            read.push((row.text(0)?.unwrap().to_owned(), row.int(1)?, row.blob(2)?.unwrap().to_vec()));
            Ok(())
        });
        result.and_then(|()| connection.commit()).unwrap();
        written.sort();
        assert_eq!(read, written);
    }
}

fn lists_sets_and_deletes_find_their_rows(database: &dyn Database) {
    let mut connection = database.connect().unwrap();
    connection.begin(WRITE).unwrap();
    connection.write(&DEPENDENTS, Write::Upsert, &[1, 5, 1, 6, 2, 5, 2, 7, 3, 8, 3, 9].map(Value::Int)).unwrap();
    connection.write(&DEPENDENTS, Write::Delete, &[1, 6, 4, 4, 3, 9].map(Value::Int)).unwrap();
    connection.write(&DEPENDENTS, Write::Delete, &[2, 7].map(Value::Int)).unwrap();
    let sql = "SELECT job FROM dependents WHERE dependent >= $2 AND job IN list($1) ORDER BY job";
    let sets = [(&[1, 3][..], 0), (&[], 0), (&[3, 2, 1], 6)].map(|(jobs, from)| [Value::Ints(jobs), Value::Int(from)]);
    let mut found = Vec::new();
    let result = connection.query(sql, &sets.each_ref().map(|set| &set[..]), &mut |set, row| {
        found.push((set, row.int(0)?.unwrap()));
        Ok(())
    });
    assert_eq!(result.map(|()| found), Ok(vec![(0, 1), (0, 3), (2, 3)]));
    assert_eq!(get(&mut *connection, "no\0name"), None);
}

fn a_reader_keeps_its_snapshot_and_a_failed_writer_keeps_nothing(database: &dyn Database) {
    let (mut reader, mut writer) = (database.connect().unwrap(), database.connect().unwrap());
    reader.begin(Access::Read).unwrap();
    assert_eq!(get(&mut *reader, "kept"), None);
    writer.begin(WRITE).unwrap();
    put(&mut *writer, "lost", b"");
    let twice = writer.write(&DEPENDENTS, Write::Insert, &[9, 9, 9, 9].map(Value::Int));
    assert!(twice.and_then(|()| writer.commit()).is_err());
    writer.rollback();
    writer.begin(WRITE).unwrap();
    put(&mut *writer, "kept", b"");
    assert!(writer.now().unwrap() >= reader.now().unwrap());
    writer.commit().unwrap();
    assert_eq!(get(&mut *reader, "kept"), None);
    reader.rollback();
    reader.begin(Access::Read).unwrap();
    assert_eq!((get(&mut *reader, "kept"), get(&mut *reader, "lost")), (Some(vec![]), None));
}

pub(super) fn files_come_back_whole_and_by_range(files: Arc<dyn Files>) {
    const MIB: u64 = 1 << 20;
    let sizes = [5, 0, 9 * MIB, MIB];
    let mut whole = vec![0; sizes.iter().sum::<u64>() as usize + 3];
    fastrand::Rng::with_seed(1).fill(&mut whole);
    let mut source = &whole[..];
    let parts = sizes.map(|size| Part { key: format!("7/{size}"), size });
    for Part { key, size } in &parts {
        assert_eq!(files.put(key, &mut (&mut source).take(*size)), Ok(*size));
    }
    let mut content = Content { parts: parts.to_vec(), tail: source.to_vec().into() };
    let read = |content: &Content, range| {
        let mut bytes = Vec::new();
        files::read(files.clone(), content.clone(), range).read_to_end(&mut bytes).map(|_| bytes)
    };
    let end = whole.len() as u64;
    for range in [0..u64::MAX, 4..6, MIB..MIB, MIB + 4..5 * MIB + 6, end - 4..end - 1] {
        let expected = &whole[range.start as usize..range.end.min(end) as usize];
        assert!(read(&content, range.clone()).unwrap() == expected, "{range:?}");
    }
    content.parts[0].size += 1;
    assert!(read(&content, 0..9).unwrap_err().to_string().contains("7/5 is shorter"));

    files.put("70/other", &mut &b"x"[..]).unwrap();
    let keys: Vec<_> = files.list("7").unwrap().into_iter().map(|(key, _)| key).collect();
    assert_eq!(keys.len(), parts.len());
    files.delete(&keys).and_then(|()| files.delete(&keys)).unwrap();
    assert_eq!((files.list("7").unwrap().len(), files.list("70").unwrap().len()), (0, 1));
    assert!(read(&content, 0..1).is_err());
}
