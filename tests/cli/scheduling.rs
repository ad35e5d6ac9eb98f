//! The options that decide when and where an item may start.

use crate::support::{Sandbox, wait_until};
use crate::{GATED, sorted};
use serde_json::json;

fn note(sandbox: &Sandbox, word: &str, options: &str) {
    sandbox.run(&format!("run --detach {options} --shell -- 'echo {word} >> order'")).ok();
}

fn millis_between(job: &serde_json::Value, earlier: &str, later: &str) -> u128 {
    let at = |field: &str| job[field].as_str().unwrap().parse::<towpath::Timestamp>().unwrap();
    at(later).since(at(earlier)).as_millis()
}

#[test]
fn higher_priority_runs_first_and_a_dependent_after_what_it_needs() {
    let sandbox = Sandbox::new();
    note(&sandbox, "low", "--priority -1 --name low");
    note(&sandbox, "after", "--priority 9 --after low");
    note(&sandbox, "plain", "");
    note(&sandbox, "high", "--priority 5");
    assert!(sandbox.run("show 2").ok().contains("job 1"));
    sandbox.run("work -j1 --until-idle").ok();
    assert_eq!(sandbox.read("order"), "high\nplain\nlow\nafter\n");
}

#[test]
fn dependent_of_a_failed_job_ends_with_a_reason_that_names_it() {
    let sandbox = Sandbox::new();
    sandbox.run("run -- false");
    sandbox.run("run --after last -- touch ran").exits(1).says("job 1");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn delay_and_rate_hold_items_back() {
    let sandbox = Sandbox::new();
    sandbox.run("each --delay 300ms --rate 10/s --range 1-5 -- true").ok();
    let job = sandbox.json("show 1");
    assert!(millis_between(&job, "created", "started") >= 290, "{job}");
    assert!(millis_between(&job, "started", "ended") >= 300, "{job}");
}

#[test]
fn at_is_read_on_the_users_clock() {
    let sandbox = Sandbox::new();
    sandbox.sh("TZ=EST5 towpath run --detach --at '2099-03-01 09:00' -- true").ok();
    assert!(sandbox.json("show 1")["waiting"].as_str().unwrap().contains("2099-03-01T14:00"));
    sandbox.run("run --at 01/03/2099 -- true").exits(2).says("2027-03-01 09:00");
}

#[test]
fn each_attempt_is_told_its_own_device() {
    let sandbox = Sandbox::new();
    let script = "': {}; echo $CUDA_VISIBLE_DEVICES >> ran; until [ -e go ]; do sleep 0.02; done'";
    let run = sandbox.start(&format!("each -j4 --range 1-4 --resource gpu=5,7 --needs gpu=1 --shell -- {script}"));
    wait_until("both devices are in use", || sorted(&sandbox.read("ran")) == "5\n7\n");
    assert_eq!(sandbox.json("show 1")["items"]["running"], 2);
    sandbox.write("go", "");
    run.finish().ok();
}

#[test]
fn foreground_run_that_could_never_start_an_item_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("run --needs gpu=1 -- true").exits(2).says("--resource gpu=");
    sandbox.run("each -j2 --weight 3 --range 1-2 -- true").exits(2).says("--weight");
}

#[test]
fn heavy_item_takes_several_slots() {
    let sandbox = Sandbox::new();
    let _run = sandbox.start(&format!("each -j5 --weight 2 --range 3-9 --shell -- {GATED}"));
    wait_until("two run", || sandbox.read("ran").lines().count() == 2);
    assert_eq!(sandbox.json("show 1")["items"]["running"], 2);
}

#[test]
fn job_goes_when_its_keep_is_over() {
    let sandbox = Sandbox::new();
    sandbox.run("run --detach --keep 100ms -- true").ok();
    let _node = sandbox.start("work");
    wait_until("it is gone", || sandbox.json("jobs") == json!([]));
}
