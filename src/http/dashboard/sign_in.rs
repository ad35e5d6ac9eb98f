//! The sign-in page, the link that signs in, and the cookie.

use super::view::parts::capitalized;
use super::{Answer, Page, Visit};
use crate::http::origin::Base;
use crate::http::{body, form};
use crate::model::sign_in::SIGN_IN_LIFE;
use crate::model::{Error, ErrorCode};
use axum::body::Body;
use axum::extract::Query;
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use maud::html;
use serde::Deserialize;
use std::time::Duration;

const FORM_BYTES: usize = 4_096;

#[derive(Deserialize)]
pub(super) struct Arrival {
    /// From the link that `serve` prints.
    code: Option<String>,
    /// The page that was asked for.
    next: Option<String>,
}

impl Arrival {
    /// It is joined to the dashboard's root, so it cannot lead to another site.
    fn next(&self) -> &str {
        self.next.as_deref().filter(|next| next.bytes().all(|byte| byte.is_ascii_graphic())).unwrap_or_default()
    }
}

pub(super) async fn show(
    visit: Visit,
    base: Base,
    headers: HeaderMap,
    Query(arrival): Query<Arrival>,
) -> Answer<Response> {
    let Some(code) = &arrival.code else { return Ok(page(&arrival, None).into_response()) };
    match visit.app.engine.sign_in_by_code(code).await {
        // The link is often clicked a second time.
        Err(_) if visit.is_signed_in() => Ok(visit.go_to("").into_response()),
        outcome => welcome(&visit, &base, &headers, &arrival, outcome),
    }
}

pub(super) async fn enter(
    visit: Visit,
    base: Base,
    headers: HeaderMap,
    Query(arrival): Query<Arrival>,
    body: Body,
) -> Answer<Response> {
    let fields = form::pairs(&body::whole(body, FORM_BYTES).await?)?;
    let token = fields.iter().find(|(name, _)| name == "token").map_or("", |(_, token)| token.trim());
    welcome(&visit, &base, &headers, &arrival, visit.app.engine.sign_in(token).await)
}

pub(super) async fn leave(visit: Visit, base: Base, headers: HeaderMap) -> Answer<Response> {
    if let Some(cookie) = cookie(&headers) {
        visit.app.engine.sign_out(cookie).await?;
    }
    Ok((set_cookie(&base, &headers, "", Duration::ZERO), visit.go_to("sign-in")).into_response())
}

fn welcome(
    visit: &Visit,
    base: &Base,
    headers: &HeaderMap,
    arrival: &Arrival,
    cookie: crate::Result<String>,
) -> Answer<Response> {
    match cookie {
        Ok(value) => Ok((set_cookie(base, headers, &value, SIGN_IN_LIFE), visit.go_to(arrival.next())).into_response()),
        Err(error) if error.code() == ErrorCode::Unauthenticated => {
            Err(page(arrival, Some(&error)).status(StatusCode::FORBIDDEN))
        }
        Err(error) => Err(error.into()),
    }
}

/// Browsers share a host's cookies among its ports, and two servers on one host must not sign each other out.
fn cookie_name(request: &HeaderMap) -> String {
    let port = request.get(HOST).and_then(|host| host.to_str().ok()?.rsplit_once(':')?.1.parse::<u16>().ok());
    port.map_or_else(|| "towpath".into(), |port| format!("towpath-{port}"))
}

pub(super) fn cookie(request: &HeaderMap) -> Option<&str> {
    let name = cookie_name(request);
    // Another application's cookie, on the same host, need not be text.
    let pairs = request.get_all(COOKIE).into_iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(&name)?.strip_prefix('='))
}

/// With no `Path`, a browser takes the folder of `sign-in`, which is the dashboard's root behind any proxy.
fn set_cookie(base: &Base, request: &HeaderMap, value: &str, life: Duration) -> [(axum::http::HeaderName, String); 1] {
    let secure = if base.0.starts_with("https:") { "; Secure" } else { "" };
    let (name, seconds) = (cookie_name(request), life.as_secs());
    [(SET_COOKIE, format!("{name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))]
}

fn page(arrival: &Arrival, refusal: Option<&Error>) -> Page {
    let address = super::view::link::query("sign-in", &[("next", arrival.next.as_deref())]);
    let content = html! {
        div.gate.stack {
            img src="assets/icon.svg" alt="" width="44" height="44";
            h1 { "Sign in to Towpath" }
            @if let Some(error) = refusal { p.note.error #refusal { (capitalized(&error.to_string())) } }
            form.card.body.stack method="post" action=(address) {
                div.field {
                    label for="token" { "Token" }
                    input #token name="token" type="password" autocomplete="current-password" required autofocus;
                }
                button.solid.accent { "Sign in" }
            }
            p.quiet { "Whoever runs this server can make you one with " code { "towpath token create NAME" } }
        }
    };
    Page::new("Sign in", content)
}
