//! The same features through the JSON API, and through `--server`.

use crate::command_line::{TASKS, with_pipeline};
use crate::support::Sandbox;
use serde_json::json;

#[test]
fn pipeline_with_local_files_runs_through_a_server_as_it_does_here() {
    let sandbox = with_pipeline();
    sandbox.write("mended", "");
    let (server, token) = (sandbox.serve("-j 2"), sandbox.token("search"));
    let remotely =
        |command: &str| sandbox.sh(&format!("TOWPATH_TOKEN={token} towpath --server {} {command}", server.url));
    assert_eq!(remotely("submit --file flow/pipeline.toml --wait").ok(), "checked one\nchecked two\n");
    let last = remotely("show --json last").json();
    assert_eq!((&last["label"], &last["owner"]), (&json!("join"), &json!("search")));
    for (option, first) in [("--delay 1h", 4), ("--at 2099-03-01", 7)] {
        remotely(&format!("submit --file flow/pipeline.toml --after 3 {option}")).ok();
        let job = sandbox.json(&format!("show {first}"));
        assert!(job["after"] == json!([3]) && job["waiting"].as_str().unwrap().contains("delayed"), "{job}");
    }
    sandbox.write("flow/a/names.txt", "x".repeat(2_000));
    remotely("submit --file flow/pipeline.toml").exits(2).says("1kB");
}

#[test]
fn pipeline_in_json_is_accepted_whole_or_refused_and_never_reads_a_path() {
    let sandbox = with_pipeline();
    let server = sandbox.serve("-j 2");
    let post = |second| {
        let steps = json!({"a": {"task": "check", "items": ["x"], "retries": 1}, "b": second});
        server.post("/api/v1/pipelines").json(&json!({"steps": steps}))
    };
    let sound = json!({"task": "cat", "files": {"files": {"from": "a"}}});
    post(sound.clone()).send().is(401);
    for (second, status, words) in [
        (json!({"task": "cat", "files": {"files": sandbox.path("towpath.toml")}}), 400, "a part named b/files"),
        (json!({"task": "check", "items": {"from": "b"}}), 400, "b needs b"),
        (json!({"task": "check", "items": ["-x"]}), 400, "leading dash"),
        (json!({"task": "check", "items": ["x"], "on_error": "true"}), 403, "never a command line"),
    ] {
        post(second).token(&server.admin).send().is(status).says(words);
    }
    let steps = json!([{"name": "a", "id": 1, "after": []}, {"name": "b", "id": 2, "after": [1]}]);
    assert_eq!(
        post(sound).token(&server.admin).send().is(201).json(),
        json!({"session": "pipeline-1", "steps": steps})
    );
}

#[test]
fn job_may_carry_a_dependency_a_time_a_rate_devices_and_retention() {
    let sandbox = with_pipeline();
    let server = sandbox.serve("-j 2");
    let waiting = |mut job: serde_json::Value| {
        (job["task"], job["items"]) = ("check".into(), json!(["x", "y"]));
        let id = server.post("/api/v1/jobs").token(&server.admin).json(&job).send().is(201).json()["id"].clone();
        server.get(&format!("/api/v1/jobs/{id}")).token(&server.admin).send().json()
    };
    assert_eq!(waiting(json!({"at": "2099-03-01 09:00"}))["waiting"], "it is delayed until 2099-03-01T09:00:00.000Z");
    assert_eq!(waiting(json!({"after": [1]}))["waiting"], "it depends on job 1");
    assert!(
        waiting(json!({"needs": {"gpu": 1}, "weight": 2}))["waiting"].as_str().unwrap().ends_with("slots=2, gpu=1")
    );
    let policy = &waiting(json!({"delay": "1h30m", "rate": "100/min", "keep": "2d"}))["policy"];
    assert_eq!((&policy["rate"], &policy["keep"]), (&json!("100/1m"), &json!("2d")));
}

#[test]
fn admin_sees_the_servers_schedules() {
    let sandbox = Sandbox::new();
    sandbox
        .write("towpath.toml", format!("{TASKS}[schedules.yearly]\ncron = '@yearly'\ntask = 'check'\nitems = ['x']"));
    let server = sandbox.serve("-j 1");
    let listed = server.get("/api/v1/schedules").token(&server.admin).send().is(200).json();
    assert!(listed[0]["next"][0].as_str().unwrap().ends_with("-01-01T00:00:00.000Z"));
    let remotely = format!("TOWPATH_TOKEN={} towpath --server {} schedules", server.admin, server.url);
    assert_eq!(sandbox.sh(&remotely).ok(), sandbox.run("schedules").ok());
    server.get("/api/v1/schedules").token(&sandbox.token("search")).send().is(403);
}
