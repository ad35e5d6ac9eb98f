//! Logs each request, without its secrets.

use axum::http::{Method, Request, StatusCode};
use std::time::Instant;
use tracing::Level;

const TARGET: &str = "towpath::event::request";
/// Handles and tokens are runs of at least this many hexadecimal digits.
const SECRET_DIGITS: usize = 32;
const PATH_LETTERS: usize = 300;

/// A request that is being answered. Its query, headers and body are never logged.
pub(super) struct Entry {
    method: Method,
    path: String,
    began: Instant,
}

impl Entry {
    /// `None` unless someone listens.
    pub fn begin<B>(request: &Request<B>) -> Option<Self> {
        tracing::enabled!(target: TARGET, Level::INFO).then(|| Self {
            method: request.method().clone(),
            path: without_secrets(request.uri().path()),
            began: Instant::now(),
        })
    }

    pub fn end(self, status: StatusCode) {
        let (method, path, seconds) = (self.method.as_str(), self.path, self.began.elapsed().as_secs_f64());
        tracing::info!(target: TARGET, method, path, status = status.as_u16(), seconds, "request");
    }
}

fn without_secrets(path: &str) -> String {
    let is_secret = |segment: &str| {
        segment.split(|letter: char| !letter.is_ascii_hexdigit() && letter != '%').any(|run| run.len() >= SECRET_DIGITS)
    };
    let segments: Vec<_> = path.split('/').map(|segment| if is_secret(segment) { "*" } else { segment }).collect();
    segments.join("/").chars().take(PATH_LETTERS).collect()
}
