//! Looking at jobs and tidying them, from another terminal.

use crate::support::{Sandbox, wait_until};
use crate::{GATED, lines};
use serde_json::{Value, json};

fn ids(jobs: &Value) -> Vec<u64> {
    jobs.as_array().unwrap().iter().map(|job| job["id"].as_u64().unwrap()).collect()
}

#[test]
fn jobs_are_listed_newest_first_and_filtered() {
    let sandbox = Sandbox::new();
    sandbox.run("run --session s -- true").ok();
    sandbox.run("run -- false");
    sandbox.run("run --name third -- echo 'a b'").ok();
    assert_eq!(ids(&sandbox.json("jobs")), [3, 2, 1]);
    assert_eq!(ids(&sandbox.json("jobs -n 2")), [3, 2]);
    assert_eq!(ids(&sandbox.json("jobs --phase error")), [2]);
    assert_eq!(ids(&sandbox.json("jobs --session s")), [1]);
    let table = sandbox.run("jobs").ok();
    let row = table.lines().nth(1).unwrap();
    assert!(row.starts_with("3   third  COMPLETED  1/1") && row.ends_with("echo 'a b'"), "{table}");
}

#[test]
fn last_is_the_newest_job_of_the_current_folder() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir a b && towpath run -- true && cd a && towpath run -- true").ok();
    assert_eq!(sandbox.json("show last")["id"], 1);
    sandbox.sh("cd b && towpath show last").exits(2);
    sandbox.run("show 99").exits(2).says("99");
    sandbox.run("show nameless").exits(2).says("nameless");
}

#[test]
fn show_gives_times_counts_and_causes() {
    let sandbox = Sandbox::new();
    sandbox.run("each --range 1-3 --shell -- 'sleep 0.05; [ {} != 2 ] || { echo why >&2; false; }'").exits(1);
    let job = sandbox.json("show 1");
    assert_eq!(job["items"], json!({"total": 3, "done": 2, "failed": 1, "running": 0, "waiting": 0}));
    let [min, mean, max] = ["min", "mean", "max"].map(|figure| job["item_times"][figure].as_f64().unwrap());
    assert!(0.0 < min && min <= mean && mean <= max);
    assert!(job["created"].as_str() <= job["started"].as_str() && job["started"].as_str() < job["ended"].as_str());
    let shown = sandbox.run("show 1").ok();
    for words in ["ERROR", "3: 2 done, 1 failed", "mean", "1 × exit 1: why"] {
        assert!(shown.contains(words), "{words} in {shown}");
    }
    assert!(sandbox.run("show 1 --item 2").ok().ends_with("exit 1: why\n  why\n"));
}

