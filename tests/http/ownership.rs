//! Owners reach only what is theirs, and admins everything.

use crate::service::{JOBS, Service, Wire, ids, say, with};
use serde_json::json;

/// Every request about one job, as its method and what follows the job's address.
pub const ABOUT_A_JOB: [(&str, &str); 17] = [
    ("GET", ""),
    ("GET", "?wait=1"),
    ("GET", "/items"),
    ("GET", "/input"),
    ("GET", "/output"),
    ("GET", "/events"),
    ("GET", "/items/1/output"),
    ("GET", "/items/9/log"),
    ("GET", "/items/1/results/a"),
    ("GET", "/uploads/a"),
    ("POST", "/items"),
    ("POST", "/run"),
    ("POST", "/pause"),
    ("POST", "/resume"),
    ("POST", "/retry"),
    ("POST", "/abort"),
    ("DELETE", ""),
];

#[test]
fn another_owners_job_looks_like_one_that_does_not_exist() {
    let service = Service::start();
    let (job, bob) = (service.running("never"), service.sandbox.token("bob"));
    for (method, rest) in ABOUT_A_JOB {
        let ask = |job: &str| service.server.request(method, &format!("{job}{rest}")).token(&bob).send().is(404).text();
        assert_eq!(ask(&job), ask("/api/v1/jobs/77").replace("77", "1"));
    }
    for query in ["", "?owner=alice", "?phase=EXECUTING"] {
        assert!(ids(&service.server.get(&format!("{JOBS}{query}")).token(&bob).send().json()["jobs"]).is_empty());
    }
    let dependent = service.server.post(JOBS).token(&bob).json(&with(say("a"), json!({"after": [1]}))).send();
    assert!([400, 404].contains(&dependent.status));
    assert_eq!(service.phase(&job), "EXECUTING");
}

#[test]
fn keys_and_sessions_are_each_owners_own() {
    let service = Service::start();
    let bob = service.sandbox.token("bob");
    let as_bob = |path, body| service.server.post(path).token(&bob).header("Idempotency-Key", "i").json(&body).send();
    let job = json!({"task": "gate", "key": "k", "session": "s"});
    service.server.post(JOBS).token(&service.alice).header("Idempotency-Key", "i").json(&job).send().is(201);
    as_bob(JOBS, job).is(201);
    assert_eq!(as_bob("/api/v1/terminate", json!({"session": "s"})).json()["stopped"], json!([2]));
    assert_eq!(as_bob("/api/v1/terminate", json!({"all": true, "waiting": true})).json()["stopped"], json!([]));
    service.post("/api/v1/jobs/1/abort", json!(null)).is(200);
    assert_eq!(as_bob("/api/v1/prune", json!({"all": true})).json()["deleted"], 1);
    assert_eq!(service.all_ids(), [1]);
}

#[test]
fn an_admin_sees_and_stops_everyones_jobs() {
    let service = Service::start();
    let job = service.running("never");
    let aborted = service.server.post(&format!("{job}/abort")).token(&service.server.admin).send().is(200).json();
    assert_eq!(aborted["reason"], "aborted by root");
}

#[test]
fn only_an_admin_may_raise_a_priority_name_a_job_or_list_nodes() {
    let service = Service::start();
    for more in [json!({"priority": 1}), json!({"name": "nightly"})] {
        let job = with(say("a"), more);
        service.post(JOBS, job.clone()).is(403).says("only an admin");
        service.server.post(JOBS).token(&service.server.admin).json(&job).send().is(201);
    }
    service.submit(with(say("a"), json!({"priority": -1})));
    service.get("/api/v1/nodes").is(403);
    service.server.get("/api/v1/nodes").token(&service.server.admin).send().is(200).says("slots");
}

#[test]
fn jobs_from_the_command_line_are_visible_to_admins_only() {
    let service = Service::start();
    service.sandbox.run("run -- echo private").ok();
    service.sandbox.run("submit say text=private").ok();
    for job in ["/api/v1/jobs/1", "/api/v1/jobs/2"] {
        service.get(job).is(404);
        service
            .server
            .get(&format!("{job}/output?wait=60"))
            .token(&service.server.admin)
            .send()
            .is(200)
            .says("private");
    }
    assert!(ids(&service.get(JOBS).json()["jobs"]).is_empty());
}

#[test]
fn the_event_stream_tells_an_owner_only_of_their_own_jobs() {
    let service = Service::start();
    let mut events = Wire::get(&service.server, "/api/v1/events", &service.alice);
    assert_eq!(events.status(), 200);
    service.sandbox.run("submit say text=private --wait").ok();
    service.submit(say("a"));
    assert_eq!(events.event().unwrap()["job"], 2);
}

#[test]
fn changing_a_policy_gives_no_more_than_a_submission_could_ask_for() {
    let service = Service::start();
    let job = service.submit(json!({"task": "broken"}));
    let amend = |token: &str, policy| {
        service.server.request("PATCH", &format!("{job}/policy")).token(token).json(&policy).send()
    };
    amend(&service.alice, json!({"timeout": "2m"})).is(403);
    amend(&service.alice, json!({"priority": 9})).is(400);
    amend(&service.server.admin, json!({"on_error": "touch hit"})).is(403);
    amend(&service.sandbox.token("bob"), json!({"retries": 1})).is(404);
    assert_eq!(amend(&service.alice, json!({"retries": 1})).is(200).json()["policy"]["retries"], 1);
}
