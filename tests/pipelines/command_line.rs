//! The same features as they are typed.

use crate::support::{Sandbox, wait_until};
use std::collections::BTreeSet;

pub const TASKS: &str = r#"
[tasks.cat]
command = ["cat", "{files}"]
params.files = { type = "file", multiple = true }
max_upload = "1kB"

[tasks.check]
command = "test -e mended && echo checked {}"
shell = true
"#;

const PIPELINE: &str = r#"
[steps.list]
task = "cat"
files.files = ["a/names.txt", "b/names.txt"]

[steps.check]
task = "check"
items = { from = "list" }

[steps.join]
task = "cat"
files.files = { from = "check" }
"#;

/// A folder whose `flow/pipeline.toml` fails at its second step until the file `mended` exists.
pub fn with_pipeline() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", TASKS);
    sandbox.write("flow/pipeline.toml", PIPELINE);
    sandbox.write("flow/a/names.txt", "one\n");
    sandbox.write("flow/b/names.txt", "two\n");
    sandbox
}

#[test]
fn failed_step_is_named_and_its_retry_finishes_the_pipeline() {
    let sandbox = with_pipeline();
    let _node = sandbox.start("work");
    let failed = sandbox.run("submit --file flow/pipeline.toml --wait").exits(1);
    failed.says("step check did not complete").says("towpath retry 2").says("--session pipeline-1");
    sandbox.write("mended", "");
    sandbox.run("retry 2").ok();
    assert_eq!(sandbox.run("output --follow last").ok(), "checked one\nchecked two\n");
}

#[test]
fn pipeline_takes_the_typed_session_and_policy_and_is_terminated_as_one() {
    let sandbox = with_pipeline();
    assert_eq!(sandbox.run("submit --file flow/pipeline.toml --session nightly --retries 3").ok(), "1\n2\n3\n");
    assert_eq!(sandbox.json("show 2")["policy"]["retries"], 3);
    sandbox.run("terminate --session nightly").ok();
    assert!((1..=3).all(|job| sandbox.json(&format!("show {job}"))["phase"] == "ABORTED"));
    sandbox.run("submit --file flow/pipeline.toml --key k").exits(2).says("cannot be used with");
}

#[test]
fn pipeline_waits_for_an_earlier_job_and_fails_and_revives_with_it() {
    let sandbox = with_pipeline();
    let _node = sandbox.start("work");
    sandbox.run("submit --file flow/pipeline.toml --after 1").exits(2).says("no job 1");
    sandbox.run("run --detach --name first -- test -e mended").ok();
    sandbox.run("submit --file flow/pipeline.toml --after first --wait").exits(1).says("job 1, which it depends on");
    sandbox.write("mended", "");
    sandbox.run("retry first").ok();
    assert_eq!(sandbox.run("output --follow last").ok(), "checked one\nchecked two\n");
}

#[test]
fn pipeline_file_may_be_json() {
    let sandbox = with_pipeline();
    sandbox.write("it.json", "\u{feff}{\"steps\": {\r\n\"only\": {\"task\": \"check\", \"items\": [\"a\"]}}}");
    assert_eq!(sandbox.json("submit --file it.json")["steps"][0]["name"], "only");
    sandbox.write("it.json", "{\"steps\": {\n\"a\": {\"task\": \"check\"},\n\"b\": {\"tsak\": 1}}}");
    sandbox.run("submit --file it.json").exits(2).says("it.json:3: step \"b\"").says("did you mean \"task\"?");
    sandbox.write("it.json", "{\"steps\": {\"a\": {\"task\": \"chek\"}}}");
    sandbox.run("submit --file it.json").exits(2).says("it.json: step \"a\"");
    sandbox.write("it.json", "{\"steps\": {},\n}");
    sandbox.run("submit --file it.json").exits(2).says("it.json:2: this is not valid JSON: trailing comma\n");
}

