//! Long polls and event streams, also across servers and through a shutdown.

use crate::service::{Service, Wire, say, with};
use crate::support::Signal;
use serde_json::json;

#[test]
fn a_wait_ends_with_the_job_or_with_its_time() {
    let service = Service::start();
    let job = service.running("open");
    assert_eq!(service.get(&format!("{job}?wait=50ms")).json()["phase"], "EXECUTING");
    let mut waiter = Wire::get(&service.server, &format!("{job}?wait=1d"), &service.alice);
    service.sandbox.write("open", "");
    assert_eq!(waiter.json()["phase"], "COMPLETED");
}

#[test]
fn a_waiter_is_woken_by_a_change_on_another_server() {
    let service = Service::start();
    let (other, job) = (service.sandbox.serve("--no-work"), service.running("open"));
    let mut waiter = Wire::get(&other, &format!("{job}?wait=60"), &service.alice);
    let mut events = Wire::get(&other, &format!("{job}/events"), &service.alice);
    assert_eq!(events.event().unwrap()["phase"], "EXECUTING");
    service.sandbox.write("open", "");
    assert_eq!(std::iter::from_fn(|| events.event()).last().unwrap()["phase"], "COMPLETED");
    assert_eq!(waiter.json()["phase"], "COMPLETED");
}

#[test]
fn a_waiter_hears_that_its_job_was_deleted() {
    let service = Service::start();
    let job = service.submit(with(say("a"), json!({"pending": true})));
    let mut waiter = Wire::get(&service.server, &format!("{job}?wait=60"), &service.alice);
    service.server.request("DELETE", &job).token(&service.alice).send().is(204);
    assert_eq!(waiter.status(), 404);
}

#[test]
fn the_event_stream_gives_each_phase_in_order() {
    let service = Service::start();
    let mut events = Wire::get(&service.server, "/api/v1/events", &service.server.admin);
    assert_eq!(events.line_after("content-type: ").unwrap(), "text/event-stream");
    let job = service.submit(with(say("a"), json!({"delay": "1h"})));
    for verb in ["pause", "resume", "abort"] {
        service.post(&format!("{job}/{verb}"), json!(null)).is(200);
    }
    service.server.request("DELETE", &job).token(&service.alice).send().is(204);
    for phase in [Some("QUEUED"), Some("SUSPENDED"), Some("QUEUED"), Some("ABORTED"), None] {
        assert_eq!(events.event().unwrap(), json!({"job": 1, "phase": phase}));
    }
}

#[test]
fn a_shutdown_answers_waiters_and_lets_running_items_end() {
    let service = Service::start();
    let job = service.running("open");
    let mut waiter = Wire::head(
        &service.server,
        "GET /healthz",
        "",
        &format!("\r\nGET {job}?wait=60 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n", service.alice),
    );
    // The second request came with the first, so the server has it once it has answered that.
    waiter.line_after("ok").unwrap();
    let mut events = Wire::get(&service.server, "/api/v1/events", &service.alice);
    assert_eq!(events.status(), 200);
    service.server.process.signal(Signal::TERM);
    assert_eq!(waiter.json()["phase"], "EXECUTING");
    assert_eq!(events.event(), None);
    service.sandbox.write("open", "");
    service.server.process.wait().exits(143);
    assert_eq!(service.sandbox.json("show 1")["phase"], "COMPLETED");
}
