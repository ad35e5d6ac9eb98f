//! The synchronous facade: one request that runs a job, and leads through redirects to its main result.

use super::control;
use super::fields::Fields;
use super::refusal::Reply;
use super::results::{MAIN, error_summary};
use super::service::{Service, Target};
use super::status::{LONGEST_WAIT, read_after};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

pub(super) async fn start(service: Service, request: Request) -> Reply<Redirect> {
    let address = control::submit(&service, request, true).await?;
    Ok(Redirect::to(&format!("{}/sync/{address}", service.url)))
}

pub(super) async fn wait(target: Target, mut query: Fields) -> Reply {
    let round = query.one("ROUND", |text| Ok(text.parse::<u32>().unwrap_or_default()))?.unwrap_or_default();
    let job = read_after(&target, LONGEST_WAIT, |phase| !phase.is_finished()).await?;
    if let Some(summary) = error_summary(&target, &job) {
        let text = format!("{summary}\nthe job is {}; for details, see {}/error\n", job.phase, target.url());
        return Ok((StatusCode::INTERNAL_SERVER_ERROR, text).into_response());
    }
    // Each round has an address of its own, since clients take a redirect to the same one for a loop.
    let again = || format!("{}/sync/{}?ROUND={}", target.service.url, target.address, round.saturating_add(1));
    Ok(Redirect::to(&if job.phase.is_finished() { target.link("results", MAIN) } else { again() }).into_response())
}
