//! One socket to the server, and pipelines of statements over it.
//!
//! Each link has a runtime with no thread of its own, which its caller drives. An answer then wakes the very thread
//! that waits for it.

use super::{Server, errors::Fault, request::Request};
use futures_util::stream::{LocalBoxStream, StreamExt, TryStreamExt};
use futures_util::{FutureExt, TryFutureExt};
use rustc_hash::FxHashMap;
use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{collections::VecDeque, future::poll_fn, io, panic::AssertUnwindSafe, thread};
use tokio::{runtime::Runtime, task::JoinHandle};
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, Row, Statement, types::Type};

const MOST_PREPARED: usize = 512;
/// Rows are handed over whenever this much has arrived, so that a long answer is never held whole.
const BATCH_BYTES: usize = 256 * 1024;
/// A pooler refuses or drops this start-up option, so a session that has it is ours alone.
const DIRECT: &str = "-c towpath.direct=on";

pub(super) type OnNotice = Arc<dyn Fn(&str) + Send + Sync>;
/// Takes a row, with the index of the request that it answers.
pub(super) type OnRow<'a> = dyn FnMut(usize, &Row) -> crate::model::Result<()> + 'a;

pub(super) struct Link {
    /// Taken only on drop.
    parts: Option<Parts>,
    runtime: Reactor,
    prepared: FxHashMap<Arc<str>, Vec<(Vec<Type>, Statement)>>,
    last_used: Instant,
    pub pooled: bool,
    /// The settings that this session was last given.
    pub settings: Option<Duration>,
}

/// The client, and the task that tends its socket.
type Parts = (Client, JoinHandle<()>);

struct Reactor(Option<Runtime>);

impl Reactor {
    fn run<T>(&self, limit: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let limited = async { tokio::time::timeout(limit, work).await.ok() };
        self.0.as_ref().and_then(|runtime| runtime.block_on(limited)).unwrap_or(Err(Fault::Silent(limit)))
    }

    /// Sends what is queued, and takes in what has arrived, without waiting.
    fn turn(&self) {
        if let Some(runtime) = &self.0 {
            runtime.block_on(async {
                tokio::task::yield_now().await;
                tokio::task::yield_now().await;
            });
        }
    }
}

/// Dropping a runtime in the plain way panics inside another.
impl Drop for Reactor {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Link {
    pub fn connect(server: &Server, on_notice: Option<OnNotice>) -> Result<Self, Fault> {
        let runtime = Reactor(Some(tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?));
        let mut parts = Err(Fault::not_connected());
        for config in &server.address.hosts {
            let waits = config.get_hosts().len().max(1) as u32 + 1;
            let limit = config.get_connect_timeout().copied().unwrap_or_default().saturating_mul(waits);
            // Tokio looks up a host's name on a new thread, and panics if it cannot start one.
            let reach = AssertUnwindSafe(reach(server, config, &on_notice)).catch_unwind();
            let no_thread = |_| Err(io::Error::from_raw_os_error(libc::EAGAIN).into());
            parts = parts.or_else(|_| runtime.run(limit, reach.map(|reached| reached.unwrap_or_else(no_thread))));
        }
        let (pooled, last_used) = (server.is_pooled(), Instant::now());
        Ok(Self { parts: Some(parts?), runtime, prepared: FxHashMap::default(), last_used, pooled, settings: None })
    }

    fn client(&self) -> Result<&Client, Fault> {
        self.parts.as_ref().map(|(client, _)| client).ok_or_else(Fault::not_connected)
    }

    /// Whether the server has hung up, as it does on an idle link when it restarts.
    pub fn is_closed(&self) -> bool {
        if self.last_used.elapsed() > Duration::from_millis(20) {
            self.runtime.turn();
        }
        self.client().map_or(true, Client::is_closed)
    }

    /// Runs statements that take no parameters, in one round trip.
    pub fn script(&self, sql: &str, limit: Duration) -> Result<(), Fault> {
        self.runtime.run(limit, self.client()?.batch_execute(sql).err_into())
    }

    /// Takes in notices until `stop` is done or the link is lost.
    pub fn idle_until(&mut self, stop: impl Future<Output = ()>) {
        if let (Some(runtime), Some((_, socket))) = (&self.runtime.0, &mut self.parts) {
            runtime.block_on(async {
                tokio::select! { () = stop => {}, _ = socket => {} }
            });
        }
        self.parts = None;
    }

