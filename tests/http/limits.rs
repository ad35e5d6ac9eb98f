//! The limits on headers, bodies, waiters and slow clients.

use crate::service::{JOBS, Service, Wire, sandbox, say};
use crate::support::server::Server;
use serde_json::json;
use std::io::{Read, Write};

#[test]
fn an_oversized_head_or_body_is_refused_without_being_read() {
    let service = Service::start();
    let padding = format!("X-Padding: {}\r\n", "x".repeat(70_000));
    assert_eq!(Wire::head(&service.server, "GET /healthz", "", &padding).status(), 431);
    let length = "Content-Length: 34000000\r\n";
    assert_eq!(Wire::head(&service.server, "POST /api/v1/jobs", &service.alice, length).status(), 413);
    let anonymous = "POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5000000\r\n\r\n";
    assert_eq!(Wire::send(&service.server, anonymous).status(), 413);
}

#[test]
fn a_body_of_unstated_length_is_refused_once_it_passes_the_limit() {
    let service = Service::start();
    let mut wire = Wire::send(
        &service.server,
        "POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n",
    );
    write!(wire.0.get_mut(), "500000\r\n{}\r\n", " ".repeat(0x50_0000)).unwrap();
    assert_eq!(wire.status(), 413);
}

#[test]
fn too_many_jobs_or_items_or_too_deep_a_value_is_refused() {
    let service = Service::start();
    let send =
        |path, body: String| service.server.post(path).token(&service.alice).body("application/json", body).send();
    send("/api/v1/bulk", format!("{{\"jobs\":[{}0]}}", "0,".repeat(100_000))).is(400).says("the limit is 100000");
    send(JOBS, format!("{{\"task\":\"list\",\"items\":[{}0]}}", "0,".repeat(1_000_000)))
        .is(400)
        .says("the limit is 1000000");
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for field in ["params", "retries", "after"] {
        send(JOBS, format!("{{\"task\":\"say\",\"{field}\":{deep}}}")).is(400);
    }
    send(JOBS, format!("{{\"task\":\"list\",\"items\":[{deep}]}}")).is(400);
    assert_eq!(service.output(say("still here")), "still here\n");
}

#[test]
fn waiters_past_the_bound_are_refused_and_other_requests_still_served() {
    let sandbox = sandbox("");
    let token = sandbox.token("alice");
    // The bound follows the descriptors that the server can have, and it starts with too few for these waiters.
    let process = sandbox.start_sh("ulimit -Sn 128; ulimit -Hn 600; exec towpath serve --listen 0 -j 1");
    let server = Server::of(process, token.clone());
    let mut waiters = Vec::new();
    let refusal = loop {
        let mut waiter = Wire::get(&server, "/api/v1/events", &token);
        match waiter.status() {
            200 => waiters.push(waiter),
            status => break (status, waiter.line_after("retry-after: ")),
        }
    };
    assert_eq!((refusal, waiters.len()), ((503, Some("5".into())), 240));
    server.post(JOBS).token(&token).json(&say("a")).send().is(201);
    assert!(waiters.iter_mut().all(|waiter| waiter.event().is_some()));
}

#[test]
#[ignore = "needs half a minute; run scripts/test"]
fn a_client_that_stalls_is_dropped_at_any_stage() {
    let service = Service::start();
    let job = service.submit(json!({"task": "count", "items": [5_000_000]}));
    service.ended(&job);
    let mut unread = Wire::get(&service.server, &format!("{job}/output"), &service.alice);
    assert_eq!(unread.status(), 200);
    let silent = Wire::send(&service.server, "");
    let mid_head = Wire::send(&service.server, "GET /healthz HTTP/1.1\r\nHost: loc");
    let idle = Wire::head(&service.server, "GET /healthz", "", "");
    let mut mid_body = Wire::head(&service.server, "POST /api/v1/jobs", &service.alice, "Content-Length: 9000\r\n");
    // A byte now and then does not keep it alive.
    for _ in 0..3 {
        std::thread::sleep(std::time::Duration::from_secs(3));
        mid_body.0.get_mut().write_all(b" ").unwrap();
    }
    let mut last = Wire::send(&service.server, "");
    assert_eq!(mid_body.status(), 408);
    last.0.read_to_end(&mut Vec::new()).unwrap();
    for mut wire in [silent, mid_head, idle, unread] {
        assert!(wire.0.read_to_end(&mut Vec::new()).unwrap() < 30_000_000);
    }
}
