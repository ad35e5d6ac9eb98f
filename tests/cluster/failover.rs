//! What happens to running work when a node, the network or the database goes away.

use crate::support::{Sandbox, Signal, is_alive, is_stopped, postgres::service, wait_until};
use crate::{cluster, cluster_on, lines, node, server::Server, submit, wire::Wire};
use std::time::{Duration, Instant};
use std::{net::TcpListener, thread};
use towpath::{Engine, JobId, Submission, Task};

/// It logs its process id and the checkpoint that it starts from, and runs until the file `go` exists.
const CONFIG: &str = r#"
    [tasks.long]
    command = ["sh", "-c", '''
        from=$(towpath checkpoint load)
        [ "$from" ] || { echo first half; towpath checkpoint save half; }
        echo $$ from=$from >> starts
        until [ -e go ]; do sleep 0.1; done
        echo second half
    ''']
"#;

/// Waits for that many starts, and gives the last one's process and checkpoint.
fn await_start(sandbox: &Sandbox, count: usize) -> (u32, String) {
    wait_until("the command has started", || lines(sandbox, "starts").len() >= count);
    let start = lines(sandbox, "starts").pop().unwrap();
    let (pid, from) = start.split_once(" from=").unwrap();
    (pid.parse().unwrap(), from.to_owned())
}

fn finish(sandbox: &Sandbox, job: &str, starts: usize) {
    sandbox.write("go", "");
    sandbox.wait_for_phase(job, "COMPLETED");
    assert_eq!(sandbox.run(&format!("output {job}")).ok(), "first half\nsecond half\n");
    assert_eq!(lines(sandbox, "starts").len(), starts);
}