    /// Sends all of `requests` at once, and waits for the answers to the first `awaited` of them.
    ///
    /// It gives up when the server is silent for `limit`. `each` is called outside the runtime, so it may block.
    pub fn exchange(
        &mut self,
        requests: &[Request],
        awaited: usize,
        limit: Duration,
        each: &mut OnRow<'_>,
    ) -> Result<(), Fault> {
        let statements: Vec<_> = requests.iter().map(|next| self.prepare(next, limit)).collect::<Result<_, _>>()?;
        self.last_used = Instant::now();
        let client = self.client()?;
        let mut answers = VecDeque::with_capacity(requests.len());
        for (index, (request, statement)) in requests.iter().zip(&statements).enumerate() {
            let mut answer = send(client, request, statement.as_ref());
            // The first poll queues the request. If even that fails, nothing after it may be sent: least of all COMMIT.
            answer.try_next().now_or_never().transpose()?;
            // A pooler discards a server connection whose client leaves before its answers come.
            if index < awaited || self.pooled {
                answers.push_back((index, answer));
            }
        }
        if answers.is_empty() {
            self.runtime.turn();
        }
        while !answers.is_empty() {
            for (index, row) in self.runtime.run(limit, next_batch(&mut answers))? {
                each(index, &row)?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, request: &Request, limit: Duration) -> Result<Option<Statement>, Fault> {
        if self.pooled {
            return Ok(None);
        }
        let kinds = || request.params.iter().map(|param| &param.kind);
        let mut variants = self.prepared.get(&request.sql).into_iter().flatten();
        if let Some((_, statement)) = variants.find(|(known, _)| known.iter().eq(kinds())) {
            return Ok(Some(statement.clone()));
        }
        let kinds: Vec<_> = kinds().cloned().collect();
        let statement = self.runtime.run(limit, self.client()?.prepare_typed(&request.sql, &kinds).err_into())?;
        if self.prepared.len() >= MOST_PREPARED {
            self.prepared.clear();
        }
        self.prepared.entry(request.sql.clone()).or_default().push((kinds, statement.clone()));
        Ok(Some(statement))
    }

    /// Closes the socket at once, without a farewell to a server that may not be listening.
    pub fn abandon(mut self) {
        self.parts = None;
    }
}

/// Says goodbye, which keeps the server's log quiet. That takes another thread, as this one may be in a runtime.
impl Drop for Link {
    fn drop(&mut self) {
        let Some((client, socket)) = self.parts.take() else { return };
        drop(client);
        let close = || self.runtime.run(Duration::from_millis(200), socket.map(Ok));
        thread::scope(|scope| drop(thread::Builder::new().spawn_scoped(scope, close)));
    }
}

type Answer<'a> = LocalBoxStream<'a, Result<Row, tokio_postgres::Error>>;

fn send<'a>(client: &'a Client, request: &'a Request, statement: Option<&'a Statement>) -> Answer<'a> {
    match statement {
        Some(statement) => client.query_raw(statement, &request.params).try_flatten_stream().boxed_local(),
        None => {
            let params = request.params.iter().map(|param| (param, param.kind.clone()));
            client.query_typed_raw(&request.sql, params).try_flatten_stream().boxed_local()
        }
    }
}

async fn next_batch(answers: &mut VecDeque<(usize, Answer<'_>)>) -> Result<Vec<(usize, Row)>, Fault> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some((index, answer)) = answers.front_mut().filter(|_| bytes < BATCH_BYTES) {
        match answer.try_next().await? {
            Some(row) => {
                bytes += row.raw_size_bytes();
                rows.push((*index, row));
            }
            None => drop(answers.pop_front()),
        }
    }
    Ok(rows)
}

/// Connects, and finds out whether that is to a pooler.
async fn reach(server: &Server, config: &Config, on_notice: &Option<OnNotice>) -> Result<Parts, Fault> {
    if !server.is_pooled() {
        let mut config = config.clone();
        config.options(format!("{} {DIRECT}", config.get_options().unwrap_or_default()));
        match dial(server, config, on_notice).await {
            Ok(parts) if is_direct(&parts.0).await? => return Ok(parts),
            Err(fault) if !fault.is(&SqlState::PROTOCOL_VIOLATION) => return Err(fault),
            _ => {}
        }
    }
    dial(server, config.clone(), on_notice).await.inspect(|_| server.pooled.store(true, Relaxed))
}

/// Tries each way that `sslmode` allows. If all fail, the first one's reason is the one to give.
async fn dial(server: &Server, mut config: Config, on_notice: &Option<OnNotice>) -> Result<Parts, Fault> {
    let tls = &server.address.tls;
    let mut first_fault = None;
    for mode in tls.attempts {
        match config.ssl_mode(*mode).connect(tls.connector.clone()).await.map_err(Fault::from) {
            Ok((client, mut socket)) => {
                let on_notice = on_notice.clone();
                let task = tokio::spawn(async move {
                    while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                        if let (AsyncMessage::Notification(notice), Some(on_notice)) = (message, &on_notice) {
                            on_notice(notice.payload());
                        }
                    }
                });
                return Ok((client, task));
            }
            Err(fault) if fault.is_unreachable() || fault.is(&SqlState::PROTOCOL_VIOLATION) => return Err(fault),
            Err(fault) => drop(first_fault.get_or_insert(fault)),
        }
    }
    Err(first_fault.unwrap_or(Fault::Silent(Duration::ZERO)))
}

async fn is_direct(client: &Client) -> Result<bool, Fault> {
    let sql = "SELECT WHERE current_setting('towpath.direct', true) = 'on'";
    Ok(!client.query_typed(sql, &[]).await?.is_empty())
}
