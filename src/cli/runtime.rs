//! Starts the async runtime so that a shortage of processes cannot make it panic.
//!
//! Tokio panics when it has blocking work, no thread for it, and none can be started. With one thread, the work waits.

use crate::model::{Error, Result};
use crate::store::shortage;
use std::{io, panic, time::Duration};
use tokio::runtime::{Builder, Runtime};

/// Well within the ten seconds after which Tokio retires an idle thread.
const NUDGE_EVERY: Duration = Duration::from_secs(3);

/// Call it before any other thread has started, since it silences panics meanwhile.
pub(super) fn start(is_multi_threaded: bool) -> Result<Runtime> {
    let report = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let started = panic::catch_unwind(|| {
        let mut builder = if is_multi_threaded { Builder::new_multi_thread() } else { Builder::new_current_thread() };
        builder.enable_all().build().inspect(|runtime| drop(runtime.spawn_blocking(|| {})))
    });
    panic::set_hook(report);
    let runtime = started.unwrap_or_else(|_| Err(io::Error::from_raw_os_error(libc::EAGAIN))).map_err(|error| {
        Error::failed(format!("cannot start: {error}; {}", shortage::remedy(&error).unwrap_or("try again")))
    })?;
    runtime.spawn(keep_a_thread());
    Ok(runtime)
}

async fn keep_a_thread() {
    loop {
        tokio::time::sleep(NUDGE_EVERY).await;
        let _ = tokio::task::spawn_blocking(|| {}).await;
    }
}
