//! Fifty thousand items on three nodes, while everything that can fail does.

use crate::support::{Process, Sandbox, Signal, wait_until};
use crate::{cluster_on, lines, server::Server, wire::Wire};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{thread, time::Duration};

const JOBS: usize = 50;
const JOBS_PER_FAULT: usize = 4;
const ITEMS: u64 = 1000;
const CONFIG: &str = r#"
    [limits]
    max_active = 2
    max_queued = 3

    [tasks.count]
    command = ["python3", "worker.py"]
    warm = true
"#;

/// Keeps faults and submissions in step, so that on any machine each fault finds work in hand and none starves it.
#[derive(Default)]
struct Pace {
    allowed: AtomicUsize,
    accepted: AtomicUsize,
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn nothing_acknowledged_is_lost_or_doubled_by_kills_freezes_cuts_and_crashes() {
    let mut server = Server::start();
    let (sandbox, wire) = (cluster_on(&server.url(), CONFIG), Wire::to(server.port));
    sandbox.write("worker.py", include_str!("worker.py"));
    let store = wire.option(sandbox.store());
    let start = || sandbox.start(&format!("work -j 2 --lease 2s {store}"));
    let mut nodes = [start(), start(), start()];
    let (mut random, mut faults, pace) = (fastrand::Rng::with_seed(4), 0, Pace::default());

    let (acknowledged, seen_early) = thread::scope(|scope| {
        let submitter = scope.spawn(|| submit_all(&sandbox, &store, &pace));
        while !submitter.is_finished() {
            let due = JOBS_PER_FAULT * (faults + 1);
            pace.allowed.store(due + 2, SeqCst);
            wait_until("a fault is due", || pace.accepted.load(SeqCst) >= due || submitter.is_finished());
            thread::sleep(Duration::from_millis(random.u64(..100)));
            let victim = &mut nodes[random.usize(..3)];
            match faults % 4 {
                0 => {
                    victim.signal(Signal::KILL);
                    *victim = start();
                }
                1 => freeze(victim, Duration::from_millis(2600)),
                2 => wire.cut(),
                _ => {
                    server.crash();
                    server.run(&[]);
                }
            }
            faults += 1;
            // A node that starts while the store is down says so and exits.
            for node in &mut nodes {
                if !node.is_running() {
                    assert!(!node.stderr().contains("working on"), "a working node ended");
                    *node = start();
                }
            }
        }
        submitter.join().unwrap()
    });

    let mut outputs = BTreeMap::new();
    for job in &acknowledged {
        assert_eq!(sandbox.wait_for_phase(job, "COMPLETED")["items"]["done"], ITEMS);
        let output = sandbox.run(&format!("output {job}")).ok();
        let items: Vec<_> = output.lines().map(|line| line.rsplit_once(' ').unwrap().0).collect();
        assert!(items == (1..=ITEMS).map(|item| format!("{job} {item}")).collect::<Vec<_>>(), "job {job}");
        outputs.insert(job.clone(), output);
    }
    for (job, line) in seen_early {
        assert!(outputs[&job].lines().any(|last| last == line), "the outcome {line:?} was replaced");
    }
    let load = sandbox.json("load");
    assert_eq!(load["jobs"]["COMPLETED"], JOBS, "a job was made that nobody was told of");
    assert_eq!((&load["active"], &load["latent"]), (&0.into(), &0.into()));
    assert_eq!(load["totals"]["items_done"], JOBS as u64 * ITEMS);
    assert!(load["totals"]["takeovers"].as_u64() > Some(0), "no fault hit a busy node");
    assert_no_saved_checkpoint_was_lost(&sandbox);
}

fn freeze(node: &Process, length: Duration) {
    node.signal(Signal::STOP);
    thread::sleep(length);
    node.signal(Signal::CONT);
}

/// Gives the jobs that were acknowledged, and the lines of output that were shown along the way.
fn submit_all(sandbox: &Sandbox, store: &str, pace: &Pace) -> (Vec<String>, BTreeSet<(String, String)>) {
    let (mut jobs, mut seen) = (Vec::<String>::new(), BTreeSet::new());
    while jobs.len() < JOBS {
        wait_until("a job is accepted", || {
            // Each try starts two processes, which would otherwise take the cores from the nodes.
            thread::sleep(Duration::from_millis(100));
            if let Ok(load) = serde_json::from_slice::<serde_json::Value>(&sandbox.run("load --json").stdout) {
                let (active, latent) = (load["active"].as_u64().unwrap(), load["latent"].as_u64().unwrap());
                assert!(active <= 2 && active + latent <= 5, "{load}");
            }
            jobs.len() < pace.allowed.load(SeqCst) && {
                let submitted = sandbox.run(&format!("submit count --range 1-{ITEMS} {store}"));
                jobs.extend((submitted.code == 0).then(|| submitted.text().trim().to_owned()));
                submitted.code == 0
            }
        });
        pace.accepted.store(jobs.len(), SeqCst);
        let earlier = &jobs[jobs.len().saturating_sub(3)];
        let output = sandbox.run(&format!("output {earlier}")).text();
        seen.extend(output.lines().step_by(37).map(|line| (earlier.clone(), line.to_owned())));
    }
    (jobs, seen)
}

/// No attempt may begin afresh under a later fence than one that was told its checkpoint was saved.
fn assert_no_saved_checkpoint_was_lost(sandbox: &Sandbox) {
    let log = lines(sandbox, "attempts.log");
    let events = |kind: &'static str| {
        let of_kind = log.iter().filter_map(move |line| line.strip_prefix(kind)?.rsplit_once(' '));
        of_kind.map(|(item, fence)| (item, fence.parse::<u64>().unwrap()))
    };
    let saved: BTreeMap<_, _> = events("saved ").collect();
    assert!(saved.len() > JOBS * 8, "only {} checkpoints were saved", saved.len());
    for (item, fence) in events("afresh ") {
        assert!(saved.get(item).is_none_or(|saved| fence <= *saved), "item {item} lost its checkpoint");
    }
}
