//! Where a request was sent to and from: the base of links, and the guards against other sites' pages.

use super::problem::{Answer, Problem};
use super::{App, State, caller};
use crate::config::ServerSettings;
use crate::model::{Error, Result};
use axum::extract::FromRequestParts;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, REFERER};
use axum::http::{HeaderMap, Request, Uri, request::Parts};
use std::net::IpAddr;

/// What absolute links start with. It has no slash at its end.
pub(super) struct Base(pub String);

impl FromRequestParts<App> for Base {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        let scheme = if app.settings.tls.is_some() { "https" } else { "http" };
        Ok(Self(match &app.settings.public_url {
            Some(url) => url.clone(),
            None => [scheme, "://", host(&parts.headers)?].concat(),
        }))
    }
}

/// The names that are known to mean this server.
pub(super) struct Hosts {
    names: Vec<String>,
    public_authority: Option<String>,
}

impl Hosts {
    pub fn new(settings: &ServerSettings) -> Self {
        let public_authority = settings.public_url.as_deref().and_then(authority_of);
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let stated = settings.allowed_hosts.iter().chain(&settings.listen).chain(&public_authority);
        let names = stated.map(|host| without_port(host).into()).chain(["localhost".into(), machine]).collect();
        Self { names, public_authority }
    }

    fn includes(&self, host: &str) -> bool {
        let name = without_port(host).trim_end_matches('.');
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.names.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// Refuses what a page of another site could have made a browser send.
pub(super) fn check<B>(app: &State, request: &Request<B>) -> Result<()> {
    let (headers, path) = (request.headers(), request.uri().path());
    // No browser adds a bearer token by itself.
    if path == "/healthz" || caller::bearer(headers).is_some() {
        return Ok(());
    }
    // A site that rebinds its name to this address has neither our certificate nor a token.
    let host = host(headers)?;
    let is_proven =
        app.settings.tls.is_some() || headers.contains_key(AUTHORIZATION) && app.settings.owner_header.is_none();
    if !is_proven && !app.hosts.includes(host) {
        return Err(Error::forbidden(format!(
            "this server is not known as {host}; its public_url or allowed_hosts setting can give it that name"
        )));
    }
    // UWS starts a synchronous job on a GET.
    let only_reads =
        request.method().is_safe() && !(path.starts_with("/uws/") && path.trim_end_matches('/').ends_with("/sync"));
    if !only_reads && is_cross_site(&app.hosts, host, headers) {
        return Err(Error::forbidden("a page of another site may change nothing here, unless it sends a Bearer token"));
    }
    Ok(())
}

/// Browsers send `Sec-Fetch-Site` only to HTTPS and loopback addresses. Other clients send none of the three.
fn is_cross_site(hosts: &Hosts, host: &str, headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    headers.get(ORIGIN).or_else(|| headers.get(REFERER)).is_some_and(|source| {
        let source = source.to_str().ok().and_then(authority_of).unwrap_or_default();
        !hosts.public_authority.as_deref().into_iter().chain([host]).any(|own| own.eq_ignore_ascii_case(&source))
    })
}

fn host(headers: &HeaderMap) -> Result<&str> {
    let is_plain = |host: &&str| {
        (1..=260).contains(&host.len())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
    };
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).filter(is_plain);
    host.ok_or_else(|| Error::invalid("the Host header is missing, or is not a host's name or address"))
}

fn authority_of(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    url.scheme().and(url.authority()).map(ToString::to_string)
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name)
}
