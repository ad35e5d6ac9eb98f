//! The addresses of pages. They are relative to the dashboard's root, so they hold behind a proxy that adds a prefix.

use crate::model::JobId;

/// The path with those of the pairs that have a value.
pub fn query(path: &str, pairs: &[(&str, Option<&str>)]) -> String {
    let set = pairs.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(set).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

pub fn job(id: JobId) -> String {
    format!("jobs/{id}")
}

pub fn item(job: JobId, item: u64) -> String {
    format!("jobs/{job}/items/{item}")
}

/// One of an item's streams, or with a name, one of its results or its job's uploads.
pub fn file(job: JobId, number: u64, source: &str, name: Option<&str>) -> String {
    query(&format!("{}/{source}", item(job, number)), &[("name", name)])
}

pub fn jobs_by(filter: &str, value: &str) -> String {
    query("jobs", &[(filter, Some(value))])
}

pub fn submit(task: &str) -> String {
    query("submit", &[("task", Some(task))])
}
