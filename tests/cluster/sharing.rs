//! Rules that hold across nodes as they do within one.

use crate::support::{Process, Signal, is_alive, postgres::sql, wait_until};
use crate::{cluster, lines, node, submit};
use std::collections::BTreeSet;

const NOTE: &str = "[tasks.note]\ncommand = ['sh', '-c', 'echo $TOWPATH_JOB >> runs']\n";
const HOLD: &str = r#"
    [tasks.hold]
    command = ["sh", "-c", "echo $$ >> starts; until [ -e go ]; do sleep 0.05; done"]
"#;

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn eight_nodes_that_start_together_on_an_empty_database_migrate_once_and_claim_once() {
    let sandbox = cluster(NOTE);
    let nodes: Vec<_> = (0..8).map(|_| sandbox.start("work -j 3")).collect();
    sandbox.run("submit note --wait").exits(0);
    wait_until("all have joined", || sandbox.json("nodes").as_array().unwrap().len() == 8);
    let listed = sandbox.json("nodes");
    let pids: BTreeSet<_> =
        listed.as_array().unwrap().iter().map(|node| node["pid"].as_u64().unwrap() as u32).collect();
    assert_eq!(pids, nodes.iter().map(Process::id).collect());
    assert_eq!((&listed[0]["slots"], listed[0]["heartbeat"].is_string()), (&3.into(), true));
    assert_eq!(lines(&sandbox, "runs"), ["1"]);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_limit_of_three_holds_on_five_nodes_when_one_is_killed_and_a_session_ends_on_all() {
    let sandbox = cluster(&format!("[limits]\nmax_active = 3\n{HOLD}"));
    let nodes: Vec<_> = (0..5).map(|_| node(&sandbox, "-j 1")).collect();
    (0..8).for_each(|_| drop(submit(&sandbox, "hold --session night")));
    let alive = || lines(&sandbox, "starts").iter().filter(|pid| is_alive(pid.parse().unwrap())).count();
    wait_until("three run", || alive() == 3);

    let listed = sandbox.json("nodes");
    let busy = listed.as_array().unwrap().iter().find(|node| node["running"] == 1).unwrap();
    nodes.iter().find(|node| busy["pid"] == node.id()).unwrap().signal(Signal::KILL);
    wait_until("its job runs elsewhere", || lines(&sandbox, "starts").len() == 4 && alive() == 3);
    let load = sandbox.json("load");
    assert_eq!((&load["active"], &load["latent"]), (&3.into(), &5.into()));

    sandbox.run("terminate --session night").exits(0);
    wait_until("none runs", || alive() == 0);
    assert_eq!(lines(&sandbox, "starts").len(), 4);
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn submitters_that_race_get_one_job_for_a_key_and_no_more_places_than_there_are() {
    let sandbox = cluster(&format!("{HOLD}\n{NOTE}max_queued = 5"));
    let race = |arguments| {
        let racers: Vec<_> = (0..16).map(|_| sandbox.start(arguments)).collect();
        racers.into_iter().map(Process::finish).collect::<Vec<_>>()
    };
    let ids: BTreeSet<_> = race("submit hold --key same").into_iter().map(|racer| racer.ok()).collect();
    assert_eq!(ids.len(), 1);
    let mut codes: Vec<_> = race("submit note").iter().map(|racer| racer.code).collect();
    codes.sort();
    assert_eq!(codes, [[0; 5].as_slice(), &[75; 11]].concat());
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn runs_with_one_name_share_one_job_and_a_detached_one_is_left_to_nodes() {
    let sandbox = cluster("");
    // No item ends until two have started, which takes both runs.
    sandbox.write("item", "echo $WHO $1 >> ran; until [ $(wc -l < ran) -ge 2 ]; do sleep 0.05; done; echo $1");
    let each = "towpath each --name shared --range 1-100 -k -j 1 -- sh item {}";
    let runs = ["a", "b"].map(|who| sandbox.start_sh(&format!("WHO={who} {each}")));
    let expected: String = (1..=100).map(|item| format!("{item}\n")).collect();
    assert_eq!(runs.map(|run| run.finish().ok()), [expected.clone(), expected]);
    let ran = lines(&sandbox, "ran");
    assert_eq!((ran.len(), ran.iter().map(|line| &line[..1]).collect::<BTreeSet<_>>().len()), (100, 2));

    assert_eq!(sandbox.run("each --detach --range 1-3 -- echo {}").ok().trim(), "2");
    assert_eq!(sandbox.json("show 2")["phase"], "QUEUED");
    sandbox.run("work --until-idle").exits(0);
    assert_eq!(sandbox.run("output 2").ok(), "1\n2\n3\n");
}

#[test]
#[ignore = "needs PostgreSQL and faketime; run scripts/test"]
fn nodes_whose_clocks_are_ten_minutes_off_behave_alike() {
    let sandbox = cluster(HOLD);
    let skewed = |skew: &str, command: &str| format!("DONT_FAKE_MONOTONIC=1 exec faketime -f {skew} towpath {command}");
    let _nodes = ["+10m", "-10m"].map(|skew| sandbox.start_sh(&skewed(skew, "work -j 1 --lease 3s")));
    for skew in ["+10m", "-10m"] {
        sandbox.sh(&skewed(skew, "submit hold --delay 3s")).exits(0);
    }
    wait_until("both jobs run", || lines(&sandbox, "starts").len() == 2);
    sandbox.write("go", "");
    for job in ["1", "2"] {
        let job = sandbox.wait_for_phase(job, "COMPLETED");
        let [created, started] = ["created", "started"].map(|time| format!("timestamptz '{}'", job[time]));
        let times = format!("SELECT now() - {created} < '2 min', now() > {started}, {started} - {created} >= '3 s'");
        let times = times.replace('"', "");
        assert_eq!((sql(sandbox.store(), &times).as_str(), &job["attempts"]), ("t|t|t", &1.into()));
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn a_password_reaches_no_child_and_no_message() {
    let sandbox = cluster("");
    let (login, server) = sandbox.store().split_once('@').unwrap();
    let (user, password) = login.rsplit_once(':').unwrap();
    // The services' own addresses, and the S3 key, hold the same password.
    let clean = "unset POSTGRES_URL PGBOUNCER_URL TOWPATH_TEST_POSTGRES AWS_SECRET_ACCESS_KEY";
    let scripts = [
        ("towpath run -- env".to_owned(), 0, "TOWPATH_JOB"),
        (format!("PGPASSWORD={password} towpath run --store {user}@{server} -- env"), 0, "TOWPATH_JOB"),
        ("towpath --help".to_owned(), 0, "TOWPATH_STORE"),
        (format!("towpath jobs --store {login}x@{server}"), 1, "password authentication failed"),
        (format!("towpath jobs --store {login}@{server}x"), 1, "create it with createdb"),
        (format!("towpath jobs --store '{login}@{server}?sslmode=require'"), 1, "does not support TLS"),
        (format!("towpath jobs --store '{login}@{server}?colour=red'"), 2, "unknown option `colour`"),
    ];
    for (script, code, words) in scripts {
        let finished = sandbox.sh(&format!("{clean}; {script}")).exits(code);
        let said = finished.text() + &finished.stderr;
        assert!(said.contains(words) && !said.contains(password), "{script}:\n{said}");
    }
}
