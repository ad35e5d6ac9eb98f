//! The SQLite driver, and what only a store in a file has to withstand.

use super::*;
use crate::model::ErrorCode;
use crate::store::open;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{fs, path::Path, path::PathBuf, thread, time::SystemTime};

fn new_store() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/jobs.db");
    (folder, path)
}

fn connect(path: &Path) -> Box<dyn Connection> {
    open(&path.into(), None).unwrap().connect().unwrap()
}

fn refusal(path: &Path) -> String {
    open(&path.into(), None).err().unwrap().to_string()
}

#[test]
fn keeps_the_contract_in_files_that_only_its_user_can_read() {
    let (folder, path) = new_store();
    contract::check(&path.as_path().into());
    let mut connection = connect(&path);
    connection.begin(WRITE).unwrap();
    for name in ["", "jobs.db", "jobs.db-wal", "jobs.db-shm", "jobs.db.lock", "jobs.db.files", "jobs.db.files/70/other"]
    {
        assert_eq!(folder.path().join("new").join(name).metadata().unwrap().permissions().mode() & 0o77, 0, "{name}");
    }
}

#[test]
fn a_foreign_damaged_or_newer_file_is_refused_and_left_as_it_is() {
    let run = |path: &Path, sql| rusqlite::Connection::open(path).unwrap().execute_batch(sql).unwrap();
    type Spoiler<'a> = &'a dyn Fn(&Path);
    let spoilers: [(Spoiler, &str); 5] = [
        (&|path| fs::write(path, "name,size\n").unwrap(), "is not a Towpath store"),
        (&|path| fs::write(path, "\n").unwrap(), "is not a Towpath store"),
        (&|path| run(path, "PRAGMA application_id = 0; PRAGMA user_version = 0"), "is not a Towpath store"),
        (&|path| fs::write(path, &fs::read(path).unwrap()[..5000]).unwrap(), "is damaged"),
        (&|path| run(path, "PRAGMA user_version = 99"), "has format 99"),
    ];
    for (spoil, message) in spoilers {
        let (_folder, path) = new_store();
        drop(connect(&path));
        spoil(&path);
        let before = fs::read(&path).unwrap();
        assert!(refusal(&path).contains(message), "{}", refusal(&path));
        assert!(fs::read(&path).unwrap() == before, "{message}");
    }
}

#[test]
fn a_writer_that_never_rests_does_not_starve_another() {
    let (_folder, path) = new_store();
    let (mut busy, mut other) = (connect(&path), connect(&path));
    let (turns, done) = (AtomicU64::new(0), AtomicBool::new(false));
    let mut waits = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                busy.begin(WRITE).unwrap();
                turns.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(5));
                busy.commit().unwrap();
            }
        });
        let mut wait = || {
            let before = turns.load(SeqCst);
            while turns.load(SeqCst) == before {
                thread::yield_now();
            }
            other.begin(WRITE).unwrap();
            let waited = turns.load(SeqCst) - before;
            other.commit().map(|()| waited).unwrap()
        };
        let waits = [(); 21].map(|()| wait());
        done.store(true, SeqCst);
        waits
    });
    waits.sort();
    assert!(waits[10] <= 2, "{waits:?}");
}

#[test]
fn a_frozen_writer_is_named_to_those_who_wait() {
    let (_folder, path) = new_store();
    let (mut frozen, mut other) = (connect(&path), connect(&path));
    frozen.begin(WRITE).unwrap();
    let error = other.begin(WRITE).unwrap_err();
    assert_eq!(error.code(), ErrorCode::Unavailable);
    assert!(error.to_string().contains(&format!("process {}", std::process::id())), "{error}");
    drop(frozen);
    other.begin(WRITE).unwrap();
}

#[test]
fn a_full_store_says_so_keeps_what_it_had_and_shrinks_after_a_delete() {
    let (_folder, path) = new_store();
    let mut connection = connect(&path);
    connection.begin(WRITE).unwrap();
    put(&mut *connection, "big", &vec![1; 12 << 20]);
    connection.commit().unwrap();

    connection.begin(WRITE).unwrap();
    connection.execute("PRAGMA max_page_count = 1", &[]).unwrap();
    let error = connection.execute("INSERT INTO records VALUES ('test', 'more', zeroblob(99999))", &[]).unwrap_err();
    assert!(error.to_string().contains("is full"), "{error}");
    connection.rollback();

    connection.begin(WRITE).unwrap();
    assert_eq!(get(&mut *connection, "big").unwrap().len(), 12 << 20);
    put(&mut *connection, "big", b"");
    while connection.shrink().unwrap() {}
    connection.commit().unwrap();
    drop(connection);
    assert!(path.metadata().unwrap().len() < 1 << 20);
}

