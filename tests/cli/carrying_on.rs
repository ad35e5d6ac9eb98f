//! Signals, crashes and cut input, and `resume` after each.

use crate::support::{Process, Sandbox, Signal, is_alive, wait_until};
use crate::{GATED, lines, sorted};
use std::time::{Duration, Instant};

/// A run whose first two items are done, and whose third is running.
fn half_way(sandbox: &Sandbox, options: &str) -> Process {
    let run = sandbox.start(&format!("each -j1 --range 1-5 {options} --shell -- {GATED}"));
    sandbox.wait_for_job("last", |job| job["items"]["done"] == 2 && job["input"] == "whole");
    wait_until("the third item runs", || sandbox.read("ran") == lines(1..=3));
    run
}

#[test]
fn signals_suspend_the_job_and_say_how_to_resume() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let sandbox = Sandbox::new();
        let run = half_way(&sandbox, "");
        run.signal_group(signal);
        assert_eq!(run.finish().exits(status).says("towpath resume 1").text(), "1\n2\n");
        let job = sandbox.json("show 1");
        assert_eq!((&job["phase"], &job["items"]["failed"]), (&"SUSPENDED".into(), &0.into()));
        sandbox.write("go", "");
        assert_eq!(sandbox.run("resume last").ok(), lines(1..=5));
        assert_eq!(sandbox.read("ran"), "1\n2\n3\n3\n4\n5\n");
    }
}

#[test]
fn children_hit_by_the_same_signal_are_not_failures() {
    let sandbox = Sandbox::new();
    let run = sandbox.start("each -j2 --range 1-4 --max-errors 0 --shell -- ': {}; echo $$ >> pids; exec sleep 100'");
    wait_until("two run", || sandbox.read("pids").lines().count() == 2);
    sandbox.sh(&format!("kill -TERM $(cat pids) {}", run.id())).ok();
    run.finish().exits(143);
    assert_eq!(sandbox.json("show 1")["items"]["failed"], 0);
}

#[test]
fn signal_is_obeyed_while_the_reader_of_the_output_is_stuck() {
    let sandbox = Sandbox::new();
    let script =
        "{ towpath each --range 1-100000 -- seq 100000 & echo $! > pid; wait $!; echo $? > status; } | sleep 100";
    let _pipeline = sandbox.start_sh(&script.replace("seq 100000", "seq {} 100000"));
    sandbox.wait_for_job("1", |job| job["items"]["done"].as_u64() > Some(2));
    sandbox.sh("kill -TERM $(cat pid)").ok();
    wait_until("it has ended", || sandbox.read("status") == "143\n");
    assert_eq!(sandbox.json("show 1")["phase"], "SUSPENDED");
}

#[test]
fn nohup_keeps_a_run_going() {
    let sandbox = Sandbox::new();
    let run = sandbox.start_sh(&format!("exec nohup towpath each -k --range 3-4 --shell -- {GATED}"));
    sandbox.wait_for_file("ran");
    run.signal(Signal::HUP);
    sandbox.write("go", "");
    assert_eq!(run.finish().ok(), "3\n4\n");
}

#[test]
fn resume_after_a_crash_does_not_wait_out_the_lease() {
    let sandbox = Sandbox::new();
    let run = half_way(&sandbox, "--lease 10m");
    run.signal(Signal::KILL);
    run.finish();
    sandbox.write("go", "");
    assert_eq!(sandbox.run("resume last").ok(), lines(1..=5));
    assert_eq!(sandbox.read("ran").lines().filter(|item| ["1", "2"].contains(item)).count(), 2);
}

#[test]
fn resume_recalls_how_the_job_was_run_and_where() {
    let sandbox = Sandbox::new();
    let script = "'[ {} = 1 ] || [ -e go ] || sleep 100; echo {%}'";
    let run = sandbox.start(&format!("each -k -j1 --tag --range 1-4 --shell -- {script}"));
    sandbox.wait_for_job("1", |job| job["items"]["done"] == 1 && job["input"] == "whole");
    run.signal(Signal::INT);
    run.finish();
    sandbox.write("go", "");
    assert_eq!(sandbox.sh("cd / && towpath resume 1").ok(), "1\t0\n2\t0\n3\t0\n4\t0\n");
}

#[test]
fn job_whose_folder_is_gone_is_not_run_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir gone && cd gone && towpath run -- false").exits(1);
    sandbox.sh("rmdir gone && towpath retry 1").exits(2).says("gone");
    assert_eq!(sandbox.json("show 1")["attempts"], 1);
}

