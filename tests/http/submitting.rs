//! Submission: answers, duplicates, bulk, items, and parameters as data.

use crate::service::{JOBS, Service, Wire, address, ids, say, with};
use crate::support::wait_for;
use serde_json::json;
use std::{collections::HashSet, io::Write, thread};

#[test]
fn a_submission_answers_with_the_object_of_show_and_its_location() {
    let service = Service::start();
    let reply = service.post(JOBS, with(say("hi"), json!({"pending": true, "retries": 2, "timeout": 90}))).is(201);
    assert_eq!(reply.header("location"), format!("{}{JOBS}/1", service.server.url));
    let shown = service.sandbox.json("show 1");
    assert_eq!(reply.json(), with(shown.clone(), json!({"duplicate": false, "waiting": null})));
    assert_eq!(service.get(reply.header("location")).json(), shown);
    assert_eq!((&shown["owner"], &shown["policy"]["timeout"]), (&json!("alice"), &json!("1m30s")));
    service.post("/api/v1/jobs/1/run", json!(null)).is(200);
    assert_eq!(service.get("/api/v1/jobs/1/output?wait=60").text(), "hi\n");
}

#[test]
fn a_duplicate_is_200_with_the_job_that_stands_for_it() {
    let service = Service::start();
    let job = with(say("hi"), json!({"key": "k", "cooldown": "1h"}));
    service.ended(&service.submit(job.clone()));
    let again = service.post(JOBS, job.clone()).is(200).json();
    assert_eq!((&again["id"], &again["duplicate"], &again["phase"]), (&json!(1), &json!(true), &json!("COMPLETED")));
    service.server.request("DELETE", &format!("{JOBS}/1")).token(&service.alice).send().is(204);
    let cooling = service.post(JOBS, job).is(200).json();
    assert_eq!((&cooling["id"], &cooling["phase"], &cooling["task"]), (&json!(1), &json!("ARCHIVED"), &json!(null)));
}

#[test]
fn racing_requests_with_one_idempotency_key_make_one_job() {
    let service = Service::start();
    let send =
        |path, body| service.server.post(path).token(&service.alice).header("Idempotency-Key", "k").json(body).send();
    let job = json!({"task": "broken"});
    let replies: Vec<_> = thread::scope(|scope| {
        [(); 16].map(|()| scope.spawn(|| send(JOBS, &job))).map(|sent| sent.join().unwrap()).into()
    });
    assert_eq!(replies.iter().filter(|reply| reply.status == 201).count(), 1);
    assert_eq!(replies.iter().map(|reply| address(&reply.json())).collect::<HashSet<_>>().len(), 1);
    assert_eq!(service.ended("/api/v1/jobs/1")["phase"], "ERROR");
    send(JOBS, &job).is(200);

    let bulk = json!({"jobs": [say("a"), say("a")]});
    for _ in 0..2 {
        assert_eq!(ids(&send("/api/v1/bulk", &bulk).is(200).json()["jobs"]), [2, 3]);
    }
}

#[test]
fn a_wrong_request_is_a_problem_document_that_names_the_cause() {
    let service = Service::start();
    for (job, cause) in [
        (json!({"task": "sya"}), "did you mean"),
        (json!({"task": "say"}), "is required"),
        (json!({"task": "say", "params": {"text": "a", "colour": 1}}), "colour"),
        (json!({"task": "aim", "params": {"dec": 91}}), "at most 90"),
        (with(say("a"), json!({"retrys": 1})), "did you mean \"retries\""),
        (with(say("a"), json!({"sesion": "s"})), "did you mean \"session\""),
        (with(say("a"), json!({"timeout": "1:30"})), "timeout: "),
        (with(say("a"), json!({"command": ["id"]})), "no setting \"command\""),
        (json!({"task": "list"}), "{}"),
        (json!({"task": "list", "items": "a"}), "items"),
        (json!({"task": "list", "raw_items": ["?"]}), "base64"),
        (json!([1]), "an object that names a task"),
    ] {
        let reply = service.post(JOBS, job).is(400);
        assert_eq!(reply.header("content-type"), "application/problem+json");
        let problem = reply.json();
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
        assert_eq!((&problem["kind"], &problem["status"]), (&json!("specification"), &json!(400)));
    }
    service.get("/api/v1/jobs?phaze=ERROR").is(400).says("phaze");
    service.get("/api/v1/nothing").is(404).says("openapi.json");
    service.post("/api/v1/load", json!({})).is(405).says("POST");
    assert!(service.all_ids().is_empty());
}

#[test]
fn json_is_read_whatever_its_media_type_or_byte_order_mark() {
    let service = Service::start();
    let body = format!("\u{feff}{}\r\n", say("hi"));
    service.server.post(JOBS).token(&service.alice).body("application/x-www-form-urlencoded", body).send().is(201);
}

