//! The HTTP face: what its handlers share, and the routes.

pub(crate) mod api;
mod body;
pub(crate) mod bounds;
mod caller;
mod connection;
mod dashboard;
pub(crate) mod download;
pub(crate) mod form;
mod log;
mod metrics;
pub(crate) mod multipart;
mod origin;
mod outputs;
mod places;
pub(crate) mod problem;
mod server;
mod tls;
mod tokens;
mod upload;
mod uws;

pub use server::Server;

use crate::config::ServerSettings;
use crate::engine::Engine;
use crate::model::Error;
use axum::http::{Method, StatusCode};
use axum::{Router, routing::get};
use problem::Problem;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

type App = Arc<State>;

struct State {
    /// Acts for the server itself. A request's own engine comes from [`caller::Acting`].
    engine: Engine,
    settings: ServerSettings,
    /// Cancelled when the server starts to shut down.
    stopping: CancellationToken,
    tokens: tokens::Tokens,
    history: Arc<dashboard::History>,
    hosts: origin::Hosts,
    waiters: places::Places,
    uploads: places::Places,
    large_bodies: places::Places,
}

impl State {
    fn new(engine: Engine, settings: ServerSettings, connections: usize) -> Self {
        Self {
            stopping: CancellationToken::new(),
            tokens: tokens::Tokens::new(engine.clone()),
            history: dashboard::History::start(engine.clone()),
            hosts: origin::Hosts::new(&settings),
            waiters: places::Places::new("waiting requests", bounds::waiters(connections)),
            uploads: places::Places::new("uploads", bounds::UPLOADS),
            large_bodies: places::Places::new("large requests", bounds::LARGE_BODIES),
            engine,
            settings,
        }
    }

    /// The media type of a job's standard output.
    fn result_type(&self, task: Option<&str>) -> &str {
        task.and_then(|task| self.engine.declaration(task).ok()?.result_type.as_deref()).unwrap_or(download::TEXT)
    }
}

fn routes(app: &App) -> Router<App> {
    Router::new()
        .merge(uws::routes())
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(metrics::scrape))
        .merge(dashboard::routes(app))
        .merge(api::routes())
        .fallback(no_such_path)
        .method_not_allowed_fallback(no_such_method)
}

async fn no_such_path() -> Problem {
    Error::not_found("there is nothing at this address; /api/v1/openapi.json describes the API").into()
}

async fn no_such_method(method: Method) -> Problem {
    Problem::invalid(StatusCode::METHOD_NOT_ALLOWED, format!("this address does not take {method}"))
}
