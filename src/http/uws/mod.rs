//! UWS 1.1: a service for each declared task, at `/uws/{task}`.

mod control;
mod document;
mod fields;
mod list;
mod parameters;
mod refusal;
mod results;
mod service;
mod status;
mod sync;
mod vosi;
mod xml;

use super::App;
use axum::Router;
use axum::routing::get;

pub(super) fn routes() -> Router<App> {
    let job = |path: &str| format!("/{{task}}/async/{{job}}{path}");
    let services = Router::new()
        .route("/{task}/async", get(list::get).post(control::create))
        .route("/{task}/async/", get(list::get).post(control::create))
        .route(&job(""), get(status::job).post(control::post_job).delete(control::delete))
        .route(&job("/phase"), get(status::phase).post(control::post_phase))
        .route(&job("/executionduration"), get(status::execution_duration).post(control::post_execution_duration))
        .route(&job("/destruction"), get(status::destruction).post(control::post_destruction))
        .route(&job("/quote"), get(status::quote))
        .route(&job("/owner"), get(status::owner))
        .route(&job("/error"), get(results::error))
        .route(&job("/parameters"), get(parameters::list).post(control::post_parameters))
        .route(&job("/parameters/{*name}"), get(parameters::get).put(parameters::put))
        .route(&job("/results"), get(results::list))
        .route(&job("/results/{*name}"), get(results::get))
        .route("/{task}/sync", get(sync::start).post(sync::start).head(refusal::no_such_method))
        .route("/{task}/sync/{job}", get(sync::wait))
        .route("/{task}/availability", get(vosi::availability))
        .route("/{task}/capabilities", get(vosi::capabilities))
        .method_not_allowed_fallback(refusal::no_such_method)
        .fallback(refusal::no_such_path);
    Router::new().nest("/uws", services)
}