#[test]
fn items_are_filtered_by_state() {
    let sandbox = Sandbox::new();
    sandbox.run("each -j1 --max-errors 1 --range 1-6 --shell -- 'case {} in 2|4) false;; esac'").exits(1);
    let numbers = |state| {
        let items = sandbox.run(&format!("items 1 --json --state {state}")).json_lines();
        items.iter().map(|item| item["item"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(["done", "failed", "waiting"].map(numbers), [[1, 3], [2, 4], [5, 6]]);
    assert_eq!(sandbox.run("items 1").ok().lines().count(), 7);
}

#[test]
fn output_is_in_item_order_and_fails_unless_the_job_completed() {
    let sandbox = Sandbox::new();
    let run = sandbox.start(&format!("each --range 1-5 --shell -- {GATED}"));
    sandbox.wait_for_job("1", |job| job["items"]["done"] == 2);
    assert_eq!(sandbox.run("output 1").exits(1).says("EXECUTING").text(), "1\n2\n");
    let following = sandbox.start("output 1 --follow");
    wait_until("it has caught up", || following.stdout() == "1\n2\n");
    sandbox.write("go", "");
    run.finish().ok();
    assert_eq!(following.finish().ok(), lines(1..=5));
    assert_eq!(sandbox.run("output 1 --item 4").ok(), "4\n");
    assert_eq!(sandbox.run("output 1 --json").json_lines()[4]["output"], "5\n");
}

#[test]
fn results_are_listed_with_size_and_type_and_can_be_fetched() {
    let sandbox = Sandbox::new();
    sandbox
        .run(r#"each --range 1-2 --shell -- 'mkdir "$TOWPATH_RESULTS/d"; seq {} > "$TOWPATH_RESULTS/d/n.csv"'"#)
        .ok();
    let listed = sandbox.run("results 1 --json").json_lines();
    assert_eq!(listed[1], json!({"item": 2, "name": "d/n.csv", "size": 4, "media_type": "text/csv"}));
    assert_eq!(sandbox.run("results 1 d/n.csv --item 2").ok(), "1\n2\n");
    sandbox.run("results 1 d/m.csv").exits(2).says("did you mean \"d/n.csv\"");
    sandbox.run("results 1 --to saved").ok();
    assert_eq!((sandbox.read("saved/1/d/n.csv"), sandbox.read("saved/2/d/n.csv")), (lines(1..=1), lines(1..=2)));
}

#[test]
fn wait_exits_as_the_job_ended() {
    let sandbox = Sandbox::new();
    let _run = sandbox.start("run -- sleep 100");
    sandbox.wait_for_phase("1", "EXECUTING");
    let mut waiting = sandbox.start("wait 1 --json");
    sandbox.run("wait 1 --timeout 50ms").exits(124);
    assert!(waiting.is_running());
    sandbox.run("abort 1").ok();
    assert_eq!(waiting.finish().exits(3).json()["phase"], "ABORTED");
    sandbox.run("run -- false");
    sandbox.run("wait 2").exits(1);
}

#[test]
fn rm_deletes_a_finished_job_and_an_unfinished_one_only_by_force() {
    let sandbox = Sandbox::new();
    sandbox.run("run -- true").ok();
    sandbox.run("run --detach -- true").ok();
    sandbox.run("rm 1").ok();
    sandbox.run("rm 2").exits(2).says("--force");
    assert_eq!(ids(&sandbox.json("jobs")), [2]);
    sandbox.run("rm --force 2").ok();
    assert_eq!(sandbox.json("jobs"), json!([]));
}

#[test]
fn prune_takes_only_finished_jobs_that_are_old_enough_and_not_needed() {
    let sandbox = Sandbox::new();
    sandbox.sh("towpath run -- true; towpath run -- true; towpath run --detach --after 2 --delay 1h -- true").ok();
    sandbox.run("prune").exits(2).says("--older-than");
    assert_eq!(sandbox.json("prune --older-than 1h")["deleted"], 0);
    assert_eq!(sandbox.json("prune --all")["deleted"], 1);
    assert_eq!(ids(&sandbox.json("jobs")), [3, 2]);
}

#[test]
fn reports_end_quietly_when_their_reader_leaves() {
    let sandbox = Sandbox::new();
    sandbox.run("each --detach --range 1-50000 -- true").ok();
    sandbox.run("run -- seq 500000").ok();
    for report in ["items 1", "items 1 --json", "output 2", "completions bash"] {
        let run = sandbox.sh(&format!("{{ towpath {report}; echo $? > status; }} | head -n 1"));
        assert_eq!((run.stderr.as_str(), sandbox.read("status").as_str()), ("", "0\n"), "{report}");
    }
}

#[test]
fn completions_and_the_manual_come_from_the_same_definition_as_help() {
    let sandbox = Sandbox::new();
    for arguments in ["each --help", "completions bash", "completions zsh", "completions fish", "man"] {
        assert!(sandbox.run(arguments).ok().replace('\\', "").contains("timeout-retries"), "{arguments}");
    }
}

#[test]
fn reference_names_every_option_of_each() {
    let (help, page) = (Sandbox::new().run("each --help").ok(), include_str!("../../docs/cli.md"));
    let options = help.split(|c: char| !c.is_ascii_lowercase() && c != '-').filter(|word| word.starts_with("--"));
    for option in options {
        assert!(page.contains(option), "{option}");
    }
}
