//! What follows a failed item, and how it is told.

use crate::lines;
use crate::support::Sandbox;
use serde_json::json;

fn failing_first(count: u32, options: &str) -> String {
    format!("each -j1 --range 1-40 {options} -- test {{}} -gt {count}")
}

#[test]
fn job_survives_fifteen_errors_and_dies_on_the_sixteenth() {
    let sandbox = Sandbox::new();
    sandbox.run(&failing_first(15, "")).exits(1).says("15 items failed");
    assert_eq!(sandbox.json("show last")["items"]["done"], 25);
    sandbox.run(&failing_first(16, "")).exits(1).says("16 items failed, and the limit is 15 (--max-errors)");
    assert_eq!(sandbox.json("show last")["items"], json!({"total":40,"done":0,"failed":16,"running":0,"waiting":24}));
}

#[test]
fn max_errors_is_a_count_a_share_or_none() {
    let sandbox = Sandbox::new();
    for (limit, failed) in [("0", 1), ("50%", 21), ("none", 40)] {
        sandbox.run(&failing_first(40, &format!("--max-errors {limit}"))).exits(1);
        assert_eq!(sandbox.json("show last")["items"]["failed"], failed, "{limit}");
    }
}

#[test]
fn summary_groups_failures_by_cause_and_says_how_to_go_on() {
    let script = "'case {} in 2|4) echo broken >&2; exit 1;; 3) exit 7;; esac'";
    let run = Sandbox::new().run(&format!("each -j1 --range 1-5 --shell -- {script}")).exits(1);
    let summary = "job 1 stopped: 3 items failed\n  2 × exit 1: broken    first: item 2, 2\n  1 × exit 7            first: item 3, 3\n\
                   2 of 5 items done. To go on: towpath retry 1\n";
    run.says(summary);
}

#[test]
fn output_of_an_attempt_that_was_retried_is_not_printed() {
    let script = "'echo {} try $TOWPATH_ATTEMPT; [ $TOWPATH_ATTEMPT = 3 ]'";
    let run = Sandbox::new().run(&format!("each -k --range 1-2 --retries 2 --backoff 10ms --shell -- {script}"));
    assert_eq!(run.ok(), "1 try 3\n2 try 3\n");
}

#[test]
fn timeout_fails_the_item_after_its_own_retries() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run --timeout 100ms --timeout-retries 1 --backoff 10ms -- sleep 100")
        .exits(1)
        .says("timed out after 100ms");
    assert_eq!(sandbox.json("show last")["attempts"], 2);
}

#[test]
fn execution_duration_aborts_the_job() {
    Sandbox::new().run("run --execution-duration 200ms -- sleep 100").exits(3).says("execution duration");
}

#[test]
fn on_error_replaces_the_built_in_answer() {
    let sandbox = Sandbox::new();
    sandbox.write("handler", "cat > asked; echo '{\"kill_job\": true}'");
    sandbox.run(&failing_first(1, "--on-error 'sh handler'")).exits(1).says("error handler");
    let asked: serde_json::Value = serde_json::from_str(&sandbox.read("asked")).unwrap();
    assert_eq!((&asked["input"], &asked["kind"], &asked["exit_code"]), (&json!("1"), &json!("error"), &json!(1)));
    assert_eq!(sandbox.json("show last")["items"]["done"], 0);
}

#[test]
fn handler_that_prints_nonsense_is_reported_and_the_built_in_answer_applies() {
    let sandbox = Sandbox::new();
    sandbox.run(&failing_first(1, "--on-error 'echo nonsense'")).exits(1).says("nonsense");
    assert_eq!(sandbox.json("show last")["items"]["done"], 39);
}

#[test]
fn retry_reruns_only_what_failed_or_never_ran_and_prints_everything() {
    let sandbox = Sandbox::new();
    let script = "'echo {} >> ran; [ {} != 3 ] || [ -e mended ] || { echo half; exit 1; }; echo {}'";
    sandbox.run(&format!("each -k -j1 --max-errors 0 --range 1-5 --shell -- {script}")).exits(1);
    sandbox.run("resume last").exits(1).says("towpath retry 1");
    sandbox.write("mended", "");
    assert_eq!(sandbox.run("retry last").ok(), lines(1..=5));
    assert_eq!(sandbox.read("ran"), "1\n2\n3\n3\n4\n5\n");
}

#[test]
fn retry_has_a_fresh_budget() {
    let sandbox = Sandbox::new();
    sandbox.run("run --retries 1 --backoff 10ms -- false").exits(1);
    sandbox.run("retry 1").exits(1);
    assert_eq!(sandbox.json("show 1")["attempts"], 4);
}

#[test]
fn retry_and_a_named_command_line_take_new_failure_settings() {
    let sandbox = Sandbox::new();
    sandbox.run("run --timeout 10ms -- sleep 0.3").exits(1);
    sandbox.run("retry 1 --timeout 1m").ok();
    sandbox.run("run --name n --timeout 10ms -- sleep 0.3").exits(1);
    sandbox.run("run --name n --timeout 1m --priority 2 -- sleep 0.3").says("keeps its first settings").ok();
}