#[test]
fn command_runs_after_another_and_is_revived_by_its_retry() {
    let sandbox = Sandbox::new();
    let _node = sandbox.start("work");
    sandbox.run("run --detach --name first -- test -e mended").ok();
    sandbox.run("run --detach --after first -- echo second").ok();
    sandbox.run("wait 2").exits(1).says("job 1, which it depends on");
    sandbox.write("mended", "");
    sandbox.run("retry first").ok();
    assert_eq!(sandbox.run("output --follow 2").ok(), "second\n");
    assert_eq!(sandbox.run("run --after 2 --delay 200ms -- echo third").ok(), "third\n");
}

#[test]
fn typed_time_is_local_and_an_ambiguous_one_is_refused_with_the_accepted_forms() {
    let sandbox = Sandbox::new();
    let at = |time: &str| sandbox.sh(&format!("TZ=Europe/Paris towpath run --detach --at '{time}' -- true"));
    at("2099-03-01 09:00").ok();
    assert_eq!(sandbox.json("show 1")["waiting"], "it is delayed until 2099-03-01T08:00:00.000Z");
    at("01/03/2099").exits(2).says("2027-03-01 09:00");
    at("2099-10-25 02:30").exits(2).says("needs an offset");
    sandbox.run("run --delay 1:30 -- true").exits(2).says("1h30m");
    sandbox.run("run --rate 100 -- true").exits(2).says("100/min");
}

#[test]
fn node_runs_its_schedules_and_they_are_listed() {
    let sandbox = Sandbox::new();
    sandbox.run("schedules").exits(0).says("no schedules");
    sandbox.write(
        "towpath.toml",
        "tasks.hi.command = ['echo', 'hi']\nschedules.often = { cron = '* * * * * *', task = 'hi' }",
    );
    assert!(sandbox.run("schedules").ok().lines().nth(1).unwrap().starts_with("often     hi    * * * * * *  UTC"));
    let _node = sandbox.start("work");
    wait_until("it has run", || sandbox.json("schedules")[0]["last_job"].is_u64());
    assert_eq!(sandbox.run("output --follow 1").ok(), "hi\n");
}

#[test]
fn each_attempt_is_told_its_own_devices() {
    let sandbox = Sandbox::new();
    let script = r#"mkdir "held$CUDA_VISIBLE_DEVICES" && sleep 0.05 && rmdir "held$CUDA_VISIBLE_DEVICES" &&
        echo "$CUDA_VISIBLE_DEVICES $TOWPATH_RESOURCE_GPU $TOWPATH_RESOURCE_SEAT" && : {}"#;
    let options = "-j 4 --resource gpu=3,5 --resource seat=a,b,c --needs gpu=1 --needs seat --range 1-12";
    let output = sandbox.run(&format!("each {options} --shell -- '{script}'")).ok();
    assert_eq!(output.lines().map(|line| &line[..3]).collect::<BTreeSet<_>>(), ["3 3", "5 5"].into());
    assert!(output.lines().all(|line| line.ends_with(['a', 'b', 'c'])));
}

#[test]
fn warm_process_holds_its_device_for_life_and_ends_when_another_needs_it() {
    let sandbox = Sandbox::new();
    let model = r#"echo $$ > pid; echo '{"ready":true}'; while read -r _; do echo "{\"ok\":\"$$ $CUDA_VISIBLE_DEVICES\"}"; done"#;
    sandbox.write("model.sh", model);
    sandbox.write("towpath.toml", "tasks.infer = { command = ['sh', 'model.sh'], warm = true, needs.gpu = 1 }");
    let _node = sandbox.start("work -j 3 --resource gpu=7");
    let answers = [(); 2].map(|()| sandbox.run("submit infer --range 1-5 --wait").ok()).concat();
    assert_eq!(answers, format!("{} 7\n", sandbox.read("pid").trim()).repeat(10));

    sandbox.write("after.sh", "! kill -0 $(cat pid) && echo $CUDA_VISIBLE_DEVICES");
    let job = sandbox.run("run --detach --needs gpu=1 -- sh after.sh").ok();
    assert_eq!(sandbox.run(&format!("output --follow {job}")).ok(), "7\n");
}
