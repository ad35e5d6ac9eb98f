//! The declared tasks, and each one's form.

use crate::engine::Engine;
use crate::http::caller::Acting;
use crate::http::dashboard::view::parts::{icon, icons, out_of};
use crate::http::dashboard::view::{form, link, load};
use crate::http::dashboard::{Answer, Page, Visit};
use crate::model::TaskLoad;
use crate::model::task::Declaration;
use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Chosen {
    pub task: String,
}

pub async fn list(visit: Visit) -> Answer {
    let (engine, idle) = (&visit.engine, TaskLoad::default());
    let load = engine.load().await?;
    let content = html! {
        h1 { "Tasks" }
        @if engine.tasks().next().is_none() { section.card { (load::no_tasks()) } }
        div.tiles { @for task in engine.tasks() { (tile(task, load.tasks.get(&*task.name).unwrap_or(&idle))) } }
    };
    Ok(Page::new("Tasks", content).live("tasks".into()))
}

fn tile(task: &Declaration, load: &TaskLoad) -> Markup {
    html! {
        section.card.tile {
            div.body.stack {
                div.row { h2 { (task.name) } @if task.is_public { span.badge.accent { "Public" } } }
                @if let Some(description) = &task.description { p.quiet { (description) } }
                div.row { @for param in &task.params { code.chip { (param.name) } } }
            }
            footer {
                a.row.legend href=(link::jobs_by("task", &task.name)) {
                    span { b { (out_of(load.active, load.limits.max_active)) } " active" }
                    span { b { (out_of(load.latent, load.limits.max_queued)) } " latent" }
                }
                a.button href=(link::submit(&task.name)) aria-label=(format!("New job of {}", task.name)) {
                    (icon(icons::ADD)) "New job"
                }
            }
        }
    }
}

pub fn new_job_button(engine: &Engine) -> Markup {
    html! {
        @if engine.tasks().next().is_some() { a.button.solid.accent href="tasks" { (icon(icons::ADD)) "New job" } }
    }
}

pub async fn form(visit: Visit, Query(chosen): Query<Chosen>) -> Answer {
    let task = Acting(visit.engine.clone()).task(&chosen.task)?;
    let content = html! {
        div.narrow.stack {
            div {
                div.crumbs { a href="tasks" { "Tasks" } " / New job" }
                h1 { (task.name) }
                @if let Some(description) = &task.description { p.quiet { (description) } }
            }
            (form::form(&task, visit.engine.caller()))
        }
    };
    Ok(Page::new(format!("New job of {}", task.name), content))
}
