//! Children end with their attempt and their node, and pause with its lease.

use crate::support::{Process, Sandbox, Signal, is_alive, wait_for, wait_until};
use crate::{is_stopped, pids, with_task};
use rustix::process::{Pid, kill_process};
use std::{fs, thread::sleep, time::Duration};

/// Three deep. The last ignores TERM, and `timeout` has moved to a process group of its own.
const TREE: &str = r#"echo $$ >> pids
timeout 100 sh -c 'echo $PPID >> pids; trap "" TERM; echo $$ >> pids; exec sleep 100' &
sleep 100 & echo $! >> pids
wait"#;

fn await_death(pids: &[u32]) {
    wait_until("every process is dead", || !pids.iter().any(|pid| is_alive(*pid)));
}

fn start_with_scratch(sandbox: &Sandbox, arguments: &str) -> Process {
    fs::create_dir_all(sandbox.path("tmp")).unwrap();
    let mut command = sandbox.command(arguments);
    command.env("TMPDIR", sandbox.path("tmp"));
    Process::start(command)
}

fn scratch_folders(sandbox: &Sandbox) -> usize {
    fs::read_dir(sandbox.path("tmp")).unwrap().count()
}

fn watchdog_of(node: &Process) -> Option<u32> {
    let mark = format!("(tp-watchdog) S {} ", node.id());
    let stats =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read_to_string(it.path().join("stat")).ok());
    stats.filter(|stat| stat.contains(&mark)).find_map(|stat| stat.split(' ').next()?.parse().ok())
}

fn kill(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

#[test]
fn abort_kills_a_deep_tree_even_if_one_ignores_term() {
    let sandbox = with_task(TREE);
    let node = sandbox.start("run -- ./task");
    let tree = pids(&sandbox, 4);
    sandbox.run("abort 1").ok();
    node.finish().exits(3);
    assert!(!tree.into_iter().any(is_alive));
}

#[test]
fn kill_9_of_the_node_or_its_group_leaves_no_process_and_no_scratch() {
    for kill in [Process::signal, Process::signal_group] {
        let sandbox = with_task(TREE);
        let node = start_with_scratch(&sandbox, "run -- ./task");
        let tree = pids(&sandbox, 4);
        assert_eq!(scratch_folders(&sandbox), 1);
        kill(&node, Signal::KILL);
        await_death(&tree);
        wait_until("the scratch folder is gone", || scratch_folders(&sandbox) == 0);
    }
}

#[test]
fn no_child_slips_through_a_kill_in_the_middle_of_spawning() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let sandbox = with_task("echo $$ >> pids; sleep 100 & echo $! >> pids; wait");
        let node = start_with_scratch(&sandbox, "each -j 40 --range 1-40 -- ./task");
        pids(&sandbox, random.usize(1..30));
        node.signal(Signal::KILL);
        wait_until("the watchdog has finished", || scratch_folders(&sandbox) == 0);
        await_death(&pids(&sandbox, 1));
    }
}

#[test]
fn watchdog_that_is_killed_is_replaced() {
    let sandbox = with_task(TREE);
    let node = sandbox.start("run --lease 1s -- ./task");
    let tree = pids(&sandbox, 4);
    let first = wait_for("there is a watchdog", || watchdog_of(&node));
    kill(first, Signal::KILL);
    let second = wait_for("there is another", || watchdog_of(&node).filter(|pid| *pid != first));
    assert_eq!(fs::read_dir(format!("/proc/{second}/fd")).unwrap().count(), 1, "it holds only its lifeline");
    node.signal(Signal::KILL);
    await_death(&tree);
}

#[test]
fn scratch_left_by_a_power_cut_is_cleared_and_a_clean_exit_leaves_none() {
    let sandbox = Sandbox::new();
    let old = "tmp/towpath-$(uname -n)-old";
    sandbox.sh(&format!("mkdir -p {old} {old}-not-ours; touch -t 200001010000 {old}/.towpath-scratch")).ok();
    start_with_scratch(&sandbox, "run -- true").finish().ok();
    wait_until("one folder is left", || scratch_folders(&sandbox) == 1);
    assert!(sandbox.sh("ls tmp").ok().ends_with("-not-ours\n"));
}

#[test]
fn timed_out_process_hears_term_and_is_dead_before_its_retry_starts() {
    let sandbox = with_task(
        r#"if [ $TOWPATH_ATTEMPT = 1 ]; then
            exec 9> lock; flock 9
            (trap "" TERM; exec sleep 100) &
            trap 'touch heard' TERM; sleep 100; wait
        fi
        flock -n lock echo alone"#,
    );
    assert_eq!(
        sandbox.run("each --range 1-1 --timeout 1s --timeout-retries 1 --backoff 1ms -- ./task").ok(),
        "alone\n"
    );
    assert!(sandbox.path("heard").exists());
}

#[test]
fn long_command_survives_on_an_idle_engine() {
    // Longer than the ten seconds after which tokio retires an idle thread.
    assert_eq!(with_task("sleep 11; echo $TOWPATH_ATTEMPT").run("run -- ./task").ok(), "1\n");
}

#[test]
fn stragglers_neither_hold_up_their_item_nor_reach_the_next() {
    let sandbox = with_task(
        r#"(while :; do sleep 0.5; echo late; done) & echo $! >> pids
        sleep 100 > /dev/null 2>&1 & echo $! >> pids
        echo $1"#,
    );
    assert_eq!(sandbox.run("each -j1 --range 1-4 -- ./task").says("left running").ok(), "1\n2\n3\n4\n");
    await_death(&pids(&sandbox, 8));
}

#[test]
fn ctrl_z_pauses_children_and_the_pause_counts_toward_no_timeout() {
    let sandbox = with_task("echo $$ >> pids; read word < gate; sleep 0.2; echo $word $TOWPATH_ATTEMPT");
    sandbox.sh("mkfifo gate").ok();
    let node = sandbox.start("each --range 1-1 --timeout 3s -- ./task");
    let child = pids(&sandbox, 1)[0];
    node.signal(Signal::TSTP);
    wait_until("both are stopped", || is_stopped(child) && is_stopped(node.id()));
    sleep(Duration::from_millis(3_200));
    node.signal(Signal::CONT);
    sandbox.sh("echo through > gate").ok();
    assert_eq!(node.finish().ok(), "through 1\n");
}

#[test]
fn frozen_node_has_its_children_paused_and_killing_it_still_ends_them() {
    let sandbox = with_task(TREE);
    let node = sandbox.start("run --lease 1s -- ./task");
    let tree = pids(&sandbox, 4);
    node.signal(Signal::STOP);
    wait_until("all are paused", || tree.iter().all(|pid| is_stopped(*pid)));
    node.signal(Signal::KILL);
    await_death(&tree);
}

#[test]
fn child_that_dies_of_term_on_its_own_is_a_failure() {
    with_task("kill $$").run("run -- ./task").exits(1).says("killed by SIGTERM");
}

#[test]
fn child_starts_with_default_signals_whatever_the_node_inherited() {
    let sandbox = Sandbox::new();
    let masks =
        sandbox.sh("env --ignore-signal=CHLD,QUIT towpath run -- grep -E '^Sig(Blk|Ign)' /proc/self/status").ok();
    let standard = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & 0x7fff_ffff;
    assert_eq!(masks.lines().map(standard).collect::<Vec<_>>(), [0, 0]);
}
