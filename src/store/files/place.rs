//! Makes every user of a store keep result files in the one place that the store was created with.
//!
//! A named place holds a mark of its store. That catches a folder which is not really shared between machines, and
//! two stores that would sweep away each other's files.

use super::{Files, Folder};
use crate::model::{Error, Result, Timestamp};
use crate::store::driver::{Access, Connection, Database, Value};
use crate::store::location::without_password;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{io::Read, ops::Range, time::Duration};

/// The place of files that the database driver keeps itself.
const BUILT_IN: &str = "";
const MARKS: &str = "store";

/// Gives `database` its result store. With none `asked` for, that is wherever the store says.
pub(crate) fn attach(database: Arc<dyn Database>, asked: Option<&str>) -> Result<Arc<dyn Database>> {
    let asked = asked.map(normalize).transpose()?;
    let mut connection = database.connect()?;
    let agreed = agree(&mut *connection, asked.as_deref().unwrap_or(BUILT_IN));
    connection.rollback();
    let Agreed { place, mark } = agreed?;
    if let Some(asked) = asked.as_ref().filter(|asked| **asked != place) {
        let kept = if place == BUILT_IN { "in its default place".into() } else { format!("in {place}") };
        return Err(Error::invalid(format!(
            "this store keeps its result files {kept}, not in {asked}; leave out --files, or give it to a new store"
        )));
    }
    if place == BUILT_IN {
        return Ok(database);
    }
    let files = Arc::new(Marked { place, mark, checked: OnceLock::new() });
    if asked.is_some() {
        files.check()?;
    }
    Ok(Arc::new(WithFiles { database, files }))
}

fn normalize(place: &str) -> Result<String> {
    if place.starts_with("s3://") && !place.contains(['@', '?']) {
        return Ok(place.trim_end_matches('/').to_owned());
    }
    let refuse = || {
        let shown = without_password(place);
        Error::invalid(format!("{shown:?} is no place for result files; give a folder, or s3://bucket/prefix"))
    };
    let folder = std::path::absolute(place).ok().filter(|_| !place.contains("://")).ok_or_else(refuse)?;
    folder.components().collect::<PathBuf>().into_os_string().into_string().map_err(|_| refuse())
}

fn reach(place: &str) -> Result<Box<dyn Files>> {
    match place.strip_prefix("s3://") {
        None => Ok(Box::new(Folder(Path::new(place).to_owned()))),
        #[cfg(feature = "s3")]
        Some(_) => Ok(Box::new(super::s3::S3::new(place, |name| std::env::var(name).ok())?)),
        #[cfg(not(feature = "s3"))]
        Some(_) => Err(Error::invalid("this build of Towpath cannot reach S3; turn on its `s3` feature")),
    }
}

struct Agreed {
    place: String,
    mark: String,
}

/// What the store has on record, which becomes `proposed` if it has nothing yet.
fn agree(connection: &mut dyn Connection, proposed: &str) -> Result<Agreed> {
    for access in [Access::Read, Access::Write { patience: Duration::from_secs(30) }] {
        connection.rollback();
        connection.begin(access)?;
        let mut agreed = None;
        connection.query("SELECT name, record FROM records WHERE kind = 'files'", &[&[]], &mut |_, row| {
            let place = String::from_utf8_lossy(row.blob(1)?.unwrap_or_default()).into_owned();
            agreed = row.text(0)?.map(|mark| Agreed { place, mark: mark.to_owned() });
            Ok(())
        })?;
        if let Some(agreed) = agreed {
            return Ok(agreed);
        }
    }
    let mark = format!("{MARKS}/{:032x}", fastrand::u128(..));
    if proposed != BUILT_IN {
        let files = reach(proposed)?;
        if !files.list(MARKS)?.is_empty() {
            return Err(Error::invalid(format!("{proposed} holds another store's result files; name an empty place")));
        }
        files.put(&mark, &mut std::io::empty())?;
    }
    let record = [Value::Text(&mark), Value::Blob(proposed.as_bytes().into())];
    connection.execute("INSERT INTO records (kind, name, record) VALUES ('files', $1, $2)", &record)?;
    connection.commit()?;
    Ok(Agreed { place: proposed.to_owned(), mark })
}

/// A named place, reached on first use, so that a command which reads no result needs no access to it.
struct Marked {
    place: String,
    mark: String,
    checked: OnceLock<Box<dyn Files>>,
}

impl Marked {
    fn files(&self) -> Result<&dyn Files> {
        if let Some(files) = self.checked.get() {
            return Ok(&**files);
        }
        let files = reach(&self.place)?;
        if !files.list(MARKS)?.iter().any(|(key, _)| *key == self.mark) {
            return Err(Error::failed(format!(
                "this store keeps its result files in {}, but from here that place lacks the store's file {}; \
                 make sure that every machine shares it",
                self.place, self.mark
            )));
        }
        Ok(&**self.checked.get_or_init(|| files))
    }
}

impl Files for Marked {
    fn put(&self, key: &str, source: &mut dyn Read) -> Result<u64> {
        self.files()?.put(key, source)
    }

    fn open(&self, key: &str, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        self.files()?.open(key, range)
    }

    fn list(&self, group: &str) -> Result<Vec<(String, Timestamp)>> {
        self.files()?.list(group)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        self.files()?.delete(keys)
    }

    fn check(&self) -> Result<()> {
        self.files().map(drop)
    }
}

struct WithFiles {
    database: Arc<dyn Database>,
    files: Arc<dyn Files>,
}

impl Database for WithFiles {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        self.database.connect()
    }

    fn files(&self) -> Arc<dyn Files> {
        self.files.clone()
    }

    fn poll_interval(&self) -> Duration {
        self.database.poll_interval()
    }

    fn has_inbox(&self) -> bool {
        self.database.has_inbox()
    }

    fn damage(&self) -> Option<&Error> {
        self.database.damage()
    }

    fn listen(&self, wake: Box<dyn Fn() + Send + Sync>) {
        self.database.listen(wake);
    }
}
