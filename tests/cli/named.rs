//! `--name`: the same command line is safe to run again.

use crate::support::{Sandbox, Signal};
use crate::{GATED, lines, sorted};

const EACH: &str = "each -k -j1 --name n --shell -- 'echo {} >> ran; [ ! -e broken{} ] && echo {}'";

#[test]
fn completed_job_is_replayed_whatever_the_order_of_its_input() {
    let sandbox = Sandbox::new();
    sandbox.pipe("1\n2\n", EACH).ok();
    assert_eq!(sandbox.pipe("2\n1\n", EACH).says("already completed").ok(), "1\n2\n");
    assert_eq!(sandbox.read("ran"), "1\n2\n");
    assert_eq!(sandbox.json("show n")["id"], 1);
}

#[test]
fn failed_job_is_retried() {
    let sandbox = Sandbox::new();
    sandbox.write("broken2", "");
    sandbox.pipe("1\n2\n3\n", EACH).exits(1);
    std::fs::remove_file(sandbox.path("broken2")).unwrap();
    assert_eq!(sandbox.pipe("1\n2\n3\n", EACH).ok(), "1\n2\n3\n");
    assert_eq!(sandbox.read("ran"), "1\n2\n3\n2\n");
}

#[test]
fn difference_is_named_and_nothing_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("broken2", "");
    sandbox.write("sub/file", "");
    sandbox.pipe("1\n2\n", EACH).exits(1);
    sandbox.pipe("1\n2\nnew\n", EACH).exits(2).says("\"new\"").says("--restart");
    sandbox.pipe("1\n", EACH).exits(2).says("lacks").says("\"2\"");
    sandbox.pipe("", EACH).exits(2).says("lacks");
    sandbox.pipe("1\n2\n", "each --name n -- echo").exits(2).says("command");
    sandbox.pipe("1\n2\n", &EACH.replace("-k", "--workdir sub")).exits(2).says("folder");
    sandbox.pipe("1\n2\n", &EACH.replace("-k", "--env A=1")).exits(2).says("--env");
    sandbox.pipe("1\n2\n", &EACH.replace("-k", "--jsonl -")).exits(2).says("JSON");
    assert_eq!(sandbox.read("ran"), "1\n2\n");
    assert_eq!(sandbox.json("show n")["phase"], "ERROR");
}

#[test]
fn restart_starts_afresh() {
    let sandbox = Sandbox::new();
    sandbox.pipe("1\n", EACH).ok();
    assert_eq!(sandbox.pipe("1\n2\n", &EACH.replace("-k", "-k --restart")).ok(), "1\n2\n");
    assert_eq!(sandbox.read("ran"), "1\n1\n2\n");
    assert_eq!(sandbox.json("show n")["items"]["total"], 2);
}

#[test]
fn cut_input_is_made_whole_by_the_same_command_line() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start(EACH);
    run.send("1\n2\n");
    sandbox.wait_for_job("n", |job| job["items"]["done"] == 2);
    run.signal(Signal::KILL);
    run.wait();
    assert_eq!(sandbox.pipe(lines(1..=4), EACH).ok(), lines(1..=4));
    assert_eq!(sandbox.read("ran"), lines(1..=4));
}

#[test]
fn runs_started_together_share_one_job() {
    let sandbox = Sandbox::new();
    let runs = [(); 3].map(|()| sandbox.start(&format!("each -k -j1 --name n --range 1-20 --shell -- {GATED}")));
    sandbox.wait_for_job("n", |job| job["items"]["running"].as_u64() >= Some(3));
    sandbox.write("go", "");
    for run in runs {
        assert_eq!(run.finish().ok(), lines(1..=20));
    }
    assert_eq!(sorted(&sandbox.read("ran")), lines(1..=20));
}

#[test]
fn run_takes_a_name_too() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        assert_eq!(sandbox.run("run --name once --shell -- 'echo x >> ran; echo out'").ok(), "out\n");
    }
    assert_eq!(sandbox.read("ran"), "x\n");
}
