//! Schedules on real nodes whose clocks go through the changes to and from summer time.

use crate::hear;
use crate::support::{Process, Sandbox, Signal, wait_until};
use jiff::{SignedDuration, Timestamp};

const CONFIG: &str = "
    [tasks.noop]
    command = ['true']
    [schedules]
    nightly = { task = 'noop', overlap = true, timezone = 'Europe/Paris', cron = '30 2 * * *' }
    half-hourly = { task = 'noop', overlap = true, timezone = 'Europe/Paris', cron = '*/30 * * * *' }
    pulse = { task = 'noop', overlap = true, cron = '* * * * * *' }";

/// Starts three nodes afresh for each time of that day, in UTC. Gives when the nightly and half-hourly jobs started.
fn live_through(day: &str, times: [&str; 4]) -> [Vec<String>; 2] {
    let sandbox = Sandbox::on_sqlite();
    sandbox.write("towpath.toml", CONFIG);
    // The library is loaded by hand, since the program that loads it would stand between a node and its signals.
    let library = sandbox.sh("faketime -f +0 printenv LD_PRELOAD").ok();
    let created = |schedule: &str| -> Vec<Timestamp> {
        let jobs = sandbox.json(&format!("jobs --all --session schedule:{schedule}"));
        jobs.as_array().unwrap().iter().rev().map(|job| job["created"].as_str().unwrap().parse().unwrap()).collect()
    };
    for time in times {
        let moment: Timestamp = format!("{day}T{time}Z").parse().unwrap();
        let shift = moment.duration_since(Timestamp::now()) - SignedDuration::from_millis(700);
        let nodes = [(); 3].map(|()| {
            let mut work = sandbox.command("work");
            work.env("LD_PRELOAD", library.trim()).env("DONT_FAKE_MONOTONIC", "1");
            work.env("FAKETIME", format!("{:+.3}", shift.as_secs_f64()));
            Process::start(work)
        });
        nodes.iter().for_each(|node| hear(node, "working on"));
        wait_until("the moment has passed", || created("pulse").last() >= Some(&moment));
        nodes.iter().for_each(|node| node.signal(Signal::TERM));
        nodes.into_iter().for_each(|node| drop(node.finish().exits(143)));
    }
    ["nightly", "half-hourly"].map(|name| created(name).iter().map(|time| time.to_string()[11..16].into()).collect())
}

/// At 01:00 UTC, 02:00 becomes 03:00.
#[test]
#[ignore = "needs faketime; run scripts/test"]
fn each_occurrence_runs_once_on_three_nodes_and_through_restarts_when_the_clocks_go_forward() {
    let [nightly, half_hourly] = live_through("2031-03-30", ["00:50:00", "01:00:00", "01:10:00", "01:30:00"]);
    assert_eq!(nightly, ["01:00"]);
    assert_eq!(half_hourly, ["01:00", "01:30"]);
}

/// At 01:00 UTC, 03:00 becomes 02:00.
#[test]
#[ignore = "needs faketime; run scripts/test"]
fn each_occurrence_runs_once_on_three_nodes_and_through_restarts_when_the_clocks_go_back() {
    let [nightly, half_hourly] = live_through("2031-10-26", ["00:20:00", "00:30:00", "01:00:00", "01:30:00"]);
    assert_eq!(nightly, ["00:30"]);
    assert_eq!(half_hourly, ["00:30", "01:00", "01:30"]);
}
