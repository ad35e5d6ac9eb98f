//! The list of jobs with its filters, which is also a session's page.

use crate::engine::{Engine, JobFilter};
use crate::http::dashboard::view::parts::{self, capitalized, choice, empty, icons, tone};
use crate::http::dashboard::view::{graph, job, link};
use crate::http::dashboard::{Answer, Page, Visit};
use crate::model::{Error, JobId, JobInfo, Load, Phase};
use crate::words::number;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::{Deserialize, Deserializer};

const JOBS_PER_PAGE: usize = 50;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    phase: Option<Phase>,
    #[serde(deserialize_with = "unless_blank")]
    task: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    owner: Option<String>,
    #[serde(deserialize_with = "unless_blank")]
    session: Option<String>,
    before: Option<JobId>,
}

fn unless_blank<'de, D: Deserializer<'de>>(field: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(field)?).filter(|text| !text.is_empty()))
}

impl Filter {
    fn address(&self) -> String {
        let before = self.before.map(|id| id.to_string());
        let pairs = [
            ("phase", self.phase.map(Phase::as_str)),
            ("task", self.task.as_deref()),
            ("owner", self.owner.as_deref()),
            ("session", self.session.as_deref()),
            ("before", before.as_deref()),
        ];
        link::query("jobs", &pairs)
    }

    fn before(&self, before: Option<JobId>) -> Self {
        Self { before, ..self.clone() }
    }

    fn is_narrowed(&self) -> bool {
        self.phase.is_some() || self.task.is_some() || self.owner.is_some() || self.session.is_some()
    }

    async fn jobs(self, engine: &Engine, limit: usize) -> crate::Result<Vec<JobInfo>> {
        let Self { phase, task, owner, session, before } = self;
        engine
            .jobs(JobFilter { phases: Vec::from_iter(phase), task, owner, session, before, limit, created_after: None })
            .await
    }
}

pub async fn show(visit: Visit, Query(filter): Query<Filter>) -> Answer {
    let engine = &visit.engine;
    let (load, jobs) = (engine.load().await?, filter.clone().jobs(engine, JOBS_PER_PAGE).await?);
    let rest = filter.before(jobs.last().map(|job| job.id));
    let has_older = !jobs.is_empty() && !rest.clone().jobs(engine, 1).await?.is_empty();
    let pipeline = match jobs.iter().find(|job| filter.session.is_some() && !job.after.is_empty()) {
        Some(member) => graph::pipeline(&super::job::companions(engine, member).await?, member.id, None),
        None => html! {},
    };
    let title = filter.session.as_ref().map_or_else(|| "Jobs".into(), |session| format!("Session {session}"));
    let content = html! {
        div.heading {
            h1 { (title) }
            div.row {
                @if let Some(session) = &filter.session { (terminate_button(engine, session)) }
                (super::tasks::new_job_button(engine))
            }
        }
        (pipeline)
        div.split.aside-first #listing {
            (phases(engine, &filter, &load))
            section.card {
                header { (filter_form(engine, &filter, &load)) }
                @if !jobs.is_empty() {
                    (job::table(&jobs, engine.caller().sees_all()))
                } @else if filter.is_narrowed() || filter.before.is_some() {
                    (empty("No job matches", html! { "Try " a href="jobs" { "all jobs" } "." }, None))
                } @else {
                    (none_yet(engine))
                }
                (parts::pager(
                    ("Newest", filter.before.map(|_| filter.before(None).address())),
                    ("Older", has_older.then(|| rest.address())),
                ))
            }
        }
    };
    Ok(Page::new(title, content).live(filter.address()))
}

pub fn none_yet(engine: &Engine) -> Markup {
    let from_form = html! { "Submit one from " a href="tasks" { "a task's form" } };
    match engine.caller().sees_all() {
        true => empty(
            "No jobs yet",
            html! { (from_form) ", or run a command over some inputs and watch it here:" },
            Some("towpath each --range 1-20 -- sleep {}"),
        ),
        false => empty("You have no jobs yet", html! { (from_form) "." }, None),
    }
}

fn terminate_button(engine: &Engine, session: &str) -> Markup {
    let whose = if engine.caller().sees_all() {
        "Every unfinished job in it, whoever owns it,"
    } else {
        "Each of your unfinished jobs in it"
    };
    let address = link::query("terminate", &[("session", Some(session))]);
    let question = format!("Terminate session {session}?");
    parts::grave_action("Terminate session", icons::STOP, &address, &question, &format!("{whose} is aborted."))
}

fn phases(engine: &Engine, filter: &Filter, load: &Load) -> Markup {
    // The store keeps counts by task, and none by owner or session.
    let counted = filter.task.as_ref().map_or(Some(&load.total), |task| load.tasks.get(task));
    let counted = counted.filter(|_| engine.caller().sees_all() && filter.owner.is_none() && filter.session.is_none());
    let entry = |phase: Option<Phase>| {
        let wanted = |(stored, _): &(&Phase, &u64)| phase.is_none_or(|phase| phase == **stored);
        let count = counted.map(|load| load.jobs.iter().filter(wanted).map(|(_, count)| count).sum());
        let name = phase.map_or_else(|| "all".into(), tone);
        let label =
            html! { span.dot.(name) { (capitalized(&name)) } span.quiet { (count.map(number).unwrap_or_default()) } };
        choice(&Filter { phase, ..filter.before(None) }.address(), phase == filter.phase, label)
    };
    let used = Phase::ALL.into_iter().filter(|phase| *phase != Phase::Held);
    html! { nav.phases aria-label="Phase" { (entry(None)) @for phase in used { (entry(Some(phase))) } } }
}

fn filter_form(engine: &Engine, filter: &Filter, load: &Load) -> Markup {
    let unknown = filter.task.iter().filter(|task| !load.tasks.contains_key(*task));
    html! {
        form.row.filters action="jobs" {
            @if let Some(phase) = filter.phase { input type="hidden" name="phase" value=(phase); }
            select name="task" aria-label="Task" {
                option value="" { "Any task" }
                @for task in load.tasks.keys().chain(unknown) {
                    option value=(task) selected[filter.task.as_ref() == Some(task)] { (task) }
                }
            }
            @if engine.caller().sees_all() {
                input name="owner" aria-label="Owner" placeholder="Owner" value=[&filter.owner];
            }
            input name="session" aria-label="Session" placeholder="Session" value=[&filter.session];
            button { "Filter" }
            @if filter.is_narrowed() { a href="jobs" { "Clear" } }
        }
    }
}

#[derive(Deserialize)]
pub struct Sought {
    job: String,
}

/// Goes to the job with that id or name.
pub async fn find(visit: Visit, Query(sought): Query<Sought>) -> Answer<Redirect> {
    let text = sought.job.trim();
    let id = match text.trim_start_matches('#').parse() {
        Ok(id) => JobId(id),
        Err(_) => {
            visit.engine.named(text).await?.ok_or_else(|| Error::not_found(format!("no job is named {text:?}")))?
        }
    };
    Ok(visit.go_to(&link::job(id)))
}
