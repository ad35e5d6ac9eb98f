//! The dashboard: its routes, and what happens around every one of them.

mod actions;
mod history;
mod pace;
mod page;
mod pages;
mod sign_in;
mod submit;
mod view;

pub(super) use history::History;

use super::{App, caller};
use crate::engine::Engine;
use crate::model::{Caller, Error, ErrorCode};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{StatusCode, Uri, request::Parts};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, body};
use page::{Answer, Page, Setting};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'self'; frame-ancestors 'none'";

pub(super) fn routes(app: &App) -> Router<App> {
    Router::new()
        .route("/", get(pages::overview::show))
        .route("/jobs", get(pages::jobs::show))
        .route("/find", get(pages::jobs::find))
        .route("/jobs/{job}", get(pages::job::show))
        .route("/jobs/{job}/output", get(actions::whole_output))
        .route("/jobs/{job}/{verb}", post(actions::control))
        .route("/jobs/{job}/items/{item}", get(pages::item::show))
        .route("/jobs/{job}/items/{item}/{source}", get(actions::download))
        .route("/tasks", get(pages::tasks::list))
        .route("/submit", get(pages::tasks::form).post(submit::submit))
        .route("/terminate", post(actions::terminate))
        .route("/sign-out", post(sign_in::leave))
        .route_layer(middleware::from_fn(require_sign_in))
        .route("/sign-in", get(sign_in::show).post(sign_in::enter))
        .route_layer(middleware::from_fn_with_state(app.clone(), frame))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route("/assets/script.js", asset("text/javascript; charset=utf-8", include_str!("assets/script.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
}

fn asset(media_type: &'static str, content: &'static str) -> MethodRouter<App> {
    get(async move || ([(CONTENT_TYPE, media_type)], content))
}

/// One request to the dashboard.
#[derive(Clone)]
struct Visit {
    app: App,
    /// Acts for whoever is signed in.
    engine: Engine,
    /// The way up from the request's address to the dashboard's root.
    root: String,
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Page;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Ok(parts.extensions.get().cloned().ok_or_else(|| Error::failed("a page was routed outside the frame"))?)
    }
}

impl Visit {
    /// `address` is relative to the dashboard's root.
    fn go_to(&self, address: &str) -> Redirect {
        Redirect::to(&format!("{}{address}", self.root))
    }

    fn is_signed_in(&self) -> bool {
        self.engine.caller().owner().is_some()
    }
}

/// The path and query, from the dashboard's root.
fn here(uri: &Uri) -> &str {
    uri.path_and_query().map_or("", |whole| whole.as_str().trim_start_matches('/'))
}

/// Finds out who is visiting, and puts the frame around the page that comes back.
async fn frame(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let uri = parts.uri.clone();
    let root = format!("./{}", "../".repeat(uri.path().matches('/').count().saturating_sub(1)));
    let (visitor, response) = match visitor(&app, &parts).await {
        Ok(visitor) => {
            parts.extensions.insert(Visit { engine: app.engine.acting_as(visitor.0.clone()), app, root: root.clone() });
            (Some(visitor), next.run(Request::from_parts(parts, body)).await)
        }
        Err(error) => (None, Page::from(error).into_response()),
    };
    let mut response = with_rejection_as_page(response).await;
    let Some(page) = response.extensions_mut().remove::<Page>() else { return response };
    let visitor = visitor.filter(|(caller, _)| caller.owner().is_some());
    let setting = Setting {
        root: &root,
        here: here(&uri),
        caller: visitor.as_ref().map(|(caller, _)| caller),
        can_sign_out: visitor.as_ref().is_some_and(|(_, has_cookie)| *has_cookie),
    };
    // With no referrer at all, browsers also hide the `Origin` that tells this site's forms from another's.
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "same-origin")];
    (response.status(), headers, page.framed(&setting)).into_response()
}

/// Who is visiting, and whether a cookie says so. A cookie counts here alone, and opens nothing of the API.
async fn visitor(app: &App, request: &Parts) -> crate::Result<(Caller, bool)> {
    if let Some(cookie) = sign_in::cookie(&request.headers)
        && let Some(caller) = app.engine.signed_in(cookie).await?
    {
        return Ok((caller, true));
    }
    Ok((caller::identify(app, request).await?, false))
}

/// An extractor refuses a malformed address in plain text.
async fn with_rejection_as_page(response: Response) -> Response {
    const LONGEST: usize = 1_000;
    if response.status() != StatusCode::BAD_REQUEST || response.extensions().get::<Page>().is_some() {
        return response;
    }
    let why = body::to_bytes(response.into_body(), LONGEST).await.unwrap_or_default();
    Page::from(Error::invalid(format!("this address is malformed. {}", String::from_utf8_lossy(&why)))).into_response()
}

async fn require_sign_in(visit: Visit, request: Request, next: Next) -> Response {
    if visit.is_signed_in() {
        next.run(request).await
    } else if request.method().is_safe() {
        let next = Some(here(request.uri())).filter(|here| !here.is_empty());
        visit.go_to(&view::link::query("sign-in", &[("next", next)])).into_response()
    } else {
        let message = "you are not signed in; sign in in another tab, and try again";
        Page::from(Error::new(ErrorCode::Unauthenticated, message)).into_response()
    }
}
