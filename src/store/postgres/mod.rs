//! The PostgreSQL driver: one schema, shared by any number of machines.

mod chunks;
mod connection;
mod errors;
mod link;
mod lock;
mod notices;
mod request;
mod schema;
mod session;
mod tls;
mod url;
mod writes;

use super::driver::{Connection, Database};
use super::files::Files;
use crate::model::Result;
use link::Link;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{sync::Arc, time::Duration};

pub(super) fn open(url: &str) -> Result<Arc<dyn Database>> {
    let server = Arc::new(Server {
        address: url::Address::parse(url)?,
        pooled: AtomicBool::new(false),
        spare: Mutex::new(None),
        commits: AtomicU64::new(0),
        name: fastrand::i64(0..),
    });
    schema::migrate(&server)?;
    let files = Arc::new(chunks::Chunks::new(server.clone()));
    Ok(Arc::new(Postgres { server, files, listeners: Mutex::default() }))
}

struct Postgres {
    server: Arc<Server>,
    files: Arc<dyn Files>,
    listeners: Mutex<Vec<notices::Listener>>,
}

/// What all of one process's connections to a store share.
struct Server {
    address: url::Address,
    /// Whether a pooler stands in between, so that nothing set or prepared outlasts a transaction.
    pooled: AtomicBool,
    /// A link that its last user has finished with. Starting a command then costs one handshake, not three.
    spare: Mutex<Option<Link>>,
    commits: AtomicU64,
    /// Tells this process's notices from the others'.
    name: i64,
}

impl Server {
    fn is_pooled(&self) -> bool {
        self.pooled.load(Relaxed)
    }
}

impl Database for Postgres {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(connection::PostgresConnection::new(self.server.clone())))
    }

    fn files(&self) -> Arc<dyn Files> {
        self.files.clone()
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_millis(if self.server.is_pooled() { 50 } else { 250 })
    }

    fn has_inbox(&self) -> bool {
        true
    }

    fn listen(&self, wake: Box<dyn Fn() + Send + Sync>) {
        // A pooler would hand the listening session to its other clients.
        if !self.server.is_pooled() {
            self.listeners.lock().extend(notices::listen(self.server.clone(), wake));
        }
    }
}