/// A node that is killed on this machine is known to be gone. A frozen one is as silent as one on a machine that died.
#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn with_defaults_a_lost_nodes_item_runs_elsewhere_from_its_checkpoint_within_fifteen_seconds() {
    for signal in [Signal::KILL, Signal::STOP] {
        let sandbox = cluster(CONFIG);
        let (lost, job) = (node(&sandbox, ""), submit(&sandbox, "long"));
        await_start(&sandbox, 1);
        let _standby = node(&sandbox, "");
        lost.signal(signal);
        let lost_at = Instant::now();
        assert_eq!(await_start(&sandbox, 2).1, "half");
        assert!(lost_at.elapsed() < Duration::from_secs(15), "it took {:?}", lost_at.elapsed());
        finish(&sandbox, &job, 2);
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_thirty_second_outage_pauses_a_running_command_and_does_not_restart_it() {
    let mut server = Server::start();
    let (sandbox, wire) = (cluster_on(&server.url(), CONFIG), Wire::to(server.port));
    let _holder = node(&sandbox, &wire.option(sandbox.store()));
    let job = submit(&sandbox, "long --timeout 25s");
    let (pid, _) = await_start(&sandbox, 1);
    let standby = node(&sandbox, "");

    server.crash();
    wire.set_down(true);
    thread::sleep(Duration::from_secs(30));
    assert!(is_stopped(pid));
    server.run(&[]);
    // The standby is back first, and must leave the holder time to report in.
    wait_until("the standby is back", || standby.stderr().contains("working again"));
    wire.set_down(false);
    wait_until("the command goes on", || !is_stopped(pid));
    finish(&sandbox, &job, 1);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_node_that_is_cut_off_pauses_its_child_before_the_takeover_and_kills_it_after() {
    let server = Server::start();
    let (sandbox, wire) = (cluster_on(&server.url(), CONFIG), Wire::to(server.port));
    let _cut_off = node(&sandbox, &format!("--lease 3s {}", wire.option(sandbox.store())));
    let job = submit(&sandbox, "long");
    let (stale, _) = await_start(&sandbox, 1);
    let _standby = node(&sandbox, "--lease 3s");

    wire.set_down(true);
    await_start(&sandbox, 2);
    assert!(is_stopped(stale));
    wire.set_down(false);
    wait_until("the stale command is dead", || !is_alive(stale));
    finish(&sandbox, &job, 2);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_connection_that_goes_silent_is_replaced() {
    let server = Server::start();
    let (sandbox, wire) = (cluster_on(&server.url(), CONFIG), Wire::to(server.port));
    let _node = node(&sandbox, &wire.option(sandbox.store()));
    let job = submit(&sandbox, "long");
    await_start(&sandbox, 1);
    let _standby = node(&sandbox, "");
    wire.silence();
    finish(&sandbox, &job, 1);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_commit_whose_answer_is_lost_doubles_no_job_and_loses_no_outcome() {
    let server = Server::start();
    let config = "[tasks.note]\ncommand = ['sh', '-c', 'echo $TOWPATH_JOB $TOWPATH_ITEM >> runs']";
    let (sandbox, wire) = (cluster_on(&server.url(), config), Wire::to(server.port));
    let store = wire.option(sandbox.store());
    submit(&sandbox, "note");
    // The second is the answer to the lookup itself.
    wire.lose_commit_answers(2);
    assert_eq!(submit(&sandbox, &format!("note {store}")), "2");
    assert_eq!((wire.answers_yet_to_lose(), &sandbox.json("load")["latent"]), (0, &2.into()));

    let job = submit(&sandbox, "note --range 1-20");
    let _node = node(&sandbox, &format!("-j 1 {store}"));
    wait_until("the job is done", || {
        wire.lose_commit_answers(1);
        sandbox.json(&format!("show {job}"))["phase"] == "COMPLETED"
    });
    assert_eq!(lines(&sandbox, "runs").len(), 22, "{}", sandbox.read("runs"));
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_server_that_comes_back_as_a_standby_is_waited_out_until_it_is_promoted() {
    let mut server = Server::start();
    let sandbox = cluster_on(&server.url(), CONFIG);
    let (_node, job) = (node(&sandbox, ""), submit(&sandbox, "long"));
    await_start(&sandbox, 1);
    server.crash();
    server.sh("touch data/standby.signal");
    server.run(&[]);
    let mut submitter = sandbox.start("submit long --delay 1h");
    wait_until("it has met the standby", || submitter.stderr().contains("name the primary"));
    assert!(submitter.is_running());
    server.sh("pg_ctl promote -D data");
    assert_eq!(submitter.finish().ok(), "2\n");
    finish(&sandbox, &job, 1);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn work_starts_and_stops_with_every_notice_dropped() {
    let server = Server::start();
    let (sandbox, wire) = (cluster_on(&server.url(), CONFIG), Wire::to(server.port));
    wire.drop_notices();
    let _node = node(&sandbox, &wire.option(sandbox.store()));
    wait_until("its listener is deaf", || wire.silent_connections() == 1);
    let aborted = submit(&sandbox, "long");
    let (child, _) = await_start(&sandbox, 1);
    sandbox.run(&format!("abort {aborted}")).ok();
    wait_until("the command is stopped", || !is_alive(child));
    finish(&sandbox, &submit(&sandbox, "long"), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer; run scripts/test"]
async fn a_begin_that_fails_behind_a_pooler_doubles_no_job() {
    let sandbox = cluster_on(&service("PGBOUNCER_URL"), "");
    let (login, rest) = sandbox.store().rsplit_once(':').unwrap();
    let (port, database) = rest.split_once('/').unwrap();
    let wire = Wire::to(port.parse().unwrap());
    let builder = Engine::builder(format!("{login}:{}/{database}", wire.port));
    let engine = builder.task(Task::blocking("noop", |(), _| Ok(()))).slots(0).open().await.unwrap();
    // A busy engine sends a whole transaction at once.
    for number in 1..=12 {
        if number % 4 == 0 {
            wire.spoil_begin();
        }
        assert_eq!(engine.submit(Submission::task("noop")).await.unwrap().id, JobId(number));
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_host_that_takes_the_call_and_says_nothing_is_passed_over_for_the_next() {
    let (sandbox, frozen) = (cluster(CONFIG), TcpListener::bind("127.0.0.1:0").unwrap());
    let hosts = sandbox.store().replace('@', &format!("@{},", frozen.local_addr().unwrap()));
    assert_eq!(submit(&sandbox, &format!("long --store {hosts}?connect_timeout=2")), "1");
}
