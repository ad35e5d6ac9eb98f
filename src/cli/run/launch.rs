//! Submits a job with the first of its input, or finds the job that already has its name.

use super::{Failed, Visit, attend, carry_on};
use super::{attend::feed, compare::check_same};
use crate::cli::backend::{Backend, FirstItems, Order, Wanted};
use crate::cli::input::{Arriving, Batches, Input};
use crate::cli::{Exit, print, signals};
use crate::model::template::{Names, Template, Values};
use crate::model::{ErrorCode, InputKind, JobId, Result, Submitted};
use std::time::Duration;

pub(crate) const NO_ITEMS: &str = "towpath: the input has no items, so there is nothing to run";
const ROOM_RECHECK: Duration = Duration::from_millis(250);

pub(crate) async fn launch(
    backend: &Backend,
    mut order: Order,
    mut input: Option<Arriving>,
    visit: &Visit<'_>,
) -> Result<Exit> {
    if let Some(Arriving { kind, batches }) = &mut input {
        let items = batches.next().await?.unwrap_or_default();
        match (items.first(), &order.work) {
            (None, _) => print::say(NO_ITEMS),
            // Only an item can show that a JSON field is misspelled.
            (Some(item), Wanted::Foreground(command) | Wanted::Detached(command)) if *kind == InputKind::Json => {
                let template = Template::parse(command, &Names { inputs: Some(kind), params: None })?;
                template.render(&Values { item, ..Values::default() })?;
            }
            _ => {}
        }
        order.items = Some(FirstItems { kind: kind.clone(), items, is_all: batches.is_spent() });
    }
    order.memo = visit.memo.encode().filter(|_| input.is_some() || matches!(order.work, Wanted::Foreground(_)));
    let mut submitted = backend.submit(&order).await?;
    let (is_draft, first) = (order.is_draft(), order.items.take());
    if let Some(Arriving { batches, .. }) = input.take_if(|_| is_draft && !submitted.duplicate) {
        signals::catch(1)?;
        let accepted = tokio::select! {
            accepted = complete(backend, submitted.id, batches, order.wait_for_room) => accepted.map_err(|error| print::complain(&error)),
            signal = signals::heard(1) => Err(Exit::signalled(signal)),
        };
        submitted = match accepted {
            Ok(accepted) => accepted,
            Err(exit) => {
                backend.remove(submitted.id).await?;
                print::say("nothing was submitted");
                return Ok(exit);
            }
        };
    }
    let id = submitted.id;
    if !submitted.duplicate {
        let rest = input.filter(|_| first.is_some_and(|first| !first.is_all)).map(|input| input.batches);
        return attend(backend, submitted, rest, visit).await;
    }
    if let Some(name) = &order.name
        && backend.named(name).await? == Some(id)
    {
        let job = backend.job(id).await?;
        check_same(backend, &job, &order, input.is_some()).await?;
        let input = first.zip(input).map(|(first, Arriving { kind, batches })| Input {
            kind,
            items: Box::new(first.items.into_iter().map(Ok).chain(batches.into_items())),
        });
        return carry_on(backend, id, input, Failed::RetryOrRestart, order.policy, visit).await;
    }
    visit.global.note(&format!("the key is taken, so this is a duplicate; job {id} stands for it"));
    match order.work {
        Wanted::Foreground(_) if visit.global.json => {
            print::report(print::json_line(&submitted)?).map(|_| Exit::SUCCESS)
        }
        Wanted::Foreground(_) => Ok(Exit::SUCCESS),
        _ => attend(backend, submitted, None, visit).await,
    }
}

/// Gives a draft the rest of its input, and queues it.
async fn complete(backend: &Backend, id: JobId, rest: Batches, waits_for_room: bool) -> Result<Submitted> {
    feed(backend, id, rest).await?;
    loop {
        match backend.run(id).await {
            Err(error) if waits_for_room && error.code() == ErrorCode::Full => tokio::time::sleep(ROOM_RECHECK).await,
            answer => return answer,
        }
    }
}
