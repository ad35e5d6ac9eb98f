//! Listens, admits connections within their limits, and shuts down.

use super::bounds::{CONNECTIONS_PER_PEER, SHUTDOWN_GRACE};
use super::connection::{self, Peer};
use super::descriptors::Descriptors;
use super::{App, State, routes, tls};
use crate::model::{Error, Result};
use crate::{Config, Engine};
use std::net::{IpAddr, SocketAddr};
use std::{collections::HashMap, fmt, io, pin::pin, time::Duration};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
const BACKLOG: u32 = 4_096;
/// Lets a shortage of descriptors or memory pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves an engine's tasks over HTTP: the JSON API, UWS and the dashboard.
///
/// ```no_run
/// # async fn serve(engine: towpath::Engine) -> towpath::Result<()> {
/// let server = towpath::Server::bind(&engine, &towpath::Config::default(), Some("127.0.0.1:8080")).await?;
/// println!("token: {}", engine.create_token("alice", false).await?);
/// server.run(std::future::pending()).await;
/// # Ok(())
/// # }
/// ```
pub struct Server {
    pub(super) app: App,
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Server {
    /// Listens on `address`, or else where the `[server]` table of `config` says, or else on `127.0.0.1:8080`.
    /// A port alone means loopback.
    pub async fn bind(engine: &Engine, config: &Config, address: Option<&str>) -> Result<Self> {
        let mut settings = config.server.clone();
        let tls = settings.tls.as_ref().map(|files| tls::acceptor(&files.certificate, &files.key)).transpose()?;
        let asked = address.or(settings.listen.as_deref()).unwrap_or(DEFAULT_ADDRESS);
        let asked =
            asked.trim_start_matches(':').parse::<u16>().map_or(asked.into(), |port| format!("127.0.0.1:{port}"));
        let (listener, address) = listen(&asked).await.map_err(|error| {
            Error::invalid(format!("cannot listen on {asked}: {error}; give another address, such as 127.0.0.1:8081"))
        })?;
        settings.listen = Some(asked);
        Ok(Self { app: State::new(engine.clone(), settings).into(), listener, address, tls })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same as a URL.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// A link that signs in to the dashboard once, as `admin`, if there is such a token.
    #[cfg(feature = "cli")]
    pub(crate) async fn sign_in_link(&self) -> Result<Option<String>> {
        // Browsers refuse the addresses that mean every interface.
        let own = || self.url().replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:");
        let base = self.app.settings.public_url.clone().unwrap_or_else(own);
        Ok(self.app.engine.create_sign_in_code().await?.map(|code| format!("{base}/sign-in?code={code}")))
    }

    /// Serves until `stop`. Then it answers those who wait, and gives other requests ten seconds to end.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { app, listener, tls, .. } = self;
        let (router, mut stop) = (routes(&app).with_state(app.clone()), pin!(stop));
        let (mut connections, mut peers, mut descriptors) = (JoinSet::new(), Peers::default(), Descriptors::new());
        loop {
            descriptors.fit(connections.len());
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(ended) = connections.join_next_with_id() => peers.leave(ended.map_or_else(|fault| fault.id(), |(id, ())| id)),
                accepted = listener.accept(), if connections.len() < descriptors.connections() => match accepted {
                    Ok((socket, from)) => {
                        let from = from.ip().to_canonical();
                        let peer = Peer { is_trusted_proxy: app.settings.trusted_proxies.contains(&from) };
                        let counted = Some(from).filter(|from| !from.is_loopback() && !peer.is_trusted_proxy);
                        if counted.is_none_or(|from| peers.has_room_for(from)) {
                            let task = connections.spawn(connection::serve(app.clone(), router.clone(), tls.clone(), socket, peer));
                            counted.into_iter().for_each(|from| peers.enter(task.id(), from));
                        }
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
        drop(listener);
        app.stopping.cancel();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, async { while connections.join_next().await.is_some() {} }).await;
        descriptors.fit(0);
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

async fn listen(address: &str) -> io::Result<(TcpListener, SocketAddr)> {
    let address = lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// How many connections each address has.
#[derive(Default)]
struct Peers {
    counts: HashMap<IpAddr, usize>,
    addresses: HashMap<tokio::task::Id, IpAddr>,
}

impl Peers {
    fn has_room_for(&self, address: IpAddr) -> bool {
        self.counts.get(&address).is_none_or(|count| *count < CONNECTIONS_PER_PEER)
    }

    fn enter(&mut self, connection: tokio::task::Id, address: IpAddr) {
        self.addresses.insert(connection, address);
        *self.counts.entry(address).or_default() += 1;
    }

    fn leave(&mut self, connection: tokio::task::Id) {
        let Some(address) = self.addresses.remove(&connection) else { return };
        if let Some(count) = self.counts.remove(&address).filter(|count| *count > 1) {
            self.counts.insert(address, count - 1);
        }
    }
}
