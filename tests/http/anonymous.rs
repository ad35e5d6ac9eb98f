//! Public tasks: anonymous jobs are reached only by their handles, and are bounded.

use crate::ownership::ABOUT_A_JOB;
use crate::service::{JOBS, Service, address, ids, say, with};
use crate::support::{server::Reply, wait_until};
use serde_json::{Value, json};

fn submit(service: &Service, more: Value) -> Reply {
    service.server.post(JOBS).json(&with(json!({"task": "open"}), more)).send()
}

#[test]
fn an_anonymous_job_is_reached_by_its_handle_and_never_by_its_id() {
    let service = Service::start();
    let reply = submit(&service, json!({})).is(201);
    let job = address(&reply.json());
    assert_eq!(job.len(), JOBS.len() + 33);
    assert!(reply.header("location").ends_with(&job));
    assert_eq!(service.server.get(&format!("{job}/output?wait=60")).send().text(), "hello\n");
    for (method, rest) in ABOUT_A_JOB {
        service.server.request(method, &format!("{JOBS}/1{rest}")).send().is(401);
        service.server.request(method, &format!("{JOBS}/1{rest}")).token(&service.alice).send().is(404);
        service.server.request(method, &format!("{JOBS}/{}{rest}", "0".repeat(32))).send().is(404);
    }
    assert!(ids(&service.get(JOBS).json()["jobs"]).is_empty());
    assert_eq!(service.all_ids(), [1]);
}

#[test]
fn no_answer_reveals_an_anonymous_jobs_id_or_its_tasks_secrets() {
    let service = Service::start();
    service.post("/api/v1/bulk", json!({"jobs": vec![with(say("a"), json!({"pending": true})); 776]})).is(200);
    let first = submit(&service, json!({"delay": "1h"})).is(201);
    let job = address(&first.json());
    let ask = |method, rest| service.server.request(method, &format!("{job}{rest}")).json(&json!({})).send();
    let mut replies = vec![first, ask("POST", "/pause").is(200).says("towpath resume"), ask("POST", "/abort").is(200)];
    replies.extend(ABOUT_A_JOB.map(|(method, rest)| ask(method, rest)));
    replies.push(ask("GET", "").is(404));
    for text in replies.iter().map(Reply::text) {
        let has_id = text.split([' ', ':', ',', '"', '/']).any(|word| word == "777");
        assert!(!has_id && !text.contains("a-secret"), "{text}");
    }
}

#[test]
fn without_a_token_nothing_private_can_be_seen_or_started() {
    let service = Service::start();
    for path in ["jobs", "load", "nodes", "events", "tokens", "tasks/say", "tasks/sya"] {
        service.server.get(&format!("/api/v1/{path}")).send().is(401);
    }
    for path in ["bulk", "prune", "terminate", "tokens"] {
        service.server.post(&format!("/api/v1/{path}")).json(&json!({})).send().is(401);
    }
    assert_eq!(submit(&service, say("a")).is(401).text(), submit(&service, json!({"task": "sya"})).text());
    assert_eq!(service.server.get("/api/v1/tasks").send().json().as_array().unwrap().len(), 1);
}

#[test]
fn an_anonymous_job_carries_no_key_session_dependency_or_policy() {
    let service = Service::start();
    for more in [
        json!({"key": "k"}),
        json!({"session": "s"}),
        json!({"after": [1]}),
        json!({"retries": 9}),
        json!({"open_input": true}),
    ] {
        submit(&service, more).is(403);
    }
    service.server.post(JOBS).header("Idempotency-Key", "k").json(&json!({"task": "open"})).send().is(403);
}

#[test]
fn anonymous_jobs_are_bounded_in_number_and_in_upload_size() {
    let service = Service::start();
    let parts = [("job", None, &br#"{"task":"open"}"#[..]), ("file", Some("big"), &[0; 100_001])];
    service.server.post(JOBS).multipart(&parts).send().is(413).says("100kB");
    service.server.post(JOBS).token(&service.alice).multipart(&parts).send().is(201);
    let jobs = [(); 3].map(|()| address(&submit(&service, json!({})).is(201).json()));
    submit(&service, json!({})).is(429).says("anonymous");
    service.server.request("DELETE", &jobs[0]).send().is(204);
    submit(&service, json!({})).is(201);
}

#[test]
fn an_anonymous_job_expires_after_seven_days_at_the_latest() {
    let service = Service::start();
    let time = |time: &Value| time.as_str().unwrap().parse::<towpath::Timestamp>().unwrap();
    for more in [json!({}), json!({"destruction": "2999-01-01"})] {
        let job = submit(&service, more).is(201).json();
        assert_eq!(time(&job["destruction"]).since(time(&job["created"])).as_secs(), 7 * 86_400);
    }
    let job = address(&submit(&service, json!({"destruction": "2001-01-01"})).is(201).json());
    wait_until("the job is gone", || service.server.get(&job).send().status == 404);
}