#[test]
fn a_full_queue_is_429_with_retry_after() {
    let service = Service::start();
    let job = service.submit(json!({"task": "single"}));
    let reply = service.post(JOBS, json!({"task": "single"})).is(429);
    assert_eq!((reply.header("retry-after"), &reply.json()["kind"]), ("5", &json!("overload")));
    service.get(&format!("{job}?wait=60&phase=QUEUED"));
    let load = service.get("/api/v1/load").json();
    assert_eq!((&load["active"], &load["latent"]), (&json!(1), &json!(0)));
}

#[test]
fn a_bulk_request_is_accepted_whole_or_not_at_all() {
    let service = Service::start();
    let bulk = |jobs| service.post("/api/v1/bulk", json!({"jobs": jobs}));
    bulk(json!([say("a"), {"task": "nothing"}])).is(400).says("jobs[1]");
    bulk(json!([say("a"), {"task": "aim", "params": {"dec": 100}}])).is(400).says("jobs[1]");
    bulk(json!([say("a"), {"task": "single"}, {"task": "single"}])).is(429);
    assert!(service.all_ids().is_empty());
    let keyed = with(say("b"), json!({"key": "k"}));
    let answer = bulk(json!([say("a"), keyed, keyed])).is(200).json();
    assert_eq!((ids(&answer["jobs"]), &answer["jobs"][2]["duplicate"]), (vec![1, 2, 2], &json!(true)));
}

#[test]
fn items_can_be_streamed_into_an_open_job() {
    let service = Service::start();
    let job = service.submit(json!({"task": "list", "items": ["a", 2], "open_input": true}));
    let add = |items| service.post(&format!("{job}/items"), json!({"items": items}));
    assert_eq!(add(json!(["c"])).is(200).json()["total"], 3);
    add(json!(["--help"])).is(400).says("leading dash");
    service
        .server
        .request("PUT", &format!("{job}/input"))
        .token(&service.alice)
        .json(&json!({"state": "whole"}))
        .send()
        .is(200);
    add(json!(["d"])).is(409);
    assert_eq!(service.get(&format!("{job}/output?wait=60")).text(), "a\n2\nc\n");
}

#[test]
fn a_client_that_hangs_up_on_a_large_submission_leaves_it_whole() {
    let service = Service::start();
    let body = json!({"task": "list", "items": vec![0; 300_000], "delay": "1h"}).to_string();
    let length = format!("Content-Length: {}\r\n", body.len());
    let mut wire = Wire::head(&service.server, "POST /api/v1/jobs", &service.alice, &length);
    wire.0.get_mut().write_all(body.as_bytes()).unwrap();
    wait_for("the job exists", || service.all_ids().pop());
    drop(wire);
    let job = service.get("/api/v1/jobs/1?wait=60&phase=PENDING").json();
    assert_eq!((&job["phase"], &job["items"]["total"]), (&json!("QUEUED"), &json!(300_000)));
}

#[test]
fn a_parameter_is_never_shell_code() {
    let service = Service::start();
    for text in ["$(touch hit)", "`touch hit`", "'; touch hit; '", "\"; touch hit; \"", "a\ntouch hit", "* {text} ~"] {
        assert_eq!(service.output(say(text)), format!("{text}\n"));
        assert_eq!(service.output(json!({"task": "shout", "params": {"text": text}})), format!("{text}\n{text}\n"));
    }
    assert!(!service.sandbox.path("hit").exists());
}

#[test]
fn a_leading_dash_is_refused_but_a_negative_number_passes() {
    let service = Service::start();
    service.post(JOBS, say("--version")).is(400).says("leading dash");
    service.post(JOBS, json!({"task": "base", "params": {"path": "a/--version"}})).is(400).says("leading dash");
    service.post(JOBS, json!({"task": "list", "items": ["a", "-rf"]})).is(400).says("leading dash");
    // The fields are `a`, `b` and `-x`, and the last has no column.
    let row = json!({"task": "pair", "input_kind": {"row": ["left", "right"]}, "raw_items": ["YQBiAC14"]});
    service.post(JOBS, row).is(400).says("leading dash");
    assert_eq!(service.output(json!({"task": "aim", "params": {"DEC": "-30.5"}})), "-30.5\n");
    assert_eq!(service.output(say("-30.5")), "-30.5\n");
}

#[test]
fn not_even_an_admin_can_send_a_command() {
    let service = Service::start();
    let job = with(json!({"task": "broken"}), json!({"on_error": "touch hit"}));
    service.server.post(JOBS).token(&service.server.admin).json(&job).send().is(403).says("never a command line");
    service.post(JOBS, with(say("a"), json!({"items": ["extra"]}))).is(403).says("items_access");
}
