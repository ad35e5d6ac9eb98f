//! Creating, editing, running, aborting and deleting jobs.

use super::fields::Fields;
use super::refusal::Reply;
use super::service::{Service, Target};
use crate::engine::{Edit, Submission};
use crate::http::caller::address_of;
use crate::model::{Error, JobInfo, Phase, Policy, Result};
use axum::extract::Request;
use axum::response::Redirect;

/// The redirect after a deletion lists at least this many jobs, but not all, since there may be millions.
const LISTED_AFTER_DELETION: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Run,
    Abort,
}

fn read_order(text: &str) -> Result<Order> {
    match &*text.trim().to_ascii_uppercase() {
        "RUN" => Ok(Order::Run),
        "ABORT" => Ok(Order::Abort),
        _ => Err(Error::invalid(format!("it must be RUN or ABORT, not {text:?}"))),
    }
}

fn read_action(text: &str) -> Result<()> {
    let is_delete = text.trim().eq_ignore_ascii_case("DELETE");
    is_delete.then_some(()).ok_or_else(|| Error::invalid(format!("it must be DELETE, not {text:?}")))
}

pub(super) async fn create(service: Service, request: Request) -> Reply<Redirect> {
    let address = submit(&service, request, false).await?;
    Ok(Redirect::to(&service.job_url(&address)))
}

/// Creates a job, and gives its address. One that is to run and finds no room is not created.
pub(super) async fn submit(service: &Service, request: Request, always_runs: bool) -> Reply<String> {
    let mut fields = Fields::read(service, None, request).await?;
    let runs = match fields.one("PHASE", read_order)? {
        Some(Order::Abort) => return Err(Error::invalid("PHASE can only be RUN for a new job").into()),
        order => always_runs || order.is_some(),
    };
    let Edit { params, uploads, label, execution_duration, destruction } = fields.take_edit()?;
    let policy = Policy { execution_duration, ..Policy::default() };
    let mut submission = Submission::task(&service.task.name).params(&params).policy(policy);
    submission = uploads.into_iter().fold(submission, Submission::upload);
    submission = label.into_iter().fold(submission, Submission::label);
    submission = destruction.into_iter().fold(submission, Submission::destroy_at);
    let (_, job) = service.engine.submit_and_show(if runs { submission } else { submission.pending() }).await?;
    Ok(address_of(&job))
}

pub(super) async fn post_job(target: Target, request: Request) -> Reply<Redirect> {
    let (job, mut fields) = read(&target, request, None).await?;
    if fields.one("ACTION", read_action)?.is_some() {
        return remove(&target).await;
    }
    change(&target, &job, fields).await
}

pub(super) async fn post_parameters(target: Target, request: Request) -> Reply<Redirect> {
    post(&target, request, None).await
}

pub(super) async fn post_phase(target: Target, request: Request) -> Reply<Redirect> {
    post(&target, request, Some("PHASE")).await
}

pub(super) async fn post_execution_duration(target: Target, request: Request) -> Reply<Redirect> {
    post(&target, request, Some("EXECUTIONDURATION")).await
}

pub(super) async fn post_destruction(target: Target, request: Request) -> Reply<Redirect> {
    post(&target, request, Some("DESTRUCTION")).await
}

async fn post(target: &Target, request: Request, only: Option<&str>) -> Reply<Redirect> {
    let (job, fields) = read(target, request, only).await?;
    change(target, &job, fields).await
}

/// A resource for one setting needs that field, and passes over any that a client adds to all of its requests.
async fn read(target: &Target, request: Request, only: Option<&str>) -> Reply<(JobInfo, Fields)> {
    let job = target.read().await?;
    let mut fields = Fields::read(&target.service, Some(&job), request).await?;
    if let Some(name) = only {
        fields.pairs.retain(|(given, _)| given.eq_ignore_ascii_case(name));
        fields.uploads.clear();
        if fields.pairs.is_empty() {
            return Err(Error::invalid(format!("this address needs a {name} field")).into());
        }
    }
    Ok((job, fields))
}

pub(super) async fn change(target: &Target, job: &JobInfo, mut fields: Fields) -> Reply<Redirect> {
    let (engine, order) = (target.engine(), fields.one("PHASE", read_order)?);
    if !fields.pairs.is_empty() || !fields.uploads.is_empty() {
        target.named(engine.edit(job.id, fields.take_edit()?).await)?;
    }
    match order {
        Some(Order::Abort) => target.named(engine.abort(job.id).await)?,
        // The engine would take another RUN for a person's resume, and forget which items have killed nodes.
        Some(Order::Run) if !matches!(job.phase, Phase::Queued | Phase::Executing) => {
            let standing_for_it = target.named(engine.run(job.id).await)?.id;
            if standing_for_it != job.id {
                return Ok(Redirect::to(&target.service.job_url(&standing_for_it.to_string())));
            }
        }
        _ => {}
    }
    Ok(Redirect::to(&target.url()))
}

pub(super) async fn delete(target: Target) -> Reply<Redirect> {
    target.read().await?;
    remove(&target).await
}

async fn remove(target: &Target) -> Reply<Redirect> {
    let Service { engine, task, url, .. } = &target.service;
    let active = engine.load().await?.tasks.get(&*task.name).map_or(0, |load| load.active);
    target.named(engine.remove(target.id).await)?;
    Ok(Redirect::to(&format!("{url}/async?LAST={}", active.max(LISTED_AFTER_DELETION))))
}
