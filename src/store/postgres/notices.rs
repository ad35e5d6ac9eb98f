//! Tells other processes that something was committed. A notice is only a hint: they also poll.
//!
//! A NOTIFY inside a transaction makes all of the server's notifying commits take turns at the disk, so it is sent
//! after the commit. A busy writer sends one in each `QUIET` at most, and listeners make up for those left out by
//! looking again that long after the last.

use super::link::{Link, OnNotice};
use super::{Server, request::Request, session::UNHURRIED};
use crate::store::driver::Value;
use std::time::{Duration, Instant};
use std::{sync::Arc, thread};
use tokio::{sync::Notify, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

const QUIET: Duration = Duration::from_millis(10);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

/// Listens until it is dropped.
pub(super) type Listener = DropGuard;

/// The notice to send after a commit, unless one went out just now.
pub(super) fn due(server: &Server, last: &mut Option<Instant>) -> Option<Request> {
    if last.is_some_and(|last| last.elapsed() < QUIET) {
        return None;
    }
    *last = Some(Instant::now());
    (!server.is_pooled()).then(|| Request::new("SELECT pg_notify('towpath', $1::text)", &[Value::Int(server.name)]))
}

pub(super) fn listen(server: Arc<Server>, wake: Box<dyn Fn() + Send + Sync>) -> Option<Listener> {
    let stop = CancellationToken::new();
    let listener = stop.clone().drop_guard();
    let listen = move || {
        let (arrived, own) = (Arc::new(Notify::new()), server.name.to_string());
        let on_notice: OnNotice = Arc::new({
            let arrived = arrived.clone();
            move |sender| {
                if sender != own {
                    arrived.notify_one();
                }
            }
        });
        while !stop.is_cancelled() {
            if let Ok(mut link) = Link::connect(&server, Some(on_notice.clone()))
                && link.script("LISTEN towpath", UNHURRIED).is_ok()
            {
                link.idle_until(async {
                    stop.run_until_cancelled(relay(&arrived, &*wake)).await;
                });
            }
            thread::sleep(RECONNECT_AFTER);
        }
    };
    thread::Builder::new().name("towpath-listen".into()).spawn(listen).ok().map(|_| listener)
}

async fn relay(arrived: &Notify, wake: &dyn Fn()) {
    loop {
        wake();
        if timeout(QUIET + QUIET / 4, arrived.notified()).await.is_err() {
            wake();
            arrived.notified().await;
        }
    }
}
