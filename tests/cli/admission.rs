//! Keys, limits and sessions.

use crate::support::{Finished, Sandbox, wait_until};
use serde_json::json;

fn with_limits(limits: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let hold = r#"command = ["sh", "-c", "until [ -e go ]; do sleep 0.1; done"]"#;
    let note = "command = [\"echo\", \"{v}\"]\nparams.v = { type = \"string\" }";
    sandbox.write("towpath.toml", format!("[limits]\n{limits}\n[tasks.hold]\n{hold}\n[tasks.note]\n{note}\n"));
    sandbox
}

/// A thousand submissions, each a process, eight at a time.
fn race(sandbox: &Sandbox, arguments: &str) -> Vec<Finished> {
    let submit = || {
        let output = sandbox.command(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Finished { code: output.status.code().unwrap(), stdout: output.stdout, stderr }
    };
    std::thread::scope(|scope| {
        let racers = [(); 8].map(|()| scope.spawn(|| (0..125).map(|_| submit()).collect::<Vec<_>>()));
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    })
}

#[test]
fn thousand_racing_submissions_with_one_key_make_one_job() {
    let sandbox = with_limits("");
    let answers: Vec<_> = race(&sandbox, "submit hold --key k --json").iter().map(Finished::json).collect();
    assert!(answers.iter().all(|answer| answer["id"] == 1));
    assert_eq!(answers.iter().filter(|answer| answer["duplicate"] == false).count(), 1);
    assert_eq!(sandbox.json("jobs").as_array().unwrap().len(), 1);
}

#[test]
fn thousand_racing_submissions_fill_the_limits_exactly() {
    let sandbox = with_limits("max_active = 4\nmax_queued = 96");
    let _node = sandbox.start("work -j4");
    let answers = race(&sandbox, "submit hold");
    let count = |code| answers.iter().filter(|answer| answer.code == code).count();
    assert_eq!((count(0), count(75)), (100, 900));
    wait_until("four run", || sandbox.json("load")["active"] == 4);
    assert_eq!(sandbox.json("load")["latent"], 96);
}

#[test]
fn exclusive_use_refuses_a_second_job_unless_it_waits_for_room() {
    let sandbox = with_limits("max_active = 1\nmax_queued = 0");
    let _node = sandbox.start("work");
    sandbox.run("submit hold").ok();
    sandbox.run("submit note v=a").exits(75).says("full");
    let patient = sandbox.start("submit note v=b --wait-for-room --wait");
    sandbox.wait_for_phase("1", "EXECUTING");
    assert_eq!(
        sandbox.run("load").ok().lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>(),
        ["(all)", "1", "0", "1", "0", "no"]
    );
    sandbox.write("go", "");
    assert_eq!(patient.finish().ok(), "b\n");
}

#[test]
fn duplicate_is_ignored_or_replaces_the_parameters() {
    let sandbox = with_limits("");
    for mode in ["ignore", "replace"] {
        let first = sandbox.run(&format!("submit note v=first --key {mode}")).ok();
        let second = sandbox.run(&format!("submit note v=second --key {mode} --on-duplicate {mode}"));
        assert_eq!(second.says("duplicate").ok(), first);
    }
    sandbox.run("work --until-idle").ok();
    assert_eq!(sandbox.run("output 1").ok() + &sandbox.run("output 2").ok(), "first\nsecond\n");
}

#[test]
fn rerun_gives_one_follow_up_with_the_latest_parameters() {
    let sandbox = with_limits("");
    let _node = sandbox.start("work");
    sandbox.run("submit note v=a --key k --cooldown 3s --wait").ok();
    for value in ["b", "c"] {
        sandbox.run(&format!("submit note v={value} --key k --on-duplicate rerun")).ok();
    }
    sandbox.wait_for_phase("2", "COMPLETED");
    assert_eq!(sandbox.run("output 2").ok(), "c\n");
    assert_eq!(sandbox.json("jobs").as_array().unwrap().len(), 2);
}

#[test]
fn typed_in_command_is_not_run_again_within_its_cooldown() {
    let sandbox = Sandbox::new();
    let line = "each --range 1-1 --key k --cooldown 1h --shell -- 'echo {} >> ran'";
    sandbox.run(line).ok();
    sandbox.run("rm 1").ok();
    sandbox.run(line).says("job 1 stands for it").ok();
    assert_eq!(sandbox.read("ran"), "1\n");
}

#[test]
fn terminate_stops_one_session_or_all_that_run_and_says_which() {
    let sandbox = with_limits("");
    let _node = sandbox.start("work -j2");
    for session in ["a", "b", "a", "b"] {
        sandbox.run(&format!("submit hold --session {session}")).ok();
    }
    sandbox.run("submit hold --delay 1h").ok();
    sandbox.wait_for_phase("2", "EXECUTING");
    assert_eq!(sandbox.json("terminate --session a"), json!({"stopped": [1, 3]}));
    sandbox.run("terminate --session a").says("nothing to stop").ok();
    sandbox.wait_for_phase("4", "EXECUTING");
    assert_eq!(sandbox.json("terminate --all"), json!({"stopped": [2, 4]}));
    sandbox.run("terminate --all --waiting").says("job 5").ok();
    sandbox.run("terminate").exits(2);
}
