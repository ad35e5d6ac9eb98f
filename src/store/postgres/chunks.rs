//! Result files kept in the database, so that every node can read them with nothing else set up.
//!
//! Each chunk is a transaction of its own outside the store's lock, so a large file holds nobody up. No row names a
//! file until all of it is stored, and one that was left half-written is swept like any orphan.

use super::session::{BEGIN_READ, BEGIN_WRITE, Session, UNHURRIED};
use super::{Server, request::Request};
use crate::model::{Error, ErrorCode, Result, Timestamp};
use crate::store::driver::{Row, Value};
use crate::store::files::{Files, blocks};
use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{io::Read, ops::Range, sync::Arc, thread};

const CHUNK_BYTES: u64 = 512 * 1024;
const CONNECTIONS: usize = 3;

/// How a transaction begins, and for how long it is tried again.
type Manner = (&'static str, Duration);
/// The source of a file cannot be read twice, so a write sits out an outage here rather than lose an item's work.
const STORING: Manner = (BEGIN_WRITE, Duration::from_secs(600));
const READING: Manner = (BEGIN_READ, Duration::from_secs(5));
const DELETING: Manner = (BEGIN_WRITE, Duration::from_secs(5));

const PUT: &str = "
    INSERT INTO file_chunks (key, start, bytes) VALUES ($1, $2, $3)
    ON CONFLICT (key, start) DO UPDATE SET bytes = excluded.bytes";
const GET: &str = "SELECT start, bytes FROM file_chunks WHERE key = $1 AND start <= $2 ORDER BY start DESC LIMIT 1";
/// `0` is the character after `/`.
const LIST: &str = "
    SELECT key, (date_part('epoch', max(written)) * 1000)::bigint FROM file_chunks
    WHERE key >= $1 || '/' AND key < $1 || '0' GROUP BY key";
const DELETE: &str = "DELETE FROM file_chunks WHERE key = $1";

#[derive(Clone)]
pub(super) struct Chunks(Arc<Pool>);

struct Pool {
    idle: Mutex<Vec<Session>>,
    returned: Condvar,
}

impl Chunks {
    pub fn new(server: Arc<Server>) -> Self {
        let idle = (0..CONNECTIONS).map(|_| Session::new(server.clone())).collect();
        Self(Arc::new(Pool { idle: Mutex::new(idle), returned: Condvar::new() }))
    }

    /// Commits statements that are safe to repeat, and returns what `read` makes of their rows.
    fn run<T>(
        &self,
        (begin, retried_for): Manner,
        requests: impl Fn() -> Vec<Request>,
        read: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let started = Instant::now();
        loop {
            let (mut session, mut rows) = (self.borrow(), Vec::new());
            let result = session.begin(begin, UNHURRIED).and_then(|()| {
                let first = session.next_place();
                for request in requests() {
                    session.hold(request);
                }
                session.commit(None, &mut |place, row| {
                    rows.extend((place >= first).then(|| read(row)).transpose()?);
                    Ok(())
                })
            });
            let result = result.map_err(|fault| session.server.explain(fault));
            session.rollback();
            self.0.idle.lock().push(session);
            self.0.returned.notify_one();
            match result {
                Err(error) if error.code() == ErrorCode::Unavailable && started.elapsed() < retried_for => {
                    thread::sleep(Duration::from_millis(250));
                }
                result => return result.map(|()| rows),
            }
        }
    }

    fn borrow(&self) -> Session {
        let mut idle = self.0.idle.lock();
        loop {
            match idle.pop() {
                Some(session) => return session,
                None => self.0.returned.wait(&mut idle),
            }
        }
    }

    /// The bytes from `offset` to the end of their chunk.
    fn bytes_from(&self, key: &str, offset: u64) -> Result<Bytes> {
        let request = || vec![Request::new(GET, &[Value::Text(key), Value::Int(offset as i64)])];
        let mut found = self.run(READING, request, |row| {
            let skipped = offset.saturating_sub(row.int(0)?.unwrap_or_default() as u64) as usize;
            Ok(Bytes::copy_from_slice(row.blob(1)?.and_then(|chunk| chunk.get(skipped..)).unwrap_or_default()))
        })?;
        found.pop().ok_or_else(|| Error::failed(format!("the result file {key} is no longer in the store")))
    }
}

impl Files for Chunks {
    fn put(&self, key: &str, source: &mut dyn Read) -> Result<u64> {
        let mut size = 0;
        loop {
            let chunk = blocks::next(source, CHUNK_BYTES)?;
            let values = [Value::Text(key), Value::Int(size as i64), Value::Blob(chunk.as_slice().into())];
            if !chunk.is_empty() || size == 0 {
                self.run(STORING, || vec![Request::new(PUT, &values)], |_| Ok(()))?;
            }
            size += chunk.len() as u64;
            if (chunk.len() as u64) < CHUNK_BYTES {
                return Ok(size);
            }
        }
    }

    fn open(&self, key: &str, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let (chunks, key) = (self.clone(), key.to_owned());
        blocks::reader(range, move |left| chunks.bytes_from(&key, left.start))
    }

    fn list(&self, group: &str) -> Result<Vec<(String, Timestamp)>> {
        let request = || vec![Request::new(LIST, &[Value::Text(group)])];
        self.run(READING, request, |row| {
            let written = Timestamp::from_millis(row.int(1)?.unwrap_or_default());
            Ok((row.text(0)?.unwrap_or_default().to_owned(), written))
        })
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        for keys in keys.chunks(64) {
            let requests = || keys.iter().map(|key| Request::new(DELETE, &[Value::Text(key)])).collect();
            self.run(DELETING, requests, |_| Ok(()))?;
        }
        Ok(())
    }
}