#[test]
fn pause_and_abort_from_another_terminal_end_the_run() {
    for (verb, phase, next) in [("pause", "SUSPENDED", "resume"), ("abort", "ABORTED", "retry")] {
        let sandbox = Sandbox::new();
        let run = half_way(&sandbox, "");
        sandbox.run(&format!("{verb} last")).ok();
        run.finish().exits(3).says(&format!("towpath {next} 1"));
        assert_eq!(sandbox.json("show 1")["phase"], phase);
        sandbox.write("go", "");
        assert_eq!(sandbox.run(&format!("{next} 1")).ok(), lines(1..=5));
    }
}

#[test]
fn cut_input_never_completes_and_its_half_line_is_dropped() {
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::new();
        let producer = "(printf '1\\n2\\n3'; exec sleep 100)";
        let run = sandbox.start_sh(&format!("trap : INT; {producer} | towpath each -k --shell -- {GATED}"));
        sandbox.wait_for_job("1", |job| job["items"]["done"] == 2);
        run.signal_group(signal);
        run.finish();
        assert_eq!(sandbox.run("resume 1").exits(1).says("--items -").text(), "1\n2\n");
        assert_eq!(sandbox.json("show 1")["items"]["total"], 2);
        sandbox.pipe("2\n33\n", "resume 1 --items -").exits(2).says("lacks");
        sandbox.write("go", "");
        assert_eq!(sandbox.pipe("2\n33\n1\n", "resume 1 --items -").ok(), "1\n2\n33\n");
        assert_eq!(sandbox.read("ran").lines().count(), 3);
    }
}

#[test]
fn twenty_thousand_items_survive_ten_kills_with_each_output_exactly_once() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(2);
    let mut moments: Vec<_> = (0..10).map(|index| index * 1_700 + random.u64(1..1_200)).collect();
    moments.sort_unstable();
    let mut run = sandbox.start("each -k -j4 --range 1-20000 -- echo");
    for done in moments {
        let is_attended = || sandbox.json("nodes").as_array().unwrap().iter().any(|node| node["pid"] == run.id());
        wait_until("the run has begun", is_attended);
        sandbox.wait_for_job("1", |job| job["items"]["done"].as_u64() >= Some(done) && job["input"] == "whole");
        let children = sandbox.sh(&format!("pgrep -P {}", run.id())).text();
        run.signal(Signal::KILL);
        let killed = Instant::now();
        let printed = run.finish().text();
        assert!(lines(1..=20_000).starts_with(&printed), "what was printed is in order, with no gap or repeat");
        wait_until("no child is alive", || !children.lines().any(|pid| is_alive(pid.parse().unwrap())));
        assert!(killed.elapsed() < Duration::from_secs(2));
        run = sandbox.start("resume last");
    }
    assert_eq!(run.finish().ok(), lines(1..=20_000));
    assert_eq!(sandbox.json("show 1")["phase"], "COMPLETED");
    assert_eq!(sorted(&sandbox.run("output 1").ok()), lines(1..=20_000));
}

#[test]
fn resumed_run_prints_the_output_from_before_its_checkpoint() {
    let sandbox = Sandbox::new();
    let script = r#"[ "$(towpath checkpoint load)" ] || { seq 20000; towpath checkpoint save 1; touch saved; sleep 100; }; echo 20001"#;
    let run = sandbox.start(&format!("run -- sh -c '{script}'"));
    sandbox.wait_for_file("saved");
    run.signal(Signal::INT);
    run.finish().exits(130);
    assert_eq!(sandbox.run("resume 1").ok(), lines(1..=20_001));
}

#[test]
fn ctrl_z_stops_a_run_between_transactions() {
    let sandbox = Sandbox::new();
    let run = sandbox.start("each -k --range 1-1500 -- echo");
    for done in [1, 100, 200] {
        sandbox.wait_for_job("1", |job| job["items"]["done"].as_u64() >= Some(done));
        run.signal(Signal::TSTP);
        let state = || sandbox.sh(&format!("ps -o stat= -p {}", run.id())).text();
        wait_until("it has stopped or ended", || state().trim().starts_with(['T', 'Z']));
        sandbox.run("run -- true").ok();
        run.signal(Signal::CONT);
    }
    assert_eq!(run.finish().ok(), lines(1..=1_500));
}
