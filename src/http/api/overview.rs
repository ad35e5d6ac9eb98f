//! Looking at tasks, load and nodes.

use super::extract::{Identified, Path};
use super::wire::TaskInfo;
use crate::http::{App, caller::Acting, problem::Answer};
use crate::model::task::Declaration;
use crate::model::{Load, NodeInfo, Policy};
use axum::Json;
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tasks))
        .routes(routes!(show_task))
        .routes(routes!(load))
        .routes(routes!(list_nodes))
}

/// List the tasks that the caller may use
#[utoipa::path(get, path = "/api/v1/tasks", tag = "overview",
    responses((status = 200, description = "The tasks, by name.", body = Vec<TaskInfo>)),
)]
async fn list_tasks(acting: Acting) -> Answer<Json<Vec<TaskInfo>>> {
    if acting.tasks().next().is_none() {
        acting.require_token()?;
    }
    Ok(Json(acting.tasks().map(|task| describe(task, &acting)).collect()))
}

/// Read what a task takes
#[utoipa::path(get, path = "/api/v1/tasks/{task}", tag = "overview", params(("task" = String, Path)),
    responses((status = 200, description = "The task.", body = TaskInfo)),
)]
async fn show_task(acting: Acting, Path(name): Path<String>) -> Answer<Json<TaskInfo>> {
    Ok(Json(describe(&*acting.task(&name)?, &acting)))
}

fn describe(task: &Declaration, acting: &Acting) -> TaskInfo {
    TaskInfo {
        name: task.name.to_string(),
        description: task.description.clone(),
        public: task.is_public,
        params: task.params.clone(),
        items_access: task.items_access,
        columns: task.needed_columns(),
        result_type: task.result_type.clone(),
        max_upload: task.upload_limit(acting.is_anonymous()),
        policy: Policy { on_error: None, ..task.policy.clone() },
    }
}

/// Read active and latent load
#[utoipa::path(get, path = "/api/v1/load", tag = "overview",
    responses((status = 200, description = "The load of the store and of each task.", body = Load)),
)]
async fn load(Identified(engine): Identified) -> Answer<Json<Load>> {
    Ok(Json(engine.load().await?))
}

/// List the nodes, for an admin
#[utoipa::path(get, path = "/api/v1/nodes", tag = "overview",
    responses((status = 200, description = "The nodes.", body = Vec<NodeInfo>)),
)]
async fn list_nodes(Identified(engine): Identified) -> Answer<Json<Vec<NodeInfo>>> {
    Ok(Json(engine.nodes().await?))
}
