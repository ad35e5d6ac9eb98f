//! `towpath checkpoint`, from a plain command.

use crate::support::{Sandbox, Signal, is_alive, wait_until};
use crate::{is_stopped, pids, with_task};

#[test]
fn next_attempt_inherits_state_output_and_results_and_nothing_later() {
    let sandbox = with_task(
        r#"step=$(towpath checkpoint load)
        for next in $(seq $((${step:-0} + 1)) 6); do
            seq $((next * 10000 - 9999)) $((next * 10000)) | tee -a $TOWPATH_RESULTS/grown
            yes $next | head -40000 > $TOWPATH_RESULTS/rewritten
            [ $next = $((TOWPATH_ATTEMPT * 2 + 1)) ] && { touch $TOWPATH_RESULTS/dropped; exit 1; }
            towpath checkpoint save $next
        done
        cksum < $TOWPATH_RESULTS/grown; ls $TOWPATH_RESULTS; echo $TOWPATH_ATTEMPT"#,
    );
    let expected = sandbox.sh("seq 60000; seq 60000 | cksum; echo grown; echo rewritten; echo 3").ok();
    assert_eq!(sandbox.run("each --range 1-1 --retries 2 --backoff 1ms -- ./task").ok(), expected);
    assert_eq!(sandbox.run("results 1 grown").ok(), sandbox.sh("seq 60000").ok());
    assert_eq!(sandbox.run("results 1 rewritten").ok(), "6\n".repeat(40_000));
}

#[test]
fn each_checkpoint_stores_only_what_is_new() {
    let sandbox = with_task(
        "for step in $(seq 20); do head -c 100000 /dev/zero | tee -a $TOWPATH_RESULTS/log; towpath checkpoint save $step; done",
    );
    assert_eq!(sandbox.run("run -- ./task").exits(0).stdout.len(), 2_000_000);
    let stored: u64 =
        sandbox.sh("find ../store -mindepth 2 -type f -exec cat {} + | wc -c").ok().trim().parse().unwrap();
    assert!(stored < 4_100_000, "{stored}");
}

#[test]
fn frozen_node_loses_its_checkpoint_result_and_outcome_to_the_standby() {
    let sandbox = with_task(
        r#"echo $$ >> pids
        if [ $TOWPATH_ATTEMPT = 1 ]; then
            echo early; towpath checkpoint save one; echo dropped; touch saved
            read go < gate
            echo stale > $TOWPATH_RESULTS/stale; echo stale; touch asking
            towpath checkpoint save stale && touch accepted
        else
            echo from $(towpath checkpoint load); echo fresh > $TOWPATH_RESULTS/fresh; touch taken
            until [ -e finish ]; do sleep 0.05; done
            towpath checkpoint held && echo still $(towpath checkpoint load)
        fi"#,
    );
    sandbox.sh("mkfifo gate; towpath run --detach -- ./task").ok();
    let frozen = sandbox.start("work -j1 --lease 2s");
    sandbox.wait_for_file("saved");
    let stale = pids(&sandbox, 1)[0];
    // Ctrl-Z would pause the child at once; a forced stop must not land in a transaction.
    loop {
        frozen.signal(Signal::STOP);
        if sandbox.run("run -- true").code == 0 {
            break;
        }
        frozen.signal(Signal::CONT);
    }
    let _opener = sandbox.start_sh("echo > gate");
    let _standby = sandbox.start("work -j1 --lease 2s");
    sandbox.wait_for_file("taken");
    assert!(is_stopped(stale), "it is paused before anyone takes over");
    frozen.signal(Signal::CONT);
    wait_until("the stale attempt is killed", || !is_alive(stale));
    sandbox.write("finish", "");
    sandbox.wait_for_phase("1", "COMPLETED");
    assert_eq!(sandbox.run("output 1").ok(), "early\nfrom one\nstill one\n");
    let results = sandbox.run("results 1").ok();
    assert!(results.contains("fresh") && !results.contains("stale"), "{results}");
    assert!(!sandbox.path("accepted").exists());
}

#[test]
fn large_state_passes_whole_and_one_past_the_limit_is_refused() {
    let sandbox = with_task(
        "seq 500000 | towpath checkpoint save; head -c 5000000 /dev/zero | towpath checkpoint save || towpath checkpoint load | grep -c .",
    );
    assert_eq!(sandbox.run("run -- ./task").says("limit").ok(), "500000\n");
}

#[test]
fn checkpoints_work_off_the_path_and_under_a_long_scratch_path() {
    let sandbox = with_task("towpath checkpoint save kept && echo $(towpath checkpoint load)");
    let long = "x".repeat(150);
    let run = format!("mkdir {long}; own=$(command -v towpath); TMPDIR={long} PATH=/usr/bin:/bin $own run -- ./task");
    assert_eq!(sandbox.sh(&run).ok(), "kept\n");
}

#[test]
fn another_attempts_request_is_refused() {
    let sandbox =
        with_task("TOWPATH_FENCE=999 towpath checkpoint save forged || echo refused $(towpath checkpoint load)");
    assert_eq!(sandbox.run("run -- ./task").ok(), "refused\n");
}

#[test]
fn checkpoint_outside_an_item_says_where_it_belongs() {
    Sandbox::new().run("checkpoint save 1").exits(2).says("running item");
}
