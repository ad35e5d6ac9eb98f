//! A page, and the frame that goes around every one.

use super::view::parts::{capitalized, icon, icons};
use crate::http::problem::Problem;
use crate::model::{Caller, Error, ErrorCode};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

/// What a handler gives: a page or other answer, or the page of a refusal.
pub(super) type Answer<T = Page> = Result<T, Page>;

#[derive(Clone)]
pub(super) struct Page {
    title: String,
    content: Markup,
    status: StatusCode,
    /// The address from which the script refreshes it.
    live: Option<String>,
}

/// Where a page is, and who is looking at it.
pub(super) struct Setting<'a> {
    /// The way up to the dashboard's root, such as `../`.
    pub root: &'a str,
    /// The way from there back to the page.
    pub here: &'a str,
    pub caller: Option<&'a Caller>,
    pub can_sign_out: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, content: Markup) -> Self {
        Self { title: title.into(), content, status: StatusCode::OK, live: None }
    }

    pub fn live(self, address: String) -> Self {
        Self { live: Some(address), ..self }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn framed(&self, setting: &Setting<'_>) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(setting.root);
                    title { (self.title) " · Towpath" }
                    link rel="icon" href="assets/icon.svg";
                    link rel="stylesheet" href="assets/style.css";
                    script src="assets/script.js" {}
                }
                body {
                    @if let Some(caller) = setting.caller { (top_bar(setting, caller)) }
                    div.notices {
                        p.note.error #alert role="alert" {}
                        p.note.held #offline role="status" hidden {
                            "The server is not answering. This page is out of date."
                        }
                    }
                    main #main tabindex="-1" data-live=[&self.live] { (self.content) }
                }
            }
        }
    }
}

fn top_bar(setting: &Setting<'_>, caller: &Caller) -> Markup {
    let section = match setting.here.split(['/', '?']).next().unwrap_or_default() {
        "" => "./",
        "submit" => "tasks",
        section => section,
    };
    let sections =
        [("./", "Overview", icons::OVERVIEW), ("jobs", "Jobs", icons::JOBS), ("tasks", "Tasks", icons::TASKS)];
    html! {
        a.button.skip href=(format!("./{}#main", setting.here)) { "Skip to the content" }
        header.top { div {
            a.brand href="./" { img src="assets/icon.svg" alt="" width="26" height="26"; "Towpath" }
            nav aria-label="Sections" {
                @for (address, name, symbol) in sections {
                    a href=(address) aria-current=[(address == section).then_some("page")] { (icon(symbol)) (name) }
                }
            }
            form.minor action="find" role="search" {
                input #find name="job" placeholder="Go to job  /" aria-label="A job's id or name"
                    autocomplete="off" required;
            }
            button.bare #theme title="Light or dark" aria-label="Light or dark" { (icon(icons::THEME)) }
            span.who.quiet title=(if caller.sees_all() { "Sees every job" } else { "Sees its own jobs" }) { (caller) }
            @if setting.can_sign_out {
                form method="post" action="sign-out" {
                    button.bare title="Sign out" aria-label="Sign out" { (icon(icons::LEAVE)) }
                }
            }
        } }
    }
}

/// The page travels in the response, to be framed by the layer that knows its [`Setting`].
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl From<Error> for Page {
    fn from(error: Error) -> Self {
        Problem::from(error).into()
    }
}

impl From<Problem> for Page {
    fn from(problem: Problem) -> Self {
        let title = match problem.error().code() {
            ErrorCode::NotFound => "Not found",
            ErrorCode::Forbidden | ErrorCode::Unauthenticated => "Not allowed",
            ErrorCode::Full | ErrorCode::Unavailable => "Too busy",
            _ => "That did not work",
        };
        let content = html! {
            section.card.empty.narrow {
                h1 { (title) }
                p #refusal { (capitalized(&problem.detail())) }
                p { a href="jobs" { "Go to the jobs" } }
            }
        };
        Self::new(title, content).status(problem.status())
    }
}
