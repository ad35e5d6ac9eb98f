//! Many requests at once, and slow ones.

use crate::requests::{FORM, JOBS, MULTIPART, begin, part};
use crate::support::PATIENCE;
use crate::support::server::Server;
use crate::support::wire::Wire;
use crate::*;
use serde_json::json;
use std::{io::BufRead, thread, time::Duration};

/// The server asks for the body when it starts to read it, which shows that the request has a place.
fn announce(server: &Server, request: &str, token: &str, media_type: &str, bytes: usize) -> Wire {
    begin(server, request, token, media_type, &format!("Content-Length: {bytes}\r\nExpect: 100-continue"))
}

fn stays_silent(wire: &mut Wire) -> bool {
    wire.0.get_ref().set_read_timeout(Some(Duration::from_millis(300))).unwrap();
    let is_silent = wire.0.fill_buf().is_err();
    wire.0.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
    is_silent
}

#[test]
fn waiters_past_four_fifths_of_the_connections_are_refused_and_other_requests_still_served() {
    let sandbox = sandbox();
    // The bound follows the descriptors that the server can have, and it starts with too few for these waiters.
    let server = serve(&sandbox, "ulimit -Sn 128; ulimit -Hn 600");
    let listen = || Wire::get(&server, "/api/v1/events", &server.admin);
    let mut waiters: Vec<_> = (0..240).map(|_| listen()).collect();
    assert!(waiters.iter_mut().all(|waiter| waiter.status() == 200));
    let refusal = listen().answer();
    assert!(["503", "retry-after: 5", "limit of 240 waiting"].iter().all(|it| refusal.contains(it)), "{refusal}");

    let job = server.post("/uws/any/async").token(&server.admin).send().is(303);
    assert!(waiters.iter_mut().all(|waiter| waiter.event().is_some()));
    server.get(&format!("{}?WAIT=-1", job.header("location"))).token(&server.admin).send().is(200).says("PENDING");
}

#[test]
fn uploads_past_128_at_once_are_refused_and_strangers_leave_a_quarter() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "ulimit -Sn 1024");
    let start = |token| announce(&server, "POST /uws/size/async", token, "text/xml", 100_000);
    let mut uploads = Vec::new();
    for (token, count) in [("", 96), (&*server.admin, 32)] {
        for _ in 0..count {
            let mut upload = start(token);
            assert_eq!(upload.status(), 100);
            upload.write([b'x'; 50_000]);
            uploads.push(upload);
        }
        let refusal = start(token).answer();
        assert!(["503", "retry-after: 5", "limit of 128 uploads"].iter().all(|it| refusal.contains(it)), "{refusal}");
    }
    server.post(JOBS).json(&json!({"task": "any"})).send().is(201);
    uploads.iter_mut().for_each(|upload| upload.write([b'x'; 50_000]));
    assert!(uploads.iter_mut().all(|upload| upload.status() == 303));
    assert_eq!(start("").status(), 100);
}

#[test]
fn large_bodies_past_sixteen_wait_their_turn_and_strangers_leave_a_quarter() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let form = "&".repeat(100_000);
    let start = |token| announce(&server, "POST /uws/text/async", token, FORM, form.len());
    let (mut holders, mut queue) = (Vec::new(), Vec::new());
    for (token, count) in [("", 12), (&*server.admin, 4)] {
        holders.extend((0..count).map(|_| start(token)));
        assert!(holders.iter_mut().rev().take(count).all(|holder| holder.status() == 100));
        queue.push(start(token));
        assert!(queue.iter_mut().all(stays_silent));
    }
    let parts = format!("{}{}\r\n--b--", part("text"), "x".repeat(70_000));
    let mut multipart =
        begin(&server, "POST /uws/text/async", "", MULTIPART, &format!("Content-Length: {}", parts.len()));
    multipart.write(parts);
    assert!(stays_silent(&mut multipart));
    server.post(JOBS).json(&json!({"task": "any"})).send().is(201);

    holders.iter_mut().for_each(|holder| holder.write(&form));
    assert!(holders.iter_mut().chain([&mut multipart]).all(|wire| wire.status() == 303));
    for mut waiting in queue {
        assert_eq!(waiting.status(), 100);
        waiting.write(&form);
        assert_eq!(waiting.status(), 303);
    }
}

#[test]
fn large_bodies_that_together_pass_the_memory_cap_are_all_answered() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    // Each is refused for its first byte, but only once it has all been read.
    let body = vec![b'x'; 4 * MIB];
    let mut wires: Vec<_> = (0..200)
        .map(|_| begin(&server, "POST /api/v1/jobs", "", "a/b", &format!("Content-Length: {}", body.len())))
        .collect();
    thread::scope(|scope| {
        for wire in &mut wires {
            scope.spawn(|| {
                wire.write(&body);
                assert_eq!(wire.status(), 400);
            });
        }
    });
}

#[test]
#[ignore = "needs half a minute; run scripts/test"]
fn client_may_pause_and_one_that_stalls_is_dropped_at_any_stage() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let token = &server.admin;
    server.post(JOBS).token(token).json(&json!({"task": "count", "items": [5_000_000]})).send().is(201);
    let mut unread = Wire::get(&server, "/api/v1/jobs/1/output?wait=60", token);
    assert_eq!(unread.status(), 200);
    let silent = Wire::send(&server, "");
    let mid_head = Wire::send(&server, "GET /healthz HTTP/1.1\r\nHost: loc");
    let idle = Wire::head(&server, "GET /healthz", "", "");
    let start = |request, media_type| begin(&server, request, token, media_type, "Content-Length: 9000");
    let mut trickles = [start("POST /api/v1/jobs", "a/b"), start("POST /uws/size/async", "text/xml")];
    let mut pausing = start("POST /uws/size/async", "text/xml");
    let mut last = None;
    // A byte now and then does not keep a body alive.
    for _ in 0..4 {
        thread::sleep(Duration::from_secs(5));
        trickles.iter_mut().for_each(|trickle| trickle.write(" "));
        last.get_or_insert_with(|| Wire::send(&server, ""));
    }
    pausing.write([b'x'; 9_000]);
    assert_eq!(pausing.status(), 303);
    for answer in trickles.map(|mut trickle| trickle.answer()) {
        assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("the limit is 30s"), "{answer}");
    }
    for mut wire in last.into_iter().chain([silent, mid_head, idle]) {
        std::io::copy(&mut wire.0, &mut std::io::sink()).expect("the server closes it");
    }
    assert!(std::io::copy(&mut unread.0, &mut std::io::sink()).unwrap() < 30_000_000);
}
