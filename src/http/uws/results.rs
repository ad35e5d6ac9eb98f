//! What a job leaves behind: its results, or its error.

use super::refusal::Reply;
use super::service::Target;
use super::xml::{UWS, Xml};
use crate::engine::{ItemFilter, Source};
use crate::http::download;
use crate::model::{Error, FailureKind, ItemInfo, ItemState, JobInfo, Phase};
use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};

/// The name of standard output.
pub(super) const MAIN: &str = "result";
/// The name of a file that the program itself called `result`. No other file can then lie below that path.
const FILE_NAMED_LIKE_MAIN: &str = "result/file";
/// A job may have a billion items, and its document has no pages.
const ITEMS_LISTED: u64 = 100;

/// The first items, unless none can have anything to show yet.
pub(super) async fn items(target: &Target, job: &JobInfo) -> Reply<Vec<ItemInfo>> {
    let (mut items, has_any) = (Vec::new(), job.phase.is_finished() || job.items.done > 0);
    while has_any && (items.len() as u64) < job.items.total.min(ITEMS_LISTED) {
        let after = items.len() as u64;
        let filter = ItemFilter { after, limit: (ITEMS_LISTED - after) as usize, ..ItemFilter::default() };
        match target.named(target.engine().items(job.id, filter).await)? {
            page if page.is_empty() => break,
            page => items.extend(page),
        }
    }
    Ok(items)
}

/// What an unsuccessful attempt left is shown only once no other attempt will replace it.
fn has_results(job: &JobInfo, item: &ItemInfo) -> bool {
    item.state == ItemState::Done || job.phase.is_finished() && item.attempts > 0
}

fn main_type(target: &Target) -> &str {
    target.service.app.result_type(Some(&target.service.task.name))
}

pub(super) fn write(xml: &mut Xml, namespaces: &[(&str, &str)], target: &Target, job: &JobInfo, items: &[ItemInfo]) {
    xml.open("uws:results", namespaces);
    for item in items.iter().filter(|item| has_results(job, item)) {
        let output = (item.state == ItemState::Done || item.output.size > 0)
            .then(|| (MAIN, item.output.size, main_type(target)));
        let files = item.results.iter().map(|file| {
            (if file.name == MAIN { FILE_NAMED_LIKE_MAIN } else { &*file.name }, file.size, &*file.media_type)
        });
        for (name, size, media_type) in output.into_iter().chain(files) {
            let id = if job.input_kind.is_some() { format!("{}/{name}", item.item) } else { name.into() };
            let (link, size) = (target.link("results", &id), size.to_string());
            let attributes = [
                ("id", &*id),
                ("xlink:type", "simple"),
                ("xlink:href", &link),
                ("size", &size),
                ("mime-type", media_type),
            ];
            xml.empty("uws:result", &attributes);
        }
    }
    xml.close();
}

pub(super) async fn list(target: Target) -> Reply<Xml> {
    let (mut xml, job) = (Xml::new(), target.read().await?);
    write(&mut xml, &UWS, &target, &job, &items(&target, &job).await?);
    Ok(xml)
}

pub(super) async fn get(target: Target, headers: HeaderMap) -> Reply {
    let job = target.read().await?;
    let missing =
        || Error::not_found(format!("job {} is {}, and has no result {:?}", target.address, job.phase, target.name));
    let (number, name) = match job.input_kind {
        None => (1, &*target.name),
        Some(_) => {
            target.name.split_once('/').and_then(|(item, name)| Some((item.parse().ok()?, name))).ok_or_else(missing)?
        }
    };
    let item = item(&target, number).await?.filter(|item| has_results(&job, item)).ok_or_else(missing)?;
    let file = |name: &str| item.results.iter().any(|file| file.name == name).then(|| Source::Result(name.into()));
    let source = match name {
        MAIN => Some(Source::Output),
        FILE_NAMED_LIKE_MAIN => file(name).or_else(|| file(MAIN)),
        _ => file(name),
    };
    let bytes = target.named(target.engine().read(job.id, number, source.ok_or_else(missing)?).await)?;
    Ok(download::respond(bytes, name, Some(main_type(&target)), &headers))
}

async fn item(target: &Target, number: u64) -> Reply<Option<ItemInfo>> {
    let filter = ItemFilter { numbers: vec![number], ..ItemFilter::default() };
    Ok(target.named(target.engine().items(target.id, filter).await)?.pop())
}

/// One line, for a job that has ended without completing.
pub(super) fn error_summary(target: &Target, job: &JobInfo) -> Option<String> {
    let reason = target.conceal(job.reason.as_ref().filter(|_| job.phase.is_finished())?);
    Some(match job.failures.first() {
        Some(failure) if job.input_kind.is_none() && job.phase != Phase::Aborted => failure.message.clone(),
        Some(failure) => format!("{reason}: {}", failure.message),
        None => reason,
    })
}

/// Whether the same request might succeed another time.
pub(super) fn is_transient(job: &JobInfo, items: &[ItemInfo]) -> bool {
    let failure = items.iter().find(|item| item.state == ItemState::Failed).and_then(|item| item.failures.last());
    match failure {
        Some(attempt) => attempt.failure.kind != FailureKind::Error,
        None => matches!(job.reason_code.as_deref(), Some("timed_out" | "cannot_run" | "aborted")),
    }
}

/// The summary, each failed attempt, and then all that the last one wrote to standard error.
pub(super) async fn error(target: Target) -> Reply {
    let job = target.read().await?;
    let missing = || Error::not_found(format!("job {} is {}, and has no error", target.address, job.phase));
    let mut text = error_summary(&target, &job).ok_or_else(missing)? + "\n";
    let number = job.failures.first().map_or(1, |failure| failure.first_item);
    let mut log = None;
    if let Some(item) = item(&target, number).await? {
        text.extend(
            item.failures.iter().map(|it| format!("attempt {} at {}: {}\n", it.attempt, it.ended, it.failure.message)),
        );
        if item.log.size > 0 {
            text.push_str("\nstandard error:\n");
            log = Some(download::pieces(target.named(target.engine().read(job.id, number, Source::Log).await)?));
        } else if let Some(last) = item.failures.last().filter(|last| !last.failure.detail.is_empty()) {
            text.extend(["\n", &last.failure.detail, "\n"]);
        }
    }
    let body = Body::from_stream(stream::iter([Ok(Bytes::from(text))]).chain(stream::iter(log).flatten()));
    Ok(([(CONTENT_TYPE, download::TEXT)], body).into_response())
}