fn log_megabytes(path: &Path) -> u64 {
    path.with_extension("db-wal").metadata().unwrap().len() >> 20
}

/// Commits so many megabytes, and gives the greatest length of the log meanwhile.
fn write_megabytes(path: &Path, count: usize) -> u64 {
    let mut writer = connect(path);
    writer.execute("PRAGMA synchronous = OFF", &[]).unwrap();
    let commit = |round| {
        writer.begin(WRITE).unwrap();
        put(&mut *writer, "big", &vec![round as u8; 1 << 20]);
        writer.commit().unwrap();
        log_megabytes(path)
    };
    (0..count).map(commit).max().unwrap()
}

fn hold_snapshot(reader: &mut dyn Connection) {
    reader.begin(Access::Read).unwrap();
    get(reader, "other");
}

#[test]
fn the_log_stays_bounded_though_readers_always_overlap() {
    let (_folder, path) = new_store();
    let mut readers = [(); 2].map(|()| connect(&path));
    hold_snapshot(&mut *readers[0]);
    let longest = thread::scope(|scope| {
        let writing = scope.spawn(|| write_megabytes(&path, 200));
        while !writing.is_finished() {
            hold_snapshot(&mut *readers[1]);
            readers[0].rollback();
            readers.swap(0, 1);
            thread::sleep(Duration::from_millis(60));
        }
        writing.join().unwrap()
    });
    assert!((60..=100).contains(&longest), "the log reached {longest} MB");
}

#[test]
fn a_long_reader_stops_no_writer_and_the_log_shrinks_once_it_is_gone() {
    let (_folder, path) = new_store();
    let mut backup = connect(&path);
    hold_snapshot(&mut *backup);
    assert!(write_megabytes(&path, 130) >= 130);
    assert_eq!(get(&mut *backup, "big"), None);
    backup.rollback();
    write_megabytes(&path, 2);
    assert!(log_megabytes(&path) <= 16);
}

#[test]
fn a_shared_store_refuses_a_second_live_host_and_passes_on_once_the_holder_is_gone() {
    let (_folder, path) = new_store();
    let rival = path.with_extension("db.hosts").join("elsewhere@1");
    fs::create_dir_all(rival.parent().unwrap()).unwrap();
    fs::write(&rival, "").unwrap();
    thread::scope(|scope| {
        let newcomer = scope.spawn(|| refusal(&path));
        while !newcomer.is_finished() {
            fs::write(&rival, "beat").unwrap();
            thread::sleep(Duration::from_millis(50));
        }
        let message = newcomer.join().unwrap();
        assert!(message.contains("host elsewhere") && message.contains("postgres://"), "{message}");
    });
    fs::File::open(&rival).unwrap().set_modified(SystemTime::now() - Duration::from_secs(9)).unwrap();
    let (mut writer, mut reader) = (connect(&path), connect(&path));
    writer.begin(WRITE).unwrap();
    put(&mut *writer, "mine", b"now");
    writer.commit().unwrap();
    reader.begin(Access::Read).unwrap();
    assert_eq!(get(&mut *reader, "mine").unwrap(), b"now");
    assert!(!path.with_extension("db-shm").exists(), "shared memory is not safe across a network");
    drop((writer, reader));
    assert_eq!(fs::read_dir(rival.parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn all_users_of_a_store_keep_result_files_in_the_place_that_it_was_made_with() {
    let (folder, path) = new_store();
    let place = folder.path().join("shared");
    let open_with = |path: &Path, place: &Path| open(&path.into(), place.to_str()).map_err(|error| error.to_string());
    open_with(&path, &place).unwrap();
    open(&path.as_path().into(), None).unwrap().files().put("1/a", &mut &b"x"[..]).unwrap();
    assert!(place.join("1/a").exists());
    assert!(open_with(&path, folder.path()).err().unwrap().contains("keeps its result files in"));
    assert!(open_with(&folder.path().join("other.db"), &place).err().unwrap().contains("another store's"));
    fs::remove_dir_all(&place).unwrap();
    assert!(open_with(&path, &place).err().unwrap().contains("every machine shares it"));
}
