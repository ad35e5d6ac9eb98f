//! Listings, their filters and their pages, and deleting in bulk.

use crate::service::{JOBS, Service, ids, say, with};
use serde_json::{Value, json};

fn all_pages(service: &Service, first: &str, list: &str, field: &str) -> Vec<u64> {
    let (mut found, mut next) = (Vec::new(), Some(first.to_owned()));
    while let Some(link) = next {
        let page = service.get(&link).is(200).json();
        found.extend(page[list].as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()));
        next = page["next"].as_str().map(String::from);
    }
    found
}

#[test]
fn following_next_gives_each_job_once_and_keeps_the_filter() {
    let service = Service::start();
    let jobs: Vec<_> =
        (1..=25).map(|id| with(say("a"), json!({"pending": true, "session": (["a&b", "c"][id % 2])}))).collect();
    service.post("/api/v1/bulk", json!({"jobs": jobs})).is(200);
    let even: Vec<_> = (1..=12).rev().map(|half| half * 2).collect();
    assert_eq!(all_pages(&service, "/api/v1/jobs?limit=5&session=a%26b", "jobs", "id"), even);
    service.post("/api/v1/jobs/7/abort", Value::Null).is(200);
    assert_eq!(all_pages(&service, "/api/v1/jobs?phase=ERROR,ABORTED&task=say", "jobs", "id"), [7]);
}

#[test]
fn items_are_paged_and_filtered_by_state_and_number() {
    let service = Service::start();
    let job = service.submit(json!({"task": "count", "items": [1, "x", 1, "y", 1]}));
    service.ended(&job);
    let numbers = |query: &str| all_pages(&service, &format!("{job}/items?limit=2&{query}"), "items", "item");
    assert_eq!(numbers(""), [1, 2, 3, 4, 5]);
    assert_eq!(numbers("state=failed"), [2, 4]);
    assert_eq!(numbers("state=done,waiting&item=5,2,1"), [1, 5]);
    service.get(&format!("{job}/items/2/log")).is(200).says("seq");
    assert_eq!(service.get(&format!("{job}/items/4/input")).text(), "\"y\"");
}

#[test]
fn prune_and_terminate_must_be_told_what_to_take() {
    let service = Service::start();
    service.ended(&service.submit(say("a")));
    service.running("never");
    service.post("/api/v1/prune", json!({})).is(400);
    service.post("/api/v1/terminate", json!({})).is(400);
    assert_eq!(service.post("/api/v1/prune", json!({"ended_before": "2001-01-01"})).json()["deleted"], 0);
    assert_eq!(service.post("/api/v1/prune", json!({"all": true})).json()["deleted"], 1);
    assert_eq!(ids(&service.get(JOBS).json()["jobs"]), [2]);
}

#[test]
fn tasks_are_described_without_their_commands() {
    let service = Service::start();
    let task = service.get("/api/v1/tasks/aim").is(200).json();
    assert_eq!((&task["params"][0]["name"], &task["params"][0]["min"]), (&json!("dec"), &json!(-90)));
    let all = service.get("/api/v1/tasks").is(200).says("broken").text();
    assert!(!all.contains("printf") && !all.contains("a-secret"));
}
