//! Refuses to carry a job on with other work or other inputs than it has.

use super::Failed;
use crate::cli::backend::{Backend, Order, Wanted};
use crate::cli::input::{Comparison, Input, Items, Known};
use crate::cli::print::{self, job::title};
use crate::cli::unblocked;
use crate::model::task::Readiness;
use crate::model::{Error, InputKind, InputState, JobInfo, Result, Spec, bounds};

/// Refuses an order that asks for other work than the job of its name does.
pub(super) async fn check_same(backend: &Backend, job: &JobInfo, order: &Order, has_input: bool) -> Result<()> {
    let spec = backend.spec(job.id).await?;
    let was = print::shortened(&print::work(job), 400);
    let difference = match (&order.work, spec.as_deref().and_then(Spec::command)) {
        (Wanted::Foreground(new) | Wanted::Detached(new), Some(old)) => [
            (new.words != old.words, format!("has another command: {was}")),
            ((new.shell, new.warm) != (old.shell, old.warm), "has another command: --shell or --warm differs".into()),
            (new.workdir != old.workdir, format!("runs in another folder: {}", job.workdir.as_deref().unwrap_or("?"))),
            (new.env != old.env, "has other --env settings".into()),
        ]
        .into_iter()
        .find_map(|(differs, how)| differs.then_some(how)),
        (Wanted::Task { name, params, files }, None) if job.task.as_ref() == Some(name) => {
            let accepted = backend.task(name).await?.and_then(|task| {
                let json = task
                    .accept_params(serde_json::to_vec(params).ok()?.into(), &spec.unwrap_or_default(), Readiness::Final)
                    .ok()?;
                serde_json::from_slice::<serde_json::Value>(&json).ok()
            });
            if !files.is_empty() {
                Some("has files, which may have changed".into())
            } else {
                (accepted.as_ref() != Some(&job.params)).then(|| format!("has other parameters: {}", job.params))
            }
        }
        _ => Some(format!("runs something else: {was}")),
    };
    let other_count = (has_input != job.input_kind.is_some())
        .then(|| if has_input { "has no items" } else { "has items, and none were given" }.into());
    difference.or(other_count).map_or(Ok(()), |how| Err(differs(job, &how, Failed::RetryOrRestart)))
}

/// The items of `input` that the job lacks. It is refused unless it holds all that the job has.
pub(super) async fn missing_items(backend: &Backend, job: &JobInfo, input: Input, failed: Failed) -> Result<Items> {
    let refuse = |how: String| Err(differs(job, &format!("has other inputs: {how}"), failed));
    if job.input_kind.as_ref() != Some(&input.kind) {
        return refuse(format!(
            "it has {}, and this input has {}",
            form(job.input_kind.as_ref()),
            form(Some(&input.kind))
        ));
    }
    let (mut known, mut count) = (Known::default(), 0);
    while let page = backend.inputs(job.id, count, bounds::PAGE_ROWS).await?
        && !page.is_empty()
    {
        page.iter().for_each(|item| known.push(item));
        count += page.len() as u64;
    }
    let (Input { kind, items }, may_grow) = (input, job.input == InputState::Cut);
    let shown = |item: &[u8]| print::shortened(&kind.describe(item), 200);
    match unblocked(move || known.compare(items, may_grow)).await? {
        Comparison::Covers(missing) => Ok(missing),
        Comparison::Extra(item) => refuse(format!("this input has \"{}\", and the job does not", shown(&item))),
        Comparison::Lacks { number, count } => {
            let item = backend.inputs(job.id, number - 1, 1).await?.pop().unwrap_or_default();
            let more = if count > 1 { format!(", and {} more", print::number(count - 1)) } else { String::new() };
            refuse(format!("this input lacks its item {number}, \"{}\"{more}", shown(&item)))
        }
    }
}

fn form(kind: Option<&InputKind>) -> String {
    match kind {
        None => "no items".into(),
        Some(InputKind::Text) => "lines".into(),
        Some(InputKind::Json) => "JSON values".into(),
        Some(InputKind::Row(columns)) => format!("the columns {}", print::shortened(&columns.join(", "), 400)),
    }
}

fn differs(job: &JobInfo, how: &str, failed: Failed) -> Error {
    let advice = match failed {
        Failed::RetryOrRestart => "To start afresh, add --restart",
        _ => "Supply the whole input that it was started with",
    };
    Error::conflict(format!("{} {how}. {advice}", title(job)))
}
