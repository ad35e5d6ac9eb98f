//! Hears the signals that ask this process to stop, on a thread that nothing else can hold up.

use crate::Engine;
use crate::model::{Error, Result};
use parking_lot::Mutex;
use signal_hook::consts::{SIGHUP, SIGINT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::{Handle, Signals};
use std::sync::LazyLock;
use std::{io, thread};
use tokio::sync::watch;

static HEARD: LazyLock<watch::Sender<Heard>> = LazyLock::new(watch::Sender::default);
static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

#[derive(Clone, Copy, Default)]
struct Heard {
    first: Option<i32>,
    count: usize,
}

struct Listener {
    signals: Handle,
    engine: Option<Engine>,
    /// Which signal, counted from 1, stops running attempts.
    interrupts_at: usize,
}

/// Makes `engine` the one that signals concern. From now on, Ctrl-Z takes effect between its transactions.
pub(super) fn serve(engine: Option<&Engine>) -> Result<()> {
    with_listener(|listener| {
        listener.engine = engine.cloned();
        Ok(())
    })
}

/// From now on INT, TERM and HUP do not end the process, and running attempts stop at the `interrupts_at`th of them.
pub(super) fn catch(interrupts_at: usize) -> Result<()> {
    // `nohup` works by leaving HUP ignored.
    let hangup = Some(SIGHUP).filter(|signal| !is_ignored(*signal));
    with_listener(|listener| {
        listener.interrupts_at = interrupts_at;
        [SIGINT, SIGTERM].into_iter().chain(hangup).try_for_each(|signal| listener.signals.add_signal(signal))
    })
}

fn with_listener(change: impl FnOnce(&mut Listener) -> io::Result<()>) -> Result<()> {
    let mut slot = LISTENER.lock();
    let listener = match slot.take() {
        Some(listener) => listener,
        None => Listener { signals: listen().map_err(cannot_listen)?, engine: None, interrupts_at: usize::MAX },
    };
    change(slot.insert(listener)).map_err(cannot_listen)
}

fn listen() -> io::Result<Handle> {
    let mut signals = Signals::new(Some(SIGTSTP).filter(|signal| !is_ignored(*signal)))?;
    let handle = signals.handle();
    thread::Builder::new().name("signals".into()).spawn(move || signals.forever().for_each(obey))?;
    Ok(handle)
}

fn obey(signal: i32) {
    let concerned = LISTENER.lock().as_ref().map(|listener| (listener.engine.clone(), listener.interrupts_at));
    let Some((engine, interrupts_at)) = concerned else { return };
    if signal == SIGTSTP {
        let stop = || drop(signal_hook::low_level::raise(SIGSTOP));
        return engine.map_or_else(stop, |engine| engine.suspended(stop));
    }
    if count() + 1 >= interrupts_at {
        engine.iter().for_each(Engine::interrupt);
    }
    HEARD.send_modify(|heard| *heard = Heard { first: heard.first.or(Some(signal)), count: heard.count + 1 });
}

/// The first signal caught, if any.
pub(super) fn received() -> Option<i32> {
    HEARD.borrow().first
}

pub(super) fn count() -> usize {
    HEARD.borrow().count
}

/// Waits until `count` signals have been caught, and gives the first.
pub(super) async fn heard(count: usize) -> i32 {
    let mut news = HEARD.subscribe();
    news.wait_for(|heard| heard.count >= count).await.ok().and_then(|heard| heard.first).unwrap_or(SIGTERM)
}

fn cannot_listen(error: io::Error) -> Error {
    Error::failed(format!("cannot listen for signals: {error}"))
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
