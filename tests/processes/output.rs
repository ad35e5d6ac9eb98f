//! What a command is given, and what is kept of it.

use crate::support::Sandbox;
use crate::{items, with_task, write_program};

#[test]
fn attempt_is_told_who_it_is_and_nothing_of_the_store() {
    let sandbox = with_task(
        "env | grep -E '^(TOWPATH|PGPASSWORD|CUDA)'; cat; [ $TOWPATH_ATTEMPT = 2 ] || { env > first; exit 1; }",
    );
    let secrets = "PGPASSWORD=secret TOWPATH_TOKEN=secret CUDA_VISIBLE_DEVICES=0,1,2 TOWPATH_ITEM=99";
    let options = "-j1 --retries 1 --backoff 1ms --resource gpu=7 --needs gpu=1";
    let told = sandbox.sh(&format!("echo x | {secrets} towpath each {options} -- ./task")).ok();
    let mut names: Vec<_> = told.lines().map(|line| line.split_once('=').unwrap().0.replace("TOWPATH_", "")).collect();
    names.sort();
    assert_eq!(
        names.join(" "),
        "ATTEMPT CHANNEL CUDA_VISIBLE_DEVICES FENCE IDEMPOTENCY_KEY ITEM JOB RESOURCE_GPU RESULTS SLOT"
    );
    for line in
        ["TOWPATH_JOB=1", "TOWPATH_ITEM=1", "TOWPATH_SLOT=0", "CUDA_VISIBLE_DEVICES=7", "TOWPATH_RESOURCE_GPU=7"]
    {
        assert!(told.lines().any(|told| told == line), "{line} is not in {told}");
    }
    assert!(sandbox.read("first").contains(told.lines().find(|line| line.contains("IDEMPOTENCY")).unwrap()));
}

#[test]
fn large_output_on_both_streams_is_kept_whole() {
    let sandbox = with_task("seq 1000000 >&2 & seq 2000000; wait");
    assert_eq!(
        sandbox.sh("towpath each --range 1-1 -- ./task 2> log | cksum").ok(),
        sandbox.sh("seq 2000000 | cksum").ok()
    );
    assert_eq!(items(&sandbox).len(), 1);
    assert_eq!(sandbox.sh("grep -v '[a-z]' log | cksum").ok(), sandbox.sh("seq 1000000 | cksum").ok());
}

#[test]
fn output_far_larger_than_the_nodes_memory_limit_passes_through() {
    let sandbox = with_task("head -c 300000000 /dev/zero >&2 & head -c 300000000 /dev/zero; wait");
    assert_eq!(
        sandbox.sh("ulimit -d 150000; towpath each -j1 --range 1-1 -- ./task 2> /dev/null | wc -c").ok(),
        "300000000\n"
    );
}

#[test]
fn output_of_a_filter_that_outlasts_its_shell_is_kept() {
    let sandbox = with_task("mkfifo pipe; sort -n pipe | tail -1 & seq 1000 > pipe");
    assert_eq!(sandbox.run("run -- ./task").ok(), "1000\n");
}

#[test]
fn failure_is_named_by_its_status_and_last_words() {
    let sandbox = with_task("seq 100000 >&2; echo 'no such thing' >&2; echo >&2; exit 7");
    sandbox.run("each --range 1-1 -- ./task").exits(1).says("exit 7: no such thing");
}

#[test]
fn results_are_regular_files_only_and_belong_to_their_own_item() {
    let sandbox = with_task(
        r#"mkdir -p private; echo secret > private/key; here=$PWD; cd $TOWPATH_RESULTS
        case $1 in
            1) mkdir deep; echo one > deep/a.txt; seq 50000 > big; ln -s $here/private/key link; ln -s $here/private dir; mkfifo pipe ;;
            2) ls -A ;;
            3) rmdir $TOWPATH_RESULTS; ln -s $here/private $TOWPATH_RESULTS ;;
            4) ls -A; echo four > b.txt; chmod 500 . ;;
        esac"#,
    );
    assert_eq!(sandbox.run("each -j1 --range 1-4 -- ./task").ok(), "");
    let listed = sandbox.run("results 1").ok();
    assert!(["deep/a.txt", "big", "b.txt"].iter().all(|name| listed.matches(name).count() == 1), "{listed}");
    assert!(!["link", "key", "pipe"].iter().any(|name| listed.contains(name)), "{listed}");
    assert_eq!(sandbox.read("private/key"), "secret\n");
}

#[test]
fn too_many_results_fail_the_item_and_name_the_limit() {
    with_task("cd $TOWPATH_RESULTS; seq 10001 | xargs touch")
        .run("run -- ./task")
        .exits(1)
        .says("at most 10000 results");
}

#[test]
fn script_without_an_interpreter_line_runs_in_the_shell() {
    let sandbox = Sandbox::new();
    write_program(&sandbox, "plain", "echo got $1\n");
    assert_eq!(sandbox.run("each --range 1-1 -- ./plain").ok(), "got 1\n");
}

#[test]
fn program_that_cannot_start_ends_the_job_and_charges_no_item() {
    let sandbox = Sandbox::new();
    write_program(&sandbox, "windows", "#!/bin/sh\r\necho\r\n");
    sandbox.run("each --range 1-30 -- ./windows").exits(1).says("Windows line endings");
    assert_eq!(sandbox.json("show 1")["items"]["failed"], 0);
}

#[test]
fn missing_program_that_an_item_names_fails_that_item_alone() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.pipe("no-such-program\necho\n", "each -j1 -- {} ran").exits(1).says("was not found").text(),
        "ran\n"
    );
}

#[test]
fn item_too_long_for_an_argument_fails_alone() {
    let sandbox = Sandbox::new();
    let input = format!("{}\nshort\n", "x".repeat(1 << 20));
    assert_eq!(sandbox.pipe(input, "each -j1 -- echo").exits(1).says("too long").text(), "short\n");
}
