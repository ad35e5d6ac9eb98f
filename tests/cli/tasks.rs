//! Declared tasks, detached commands, and the nodes that run them.

use crate::support::{Sandbox, Signal, wait_until};
use crate::{GATED, lines};
use serde_json::json;

const TASKS: &str = r#"
[tasks.greet]
command = ["echo", "{name}", "{times}"]
params.name = { type = "string" }
params.times = { type = "integer", default = 1, max = 9 }

[tasks.count]
command = ["cat", "{text}"]
params.text = { type = "file" }

[tasks.echo]
command = ["echo", "{}"]

[tasks.fail]
command = ["false"]
"#;

fn declared() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", TASKS);
    sandbox
}

#[test]
fn submit_prints_the_id_and_a_node_runs_the_job() {
    let sandbox = declared();
    assert_eq!(sandbox.run("submit greet name=a=b times=2").ok(), "1\n");
    assert!(sandbox.json("show 1")["waiting"].as_str().unwrap().contains("node"));
    let _node = sandbox.start("work");
    sandbox.run("wait 1").ok();
    assert_eq!(sandbox.run("output last").ok(), "a=b 2\n");
}

#[test]
fn submit_wait_prints_the_output_and_exits_as_the_job_ended() {
    let sandbox = declared();
    let _node = sandbox.start("work");
    assert_eq!(sandbox.run("submit echo --range 1-50 --wait").ok(), lines(1..=50));
    sandbox.run("submit fail --wait").exits(1).says("exit 1");
    sandbox.run("retry last").exits(1);
    assert_eq!(sandbox.json("show last")["attempts"], 2);
}

#[test]
fn file_parameter_is_copied_at_submission() {
    let sandbox = declared();
    sandbox.write("dir/in.txt", "as it was");
    sandbox.run("submit count text=dir/in.txt").ok();
    sandbox.write("dir/in.txt", "changed");
    sandbox.run("submit count text=dir/im.txt").exits(2).says("did you mean \"in.txt\"");
    sandbox.run("work --until-idle").ok();
    assert_eq!(sandbox.run("output 1").ok(), "as it was");
}

#[test]
fn wrong_submissions_are_refused_and_leave_nothing() {
    let sandbox = declared();
    sandbox.run("submit gret name=a").exits(2).says("did you mean \"greet\"");
    sandbox.run("submit greet nmae=a").exits(2).says("did you mean \"name\"");
    sandbox.run("submit greet name=a times=10").exits(2).says("9");
    sandbox.run("submit greet").exits(2).says("name");
    sandbox.run("submit greet Ada").exits(2).says("NAME=VALUE");
    sandbox.run("submit echo").exits(2);
    assert_eq!(sandbox.json("jobs"), json!([]));
}

#[test]
fn mistake_in_the_file_gets_its_line_and_stops_only_what_needs_the_file() {
    let sandbox = Sandbox::new();
    sandbox.run("submit a").exits(2).says("towpath.toml");
    sandbox.run("--config other.toml work").exits(2).says("other.toml");
    sandbox.write("towpath.toml", "[tasks.a]\ncommand = [\"true\"]\nretrys = 2\n");
    sandbox.run("work").exits(2).says("3").says("did you mean \"retries\"");
    sandbox.run("jobs").ok();
}

#[test]
fn node_takes_only_the_tasks_that_it_knows_and_no_foreground_job() {
    let sandbox = declared();
    sandbox.write("other.toml", "[tasks.echo]\ncommand = [\"echo\", \"{}\"]\n");
    sandbox.run("submit greet name=a").ok();
    let run = sandbox.start(&format!("each -j1 --range 3-5 --shell -- {GATED}"));
    sandbox.wait_for_file("ran");
    let _node = sandbox.start("work --config other.toml");
    assert_eq!(sandbox.pipe("x\n", "submit echo --items - --wait").ok(), "x\n");
    assert_eq!(sandbox.json("show 1")["phase"], "QUEUED");
    assert_eq!(sandbox.read("ran"), "3\n");
    drop(run);
}

#[test]
fn detached_command_is_run_by_a_node_in_its_own_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("f1", "one\n");
    assert_eq!(sandbox.run("each --detach --range 1-1 -- cat f{}").ok(), "1\n");
    assert_eq!(sandbox.json("run --detach -- cat f1"), json!({"id": 2, "duplicate": false}));
    sandbox.sh("cd / && towpath work --until-idle").ok();
    assert_eq!(sandbox.run("output 1").ok() + &sandbox.run("output 2").ok(), "one\none\n");
}

