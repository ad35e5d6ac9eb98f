//! Blocking requests.

use crate::rig::*;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// A request that has been sent, and whose answer is read later.
struct Waiter(TcpStream);

impl Waiter {
    fn start(rig: &Rig, url: &str) -> Self {
        let (path, host) = (url.strip_prefix(&rig.server.url).unwrap(), rig.server.address());
        let mut stream = TcpStream::connect(host).unwrap();
        let head = format!("Host: {host}\r\nAuthorization: Bearer {}\r\nConnection: close", rig.token);
        stream.write_all(format!("GET {path} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).unwrap();
        Self(stream)
    }

    /// Asserts that no answer comes for a moment.
    fn blocks(self) -> Self {
        self.0.set_read_timeout(Some(Duration::from_millis(300))).unwrap();
        assert!(self.0.peek(&mut [0]).is_err(), "it was answered at once");
        self
    }

    /// Fails well before the server's longest wait is over.
    #[track_caller]
    fn says(mut self, words: &str) {
        let mut answer = String::new();
        self.0.set_read_timeout(Some(Duration::from_secs(40))).unwrap();
        self.0.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(words), "{words:?} is not in {answer}");
    }
}

#[test]
fn wait_blocks_in_each_active_phase_until_the_next() {
    let rig = Rig::new();
    let (ahead, job) = (rig.create("gated", &[RUN]), rig.create("gated", &[]));
    let wait = |query: &str| Waiter::start(&rig, &format!("{job}?{query}"));
    let waiter = wait("WAIT=-1").blocks();
    rig.set(&job, ("EXECUTIONDURATION", "600"));
    let waiter = waiter.blocks();
    rig.set(&job, RUN);
    waiter.says(">QUEUED<");
    let waiter = wait("wait=59&phase=QUEUED").blocks();
    rig.set(&ahead, ABORT);
    waiter.says(">EXECUTING<");
    wait("WAIT=-1&PHASE=QUEUED").says(">EXECUTING<");
    wait("WAIT=0").says(">EXECUTING<");
    let waiter = wait("WAIT=-1").blocks();
    rig.sandbox.write("go", "");
    waiter.says(">COMPLETED<");
    wait("WAIT=-1&PHASE=COMPLETED").says(">COMPLETED<");
}

#[test]
fn wait_gives_up_after_its_seconds() {
    let rig = Rig::new();
    let (job, started) = (rig.create("echo", &[]), Instant::now());
    Waiter::start(&rig, &format!("{job}?WAIT=1")).says(">PENDING<");
    assert!(started.elapsed() >= Duration::from_secs(1));
    rig.get(&format!("{job}?WAIT=long")).is(400).says("WAIT");
}

#[test]
fn waiter_is_woken_by_another_process_by_deletion_and_by_shutdown() {
    let rig = Rig::new();
    let [aborted, deleted, left] =
        [(); 3].map(|()| Waiter::start(&rig, &(rig.create("parked", &[RUN]) + "?WAIT=-1")).blocks());
    rig.sandbox.run("abort 1").ok();
    aborted.says(">ABORTED<");
    rig.request("DELETE", "/uws/parked/async/2").send().is(303);
    deleted.says("404 Not Found");
    rig.server.process.signal(Signal::TERM);
    left.says(">QUEUED<");
}

#[test]
fn status_is_answered_while_all_slots_are_busy_and_hundreds_wait() {
    let rig = Rig::new();
    let jobs = [(); 2].map(|()| rig.run_script("until [ -e go ]; do sleep 0.02; done"));
    jobs.iter().for_each(|job| drop(rig.until(job, "EXECUTING")));
    let url = format!("{}?WAIT=-1&PHASE=EXECUTING", jobs[0]);
    let mut waiters: Vec<_> = (0..700).map(|_| Waiter::start(&rig, &url)).collect();
    assert_eq!(rig.text(&jobs[1], "phase"), "EXECUTING");
    waiters[0] = waiters.swap_remove(0).blocks();
    rig.sandbox.write("go", "");
    waiters.into_iter().for_each(|waiter| waiter.says(">COMPLETED<"));
}
