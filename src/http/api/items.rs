//! Listing a job's items, and feeding it more.

use super::extract::{self, JobPath, JsonBody, Query, Reached, members};
use super::jobs::next_page;
use super::wire::{Base64, Commas, InputChange, InputPage, InputQuery, ItemPage, ItemQuery, ItemTotal, MoreItems};
use crate::engine::ItemFilter;
use crate::http::problem::Answer;
use crate::http::{App, bounds::ITEMS_PER_REQUEST, origin::Base};
use crate::model::{Error, InputKind, JobInfo, Result};
use axum::extract::{Request, State};
use axum::{Json, http::Uri};
use bytes::Bytes;
use serde_json::{Value, value::RawValue};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_items, add_items)).routes(routes!(list_inputs, change_input))
}

/// List a job's items
#[utoipa::path(get, path = "/api/v1/jobs/{job}/items", tag = "items", params(JobPath, ItemQuery),
    responses((status = 200, description = "One page.", body = ItemPage)),
)]
async fn list_items(job: Reached, base: Base, uri: Uri, Query(query): Query<ItemQuery>) -> Answer<Json<ItemPage>> {
    let filter = ItemFilter {
        states: Commas::items(query.state),
        numbers: Commas::items(query.item),
        after: query.after.unwrap_or(0),
        limit: query.limit.unwrap_or(ItemFilter::default().limit),
    };
    let items = job.check(job.engine.items(job.id, filter).await)?;
    Ok(Json(ItemPage { next: items.last().map(|last| next_page(&base, &uri, "after", last.item)), items }))
}

/// Add items to a job whose input is open
#[utoipa::path(post, path = "/api/v1/jobs/{job}/items", tag = "items", params(JobPath), request_body = MoreItems,
    responses((status = 200, description = "The items are on disk.", body = ItemTotal)),
)]
async fn add_items(State(app): State<App>, job: Reached, request: Request) -> Answer<Json<ItemTotal>> {
    let kind = job.info().await?.input_kind.unwrap_or(InputKind::Json);
    let body = JsonBody::read(&app, job.engine.caller(), request).await?;
    let MoreItems { items, raw_items } = body.parse()?;
    let items = decode_items(&kind, items, raw_items)?;
    Ok(Json(ItemTotal { total: job.check(job.engine.add_raw_items(job.id, items).await)? }))
}

/// Read a job's inputs, exactly as they were given
#[utoipa::path(get, path = "/api/v1/jobs/{job}/input", tag = "items", params(JobPath, InputQuery),
    responses((status = 200, description = "One page.", body = InputPage)),
)]
async fn list_inputs(job: Reached, Query(query): Query<InputQuery>) -> Answer<Json<InputPage>> {
    let limit = query.limit.unwrap_or(ItemFilter::default().limit);
    let inputs = job.check(job.engine.inputs(job.id, query.after.unwrap_or(0), limit).await)?;
    Ok(Json(InputPage { raw_items: inputs.into_iter().map(Base64).collect() }))
}

/// Close a job's input, or open it again
#[utoipa::path(put, path = "/api/v1/jobs/{job}/input", tag = "items", params(JobPath), request_body = InputChange,
    responses((status = 200, description = "The job.", body = JobInfo)),
)]
async fn change_input(State(app): State<App>, job: Reached, request: Request) -> Answer {
    let InputChange { state } = JsonBody::read(&app, job.engine.caller(), request).await?.parse()?;
    job.check(job.engine.set_input(job.id, state).await)?;
    job.show().await
}

pub(super) fn decode_items(kind: &InputKind, json: Option<&RawValue>, raw: Option<&RawValue>) -> Result<Vec<Bytes>> {
    let items = read_list(kind, json, raw)?;
    if *kind == InputKind::Json {
        // What a task cannot parse, such as `1e999`, would escape its checks on the fields.
        for item in &items {
            kind.check(item)?;
            serde_json::from_slice::<Value>(item)
                .map_err(|error| Error::invalid(format!("an item is not JSON: {error}")))?;
        }
    }
    Ok(items)
}

fn read_list(kind: &InputKind, json: Option<&RawValue>, raw: Option<&RawValue>) -> Result<Vec<Bytes>> {
    match (json, raw, kind) {
        (None, None, _) => Ok(Vec::new()),
        (Some(_), Some(_), _) => Err(Error::invalid("give items or raw_items, not both")),
        (Some(list), None, InputKind::Json) => {
            let all = Bytes::copy_from_slice(list.get().as_bytes());
            let list = extract::read("items", &all)?;
            let items = members::<&RawValue>("items", list, ITEMS_PER_REQUEST)?;
            Ok(items.into_iter().map(|item| all.slice_ref(item.get().as_bytes())).collect())
        }
        (Some(list), None, InputKind::Text) => {
            Ok(members::<String>("items", list, ITEMS_PER_REQUEST)?.into_iter().map(Bytes::from).collect())
        }
        (Some(_), None, InputKind::Row(_)) => Err(Error::invalid("rows are given as raw_items")),
        (None, Some(list), _) => {
            Ok(members::<Base64>("raw_items", list, ITEMS_PER_REQUEST)?.into_iter().map(|item| item.0).collect())
        }
    }
}
