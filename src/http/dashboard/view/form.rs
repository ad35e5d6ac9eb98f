//! The form that a task's parameters make.

use super::link;
use super::parts::{icon, icons};
use crate::model::Caller;
use crate::model::params::{Param, ParamKind};
use crate::model::task::Declaration;
use crate::words::plain;
use maud::{Markup, html};
use serde_json::Value;

/// The form's own fields. No parameter's name starts with a dot.
pub mod fields {
    pub const JSON: &str = ".json";
    pub const ITEMS: &str = ".items";
    pub const LABEL: &str = ".label";
    pub const SESSION: &str = ".session";
    pub const KEY: &str = ".key";
}

pub fn form(task: &Declaration, caller: &Caller) -> Markup {
    let line = |name: &str| html! { input #(name) name=(name); };
    let lines = |name: &str| html! { textarea #(name) name=(name) rows="5" spellcheck="false" {} };
    let items_help = match task.columns.as_slice() {
        [] if takes_json_items(task) => "One JSON value on each line. Each is run and retried by itself.".into(),
        [] => "One on each line. Each is run and retried by itself.".into(),
        columns => format!("One JSON object on each line, with the fields {}.", columns.join(", ")),
    };
    html! {
        form.card method="post" action=(link::submit(&task.name)) enctype="multipart/form-data" {
            div.body.stack {
                @for param in &task.params { (param_field(param)) }
                @if task.takes_any_json() { (field(fields::JSON, "Parameters", "JSON", None, lines(fields::JSON))) }
                @if task.accept_items_from(caller).is_ok() {
                    (field(fields::ITEMS, "Items", "", Some(&items_help), lines(fields::ITEMS)))
                }
                details {
                    summary { "More options" }
                    div.stack {
                        @for (name, label, help) in [
                            (fields::LABEL, "Label", "Shown beside the job in lists."),
                            (fields::SESSION, "Session", "Jobs of one session are listed and stopped together."),
                            (fields::KEY, "Key", "An unfinished job with this key stands in for a new one."),
                        ] { (field(name, label, "", Some(help), line(name))) }
                    }
                }
            }
            footer { a href="tasks" { "Cancel" } button.solid.accent { (icon(icons::PLAY)) "Submit" } }
        }
    }
}

fn field(id: &str, label: &str, kind: &str, help: Option<&str>, control: Markup) -> Markup {
    html! {
        div.field {
            label for=(id) { (label) " " span.quiet { (kind) } }
            (control)
            @if let Some(help) = help { p.quiet { (help) } }
        }
    }
}

/// A Rust handler takes items of any type, and a command's columns need names.
pub fn takes_json_items(task: &Declaration) -> bool {
    task.command.is_none() || !task.columns.is_empty()
}

/// Whether the parameter's values are typed one on each line.
pub fn takes_lines(param: &Param) -> bool {
    param.multiple && param.kind != ParamKind::File && param.choices.is_empty()
}

fn param_field(param: &Param) -> Markup {
    let notes = [
        Some(param.kind.described().to_owned()),
        param.min.as_ref().map(|min| format!("from {min}")),
        param.max.as_ref().map(|max| format!("up to {max}")),
        param.multiple.then(|| if takes_lines(param) { "one on each line" } else { "or several" }.into()),
        param.is_required().then(|| "required".into()),
    ];
    let (id, notes) = (format!("param-{}", param.name), notes.into_iter().flatten().collect::<Vec<_>>().join(", "));
    field(&id, &param.name, &notes, param.description.as_deref(), control(param, &id))
}

fn control(param: &Param, id: &str) -> Markup {
    let defaults: Vec<_> = match &param.default {
        Some(Value::Array(values)) => values.iter().map(plain).collect(),
        default => default.iter().map(plain).collect(),
    };
    let choices: Vec<_> = match param.kind {
        ParamKind::Boolean if param.choices.is_empty() => vec!["true".into(), "false".into()],
        _ => param.choices.iter().map(plain).collect(),
    };
    let (name, is_required) = (&param.name, param.is_required());
    html! {
        @if param.kind == ParamKind::File {
            input #(id) name=(name) type="file" multiple[param.multiple] required[is_required];
        } @else if takes_lines(param) {
            textarea #(id) name=(name) rows="3" required[is_required] { (defaults.join("\n")) }
        } @else if !choices.is_empty() {
            select #(id) name=(name) multiple[param.multiple] required[is_required] {
                @if defaults.is_empty() && !param.multiple { option value="" { "Choose…" } }
                @for choice in &choices { option value=(choice) selected[defaults.contains(choice)] { (choice) } }
            }
        } @else if param.kind == ParamKind::String {
            input #(id) name=(name) value=[defaults.first()] required[is_required];
        } @else {
            // A whole step would count from a `min` that need not be whole, so the server alone checks that.
            input #(id) name=(name) value=[defaults.first()] required[is_required] type="number" step="any"
                min=[param.min.as_ref()] max=[param.max.as_ref()];
        }
    }
}
