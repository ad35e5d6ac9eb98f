//! Listens, admits connections within their limits, and shuts down.

use super::bounds::{self, CONNECTIONS_PER_PEER, SHUTDOWN_GRACE};
use super::connection::{self, Peer};
use super::{App, State, routes, tls};
use crate::model::{Error, Result};
use crate::runner::descriptors;
use crate::{Config, Engine};
use axum::Router;
use std::net::{IpAddr, SocketAddr};
use std::{collections::HashMap, fmt, io, pin::pin, time::Duration};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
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
    most_connections: usize,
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
        let most_connections = bounds::connections(descriptors::raise_limit(bounds::DESCRIPTORS));
        Ok(Self {
            app: State::new(engine.clone(), settings, most_connections).into(),
            listener,
            address,
            tls,
            most_connections,
        })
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
        let (router, mut stop) = (routes(&self.app).with_state(self.app.clone()), pin!(stop));
        let mut connections = Connections::default();
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(()) = connections.one_ended() => {}
                accepted = self.listener.accept(), if connections.tasks.len() < self.most_connections => {
                    self.admit(accepted, &router, &mut connections).await;
                }
            }
        }
        drop(self.listener);
        self.app.stopping.cancel();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, async { while connections.one_ended().await.is_some() {} }).await;
    }

    async fn admit(
        &self,
        accepted: io::Result<(TcpStream, SocketAddr)>,
        router: &Router,
        connections: &mut Connections,
    ) {
        match accepted {
            Ok((socket, from)) => {
                let from = from.ip().to_canonical();
                let peer = Peer { is_trusted_proxy: self.app.settings.trusted_proxies.contains(&from) };
                let serving = connection::serve(self.app.clone(), router.clone(), self.tls.clone(), socket, peer);
                connections.start(serving, Some(from).filter(|from| !from.is_loopback() && !peer.is_trusted_proxy));
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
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

/// The open connections, and how many of them each counted address has.
#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    addresses: HashMap<tokio::task::Id, IpAddr>,
    counts: HashMap<IpAddr, usize>,
}

impl Connections {
    /// Drops the connection if its address has too many.
    fn start(&mut self, serving: impl Future<Output = ()> + Send + 'static, counted: Option<IpAddr>) {
        let Some(address) = counted else { return drop(self.tasks.spawn(serving)) };
        let count = self.counts.entry(address).or_default();
        if *count < CONNECTIONS_PER_PEER {
            *count += 1;
            self.addresses.insert(self.tasks.spawn(serving).id(), address);
        }
    }

    async fn one_ended(&mut self) -> Option<()> {
        let task = self.tasks.join_next_with_id().await?.map_or_else(|fault| fault.id(), |(task, ())| task);
        if let Some(address) = self.addresses.remove(&task)
            && let Some(count) = self.counts.remove(&address).filter(|count| *count > 1)
        {
            self.counts.insert(address, count - 1);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_address_cannot_take_every_connection() {
        let (mut connections, [greedy, other]) =
            (Connections::default(), [1, 2].map(|last| Some([10, 0, 0, last].into())));
        connections.start(async {}, greedy);
        (0..2 * CONNECTIONS_PER_PEER).for_each(|_| connections.start(std::future::pending(), greedy));
        connections.start(std::future::pending(), other);
        assert_eq!(connections.tasks.len(), CONNECTIONS_PER_PEER + 1);
        connections.one_ended().await;
        connections.start(std::future::pending(), greedy);
        assert_eq!(connections.tasks.len(), CONNECTIONS_PER_PEER + 1);
    }
}
