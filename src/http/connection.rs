//! Serves one connection, and drops a client that stalls.

use super::body::Paced;
use super::bounds::{HEAD_BYTES, PATIENCE};
use super::problem::Problem;
use super::{App, log, origin};
use axum::Router;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Request};
use axum::response::{IntoResponse, Response};
use futures_util::future::{Either, TryFutureExt, ready};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower::Service;

/// How long a client that is still sending is given to notice that it has been answered.
const LINGER: Duration = Duration::from_secs(2);

/// The other end of a request's connection.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub is_trusted_proxy: bool,
}

pub(super) async fn serve(app: App, router: Router, tls: Option<TlsAcceptor>, mut socket: TcpStream, peer: Peer) {
    let _ = socket.set_nodelay(true);
    let stream = Impatient { socket: &mut socket, stalled: None };
    match tls {
        None => converse(&app, router, stream, peer).await,
        // Boxed, so that plain connections do not carry the space for it.
        Some(tls) => {
            Box::pin(async {
                if let Some(Ok(Ok(stream))) =
                    app.stopping.run_until_cancelled(timeout(PATIENCE, tls.accept(stream))).await
                {
                    converse(&app, router, stream, peer).await;
                }
            })
            .await;
        }
    }
    // Closing with input unread resets the connection, and the client would lose the refusal of its body.
    let _ =
        app.stopping.run_until_cancelled(timeout(LINGER, tokio::io::copy(&mut socket, &mut tokio::io::sink()))).await;
}

async fn converse(app: &App, router: Router, stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer) {
    let answer = service_fn(|mut request: Request<Incoming>| {
        if peer.is_trusted_proxy {
            request.extensions_mut().insert(peer);
        }
        let entry = log::Entry::begin(&request);
        match origin::check(app, &request) {
            Ok(()) => Either::Left(router.clone().call(request.map(Paced::new))),
            Err(refusal) => Either::Right(ready(Ok(Problem::from(refusal).into_response()))),
        }
        .inspect_ok(|response| entry.into_iter().for_each(|entry| entry.end(response.status())))
        .map_ok(with_safe_defaults)
    });
    let mut settings = http1::Builder::new();
    settings
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_header_size(HEAD_BYTES)
        .max_buf_size(2 * HEAD_BYTES);
    let mut connection = pin!(settings.serve_connection(TokioIo::new(stream), answer));
    // A token of its own, so that connections do not all take one lock each time they are polled.
    if app.stopping.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

fn with_safe_defaults(mut response: Response) -> Response {
    for (name, value) in [(X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A socket whose writes fail once the client has taken nothing for too long.
struct Impatient<'a> {
    socket: &'a mut TcpStream,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient<'_> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, into)
    }
}

impl AsyncWrite for Impatient<'_> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.socket).poll_write_vectored(context, slices) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(PATIENCE))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
