//! The JSON API under `/api/v1`. A handler's attribute gives both its route and its place in the OpenAPI document.

mod control;
mod events;
mod extract;
mod files;
mod items;
mod jobs;
mod openapi;
mod overview;
mod pipelines;
mod submit;
mod tokens;
pub(crate) mod wire;

use super::{App, origin::Base};
use axum::{Json, Router, routing::get};
use std::sync::LazyLock;
use utoipa::openapi::{OpenApi, Server};
use utoipa_axum::router::OpenApiRouter;

pub(crate) const PREFIX: &str = "/api/v1";

static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(|| openapi::complete(operations().into_openapi()));

fn operations() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .merge(submit::routes())
        .merge(pipelines::routes())
        .merge(jobs::routes())
        .merge(control::routes())
        .merge(items::routes())
        .merge(files::routes())
        .merge(events::routes())
        .merge(overview::routes())
        .merge(tokens::routes())
}

pub(super) fn routes() -> Router<App> {
    Router::from(operations()).route("/api/v1/openapi.json", get(document))
}

async fn document(Base(base): Base) -> Json<OpenApi> {
    let mut document = DOCUMENT.clone();
    document.servers = Some(vec![Server::new(base)]);
    Json(document)
}