#[test]
fn sigterm_drains_a_node_and_takes_nothing_new() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("each --detach --range 3-4 --shell -- {GATED}")).ok();
    let node = sandbox.start("work -j1");
    sandbox.wait_for_file("ran");
    node.signal(Signal::TERM);
    wait_until("it is draining", || node.stderr().contains("stopping"));
    sandbox.write("go", "");
    node.finish().exits(143);
    assert_eq!(sandbox.json("show 1")["items"], json!({"total":2,"done":1,"failed":0,"running":0,"waiting":1}));
}

#[test]
fn leases_are_handed_back_free_of_charge_when_the_drain_is_over() {
    for (options, signals) in [("--drain 50ms", 1), ("--drain 1h", 2)] {
        let sandbox = Sandbox::new();
        sandbox.run("run --detach --shell -- 'touch ran; sleep 100'").ok();
        let node = sandbox.start(&format!("work --lease 10m {options}"));
        sandbox.wait_for_file("ran");
        for _ in 0..signals {
            node.signal(Signal::TERM);
            wait_until("it is draining", || node.stderr().contains("stopping"));
        }
        node.finish().exits(143);
        assert_eq!(sandbox.json("show 1")["items"], json!({"total":1,"done":0,"failed":0,"running":0,"waiting":1}));
        assert_eq!(sandbox.json("nodes"), json!([]));
    }
}

#[test]
fn nodes_are_listed_with_their_slots_and_tasks() {
    let sandbox = declared();
    let node = sandbox.start("work -j3 --resource gpu=0,1");
    wait_until("it has joined", || sandbox.json("nodes") != json!([]));
    let listed = &sandbox.json("nodes")[0];
    assert_eq!(
        (&listed["pid"], &listed["slots"], &listed["resources"]),
        (&node.id().into(), &json!(3), &json!({"gpu": 2}))
    );
    assert!(sandbox.run("nodes").ok().contains("greet"));
}

#[test]
fn job_for_other_nodes_is_accepted_with_all_of_its_input_or_not_at_all() {
    let sandbox = declared();
    let mut submit = sandbox.start("submit echo --items -");
    submit.send("a\n");
    sandbox.wait_for_phase("1", "PENDING");
    submit.send("b\n");
    sandbox.wait_for_job("1", |job| job["items"]["total"] == 2);
    submit.signal(Signal::INT);
    submit.finish().exits(130).says("nothing was submitted");
    sandbox.pipe("1\nx\n", "submit echo --jsonl -").exits(2).says("line 2");
    assert_eq!(sandbox.json("jobs"), json!([]));
    sandbox.pipe(lines(1..=100_000), "submit echo --items -").ok();
    let job = sandbox.json("show last");
    assert_eq!((&job["phase"], &job["items"]["total"]), (&json!("QUEUED"), &json!(100_000)));
}

#[test]
fn draft_of_a_killed_submitter_says_that_it_will_not_run() {
    let sandbox = declared();
    let mut submit = sandbox.start("submit echo --items -");
    submit.send("a\n");
    sandbox.wait_for_phase("1", "PENDING");
    submit.signal(Signal::KILL);
    assert!(sandbox.run("show 1").ok().contains("it will never run: towpath rm --force 1"));
    sandbox.run("output 1").exits(1).says("it will never run");
}

#[test]
fn node_warns_at_its_start_of_a_task_that_it_could_not_run() {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", "tasks.a.command = ['job.sh', '{}']\ntasks.b.command = ['echo']");
    sandbox.write("job.sh", "");
    let run = sandbox.run("work --until-idle -q").exits(0).says("task a cannot run here").says("./job.sh");
    assert_eq!(run.stderr.lines().count(), 1);
}

#[test]
fn named_submission_is_the_same_job_unless_its_parameters_differ() {
    let sandbox = declared();
    assert_eq!(sandbox.run("submit greet name=a --name n").ok(), "1\n");
    assert_eq!(sandbox.json("submit greet times=1 name=a --name n"), json!({"id": 1, "duplicate": true}));
    sandbox.run("submit greet name=b --name n").exits(2).says("other parameters");
}

#[test]
fn job_that_is_deleted_under_its_submitter_is_said_to_have_been() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "towpath.toml",
        "tasks.hold.command = 'echo {}; until [ {} = 1 ]; do sleep 1; done'\ntasks.hold.shell = true",
    );
    let _node = sandbox.start("work");
    let submit = sandbox.start("submit hold --range 1-2 --wait");
    wait_until("the first item is printed", || submit.stdout() == "1\n");
    sandbox.run("rm --force 1").ok();
    submit.finish().exits(1).says("job 1 was deleted");
}
