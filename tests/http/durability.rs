//! What a server has acknowledged outlives it.

use crate::service::{JOBS, Service, Wire, address, say, with};
use crate::support::{Signal, wait_until};
use serde_json::json;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[test]
fn every_phase_and_result_is_unchanged_by_kill_9() {
    let mut service = Service::start();
    let later = || service.submit(with(say("a"), json!({"delay": "1h"})));
    let after = |job: String, verb| address(&service.post(&format!("{job}/{verb}"), json!(null)).is(200).json());
    let ended = |job: String| address(&service.ended(&job));
    let file = vec![7; 500_000];
    let parts = [("job", None, &br#"{"task":"keep"}"#[..]), ("file", Some("a"), &file)];
    let kept = ended(address(&service.server.post(JOBS).token(&service.alice).multipart(&parts).send().json()));
    let archived = service.submit(with(say("a"), json!({"archive": true, "keep": "1ms"})));
    wait_until("the job is archived", || service.phase(&archived) == "ARCHIVED");
    let jobs = [
        (service.submit(with(say("a"), json!({"pending": true}))), "PENDING"),
        (later(), "QUEUED"),
        (after(later(), "pause"), "SUSPENDED"),
        (after(later(), "abort"), "ABORTED"),
        (ended(service.submit(json!({"task": "broken"}))), "ERROR"),
        (kept.clone(), "COMPLETED"),
        (archived, "ARCHIVED"),
    ];
    let running = service.running("open");
    let read_all = |service: &Service| {
        let parts = ["", "/items", "/items/1/output", "/items/1/log", "/items/1/results/copy.bin", "/uploads/file/a"];
        jobs.each_ref().map(|(job, _)| parts.map(|part| service.get(&format!("{job}{part}")).text()))
    };
    let (before, started) = (read_all(&service), service.get(&running).json()["started"].take());

    service = service.restart();
    assert!(read_all(&service) == before);
    jobs.iter().for_each(|(job, phase)| assert_eq!(service.phase(job), *phase));
    assert!(service.get(&format!("{kept}/items/1/results/copy.bin")).body == file);
    assert_eq!(service.phase(&running), "EXECUTING");
    service.sandbox.write("open", "");
    assert_eq!(service.ended(&running)["started"], started);
    assert_eq!(service.get(&format!("{running}/output")).text(), "through\n");
}

#[test]
fn no_acknowledged_submission_is_lost_when_the_server_is_killed_under_load() {
    let service = Service::start();
    let count = AtomicUsize::new(0);
    let submit_until_cut_off = |client: usize| {
        let mut acknowledged = Vec::new();
        let mut wire = Wire::send(&service.server, "");
        loop {
            let label = format!("{client}-{}", acknowledged.len());
            let body = with(say("a"), json!({"label": label, "delay": "1h"})).to_string();
            let head = format!("POST {JOBS} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}", service.alice);
            let sent = wire
                .0
                .get_mut()
                .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
            let mut answer = Vec::new();
            while sent.is_ok() && !answer.ends_with(b"\"duplicate\":false}") {
                let Some(Ok(byte)) = (&mut wire.0).bytes().next() else { return acknowledged };
                answer.push(byte);
            }
            acknowledged.extend(sent.is_ok().then_some(label));
            count.fetch_add(1, SeqCst);
            if sent.is_err() {
                return acknowledged;
            }
        }
    };
    let acknowledged = std::thread::scope(|scope| {
        let clients = [0, 1, 2, 3, 4, 5, 6, 7].map(|client| scope.spawn(move || submit_until_cut_off(client)));
        wait_until("many are acknowledged", || count.load(SeqCst) > 300);
        service.server.process.signal(Signal::KILL);
        clients.map(|client| client.join().unwrap()).concat()
    });
    let stored = service.restart().get("/api/v1/jobs?limit=10000").text();
    assert!(acknowledged.iter().all(|label| stored.matches(&format!("\"{label}\"")).count() == 1));
}
