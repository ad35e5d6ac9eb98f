//! Sends requests to a server, and turns its refusals back into the errors that they were.

use crate::http::{api::PREFIX, problem::ProblemDocument};
use crate::model::{Error, ErrorCode, Result};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fmt::Display, net::IpAddr, time::Duration};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// Longer than a server holds any answer.
const READ_PATIENCE: Duration = Duration::from_secs(120);
/// Shorter than a server keeps an idle connection, so that no request is sent down one that is closing.
const IDLE_TIME: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct Client {
    http: reqwest::Client,
    /// It has no slash at its end.
    url: Arc<str>,
    /// A server that has answered before is worth waiting for. One that never has is more likely misspelled.
    has_answered: Arc<AtomicBool>,
}

impl Client {
    pub fn new(server: &str) -> Result<Self> {
        let is_plain = |url: &Url| {
            url.username().is_empty() && url.password().is_none() && url.query().or(url.fragment()).is_none()
        };
        let url = Url::parse(server).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && is_plain(url));
        let url = url.ok_or_else(|| Error::invalid("--server takes a plain URL, such as https://jobs.example.org"))?;
        #[expect(deprecated, reason = "ring is the provider that Towpath is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::Client::builder()
            .default_headers([(AUTHORIZATION, authorization()?)].into_iter().collect())
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_PATIENCE)
            .pool_idle_timeout(IDLE_TIME);
        if url.scheme() == "http" {
            // Loading the system's certificates would take longer than most commands do.
            http = http.tls_certs_only([]);
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| Error::failed(format!("cannot set up HTTP: {}", cause(&error))))?;
        Ok(Self { http, url: url.as_str().trim_end_matches('/').into(), has_answered: Arc::default() })
    }

    pub fn request(&self, method: Method, path: impl Display) -> RequestBuilder {
        self.http.request(method, format!("{}{PREFIX}/{path}", self.url))
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let (response, only_reads) = self.exchange(request).await?;
        let body = response.bytes().await.map_err(|error| self.broken(cause(&error), only_reads))?;
        serde_json::from_slice(&body).map_err(|error| {
            Error::failed(format!("{} does not answer as this version of Towpath does: {error}", self.url))
        })
    }

    /// Gives a successful response, whose body is yet to be read.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        self.exchange(request).await.map(|(response, _)| response)
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<(Response, bool)> {
        let request = request.build().map_err(|error| Error::invalid(cause(&error)))?;
        let only_reads = request.method().is_safe();
        let sent =
            tokio::time::timeout(if only_reads { READ_PATIENCE } else { Duration::MAX }, self.http.execute(request));
        let response = sent.await.map_err(|late| self.broken(late, true))?;
        let response = response.map_err(|error| self.broken(cause(&error), only_reads || error.is_connect()))?;
        let status = response.status();
        if status.is_success() {
            self.has_answered.store(true, Relaxed);
            return Ok((response, only_reads));
        }
        Err(match response.json::<ProblemDocument>().await {
            Ok(problem) if status == StatusCode::SERVICE_UNAVAILABLE && only_reads => {
                Error::unavailable(problem.detail)
            }
            Ok(problem) => Error::new(problem.code, problem.detail),
            Err(_) if status.is_server_error() => self.broken(status, only_reads),
            Err(_) => Error::failed(format!("{} answered {status}, and not as Towpath does; check the URL", self.url)),
        })
    }

    /// `is_harmless` says that the request is known to have changed nothing.
    pub fn broken(&self, why: impl Display, is_harmless: bool) -> Error {
        if !is_harmless {
            return Error::failed(format!(
                "the answer of {} was lost ({why}), so this may or may not have been done",
                self.url
            ));
        }
        let code = if self.has_answered.load(Relaxed) { ErrorCode::Unavailable } else { ErrorCode::Failed };
        Error::new(code, format!("cannot reach {}: {why}", self.url))
    }
}

fn authorization() -> Result<HeaderValue> {
    let token = env::var("TOWPATH_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let value = token.and_then(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())).ok());
    let missing =
        "--server needs a token in TOWPATH_TOKEN; the server's admin makes one with: towpath token create NAME";
    let mut value = value.ok_or_else(|| Error::new(ErrorCode::Unauthenticated, missing))?;
    value.set_sensitive(true);
    Ok(value)
}

pub(super) fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
