//! Where a store is, and how the right driver is opened for it.

use super::{driver::Database, files};
use crate::model::{Error, Result};
use std::path::{Path, PathBuf};
use std::{fmt, sync::Arc};

/// The path of an SQLite file, or a `postgres://` URL. It is always printed without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct Location(Address);

#[derive(Clone, PartialEq, Eq)]
enum Address {
    File(PathBuf),
    Server(String),
}

impl Location {
    /// The store's file, unless it is on a server.
    pub fn path(&self) -> Option<&Path> {
        match &self.0 {
            Address::File(path) => Some(path),
            Address::Server(_) => None,
        }
    }
}

/// Opens a store, creating and migrating it if need be. `files` names a folder or `s3://` prefix for large results.
pub(crate) fn open(location: &Location, files: Option<&str>) -> Result<Arc<dyn Database>> {
    let database = match &location.0 {
        Address::File(path) => open_sqlite(path),
        Address::Server(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
            open_postgres(url)
        }
        Address::Server(_) => Err(Error::invalid(format!(
            "{location} is not a store; give the path of a file, or a URL such as postgres://user@host/database"
        ))),
    };
    files::attach(database?, files)
}

#[cfg(feature = "sqlite")]
use super::sqlite::open as open_sqlite;

#[cfg(not(feature = "sqlite"))]
fn open_sqlite(_: &Path) -> Result<Arc<dyn Database>> {
    Err(Error::invalid("this build of Towpath cannot open a file as a store; turn on its `sqlite` feature"))
}

#[cfg(feature = "postgres")]
use super::postgres::open as open_postgres;

#[cfg(not(feature = "postgres"))]
fn open_postgres(_: &str) -> Result<Arc<dyn Database>> {
    Err(Error::invalid("this build of Towpath cannot reach PostgreSQL; turn on its `postgres` feature"))
}

/// Drops whatever could be a password, also from a URL that is too badly formed to parse.
pub(super) fn without_password(url: &str) -> String {
    let url = url.to_ascii_lowercase().find("password=").and_then(|at| url.get(..at)).unwrap_or(url);
    let Some((scheme, rest)) = url.split_once("://") else { return url.trim_end().to_owned() };
    let before = |text: &str, mark| text.split(mark).next().unwrap_or_default().to_owned();
    match rest.rsplit_once('@') {
        Some((login, server)) => format!("{scheme}://{}@{}", before(login, ':'), before(server, '?')),
        None => format!("{scheme}://{}", before(rest, '?')),
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Address::File(path) => path.display().fmt(f),
            Address::Server(url) => f.write_str(&without_password(url)),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.to_string()).finish()
    }
}

/// Whatever looks like a server's address is taken as one, so that a mistyped URL never becomes a file.
impl<P: AsRef<Path>> From<P> for Location {
    fn from(path: P) -> Self {
        let text = path.as_ref().to_string_lossy();
        let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
        let is_server = has_scheme || text.starts_with("host=") || text.contains(" password=");
        Self(if is_server { Address::Server(text.into_owned()) } else { Address::File(path.as_ref().into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown_however_it_is_written() {
        for url in [
            "postgres://ann:secret@db/jobs",
            "postgres://ann:se@secret/secret?secret@db/jobs",
            "postgres://ann@db/jobs?sslmode=require&password=secret@secret",
            "postgress://ann:secret@db/jobs",
            "host=db user=ann password=secret",
        ] {
            let location = Location::from(url);
            let shown = format!("{location} {location:?}");
            assert!(!shown.contains("secret") && shown.contains("ann") && shown.contains("db"), "{shown}");
        }
    }

    #[test]
    fn a_mistyped_url_is_refused_and_not_made_into_a_file() {
        let error = open(&"postgress://ann:secret@db/jobs".into(), None).err().unwrap().to_string();
        assert!(error.starts_with("postgress://ann@db/jobs is not a store"), "{error}");
    }
}
