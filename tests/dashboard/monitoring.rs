//! Metrics and structured logs.

use crate::site::Site;
use crate::support::{Process, Sandbox, Signal, wait_for, wait_until};
use serde_json::Value;

/// The value of one series.
#[track_caller]
fn metric(site: &Site, series: &str) -> f64 {
    let text = site.server.get("/metrics").token(&site.server.admin).send().is(200).text();
    let value = text.lines().find_map(|line| line.strip_prefix(&format!("towpath_{series} ")));
    value.unwrap_or_else(|| panic!("{series} is not in:\n{text}")).parse().unwrap()
}

/// The whole lines of the log so far, each of which must be JSON.
fn events(process: &Process) -> Vec<Value> {
    let log = process.stderr();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[track_caller]
fn event(process: &Process, field: &str, value: &str) -> Value {
    wait_for("the event is logged", || events(process).into_iter().find(|event| event[field] == value))
}

#[test]
fn any_token_may_read_the_metrics_and_no_stranger() {
    let site = Site::start("");
    site.server.get("/metrics").send().is(401);
    site.server.get("/metrics").token(&site.sandbox.token("prometheus")).send().is(200).says("# EOF\n");
}

#[test]
fn metrics_count_load_outcomes_and_time_by_task() {
    let site = Site::start("");
    site.sandbox.run("each --range 1-5 -- test {} -le 3").exits(1);
    site.sandbox.run("submit greet name=A --wait").ok();
    site.sandbox.run("submit hold").ok();
    site.sandbox.run("submit hold --delay 1h").ok();
    site.sandbox.wait_for_phase("3", "EXECUTING");
    for (series, value) in [
        (r#"active_jobs{task="hold"}"#, 1.0),
        (r#"latent_jobs{task="hold"}"#, 1.0),
        (r#"jobs{task="greet",phase="COMPLETED"}"#, 1.0),
        (r#"items_total{task="greet",outcome="done"}"#, 1.0),
        (r#"items_total{task="",outcome="done"}"#, 3.0),
        (r#"items_total{task="",outcome="failed"}"#, 2.0),
        (r#"store_limit{limit="max_queued"}"#, 500.0),
        ("slots", 2.0),
    ] {
        assert_eq!(metric(&site, series), value, "{series}");
    }
    assert!(metric(&site, r#"running_seconds_total{task="greet"}"#) > 0.0);
    assert!(metric(&site, r#"commit_seconds_bucket{le="+Inf"}"#) > 0.0);
}

#[test]
fn a_takeover_is_counted() {
    let mut site = Site::start("");
    site.admin().submit("hold", &[]);
    site.sandbox.wait_for_phase("1", "EXECUTING");
    site.server = site.sandbox.serve_again(site.server);
    wait_until("the takeover shows", || metric(&site, r#"takeovers_total{task="hold"}"#) == 1.0);
}

#[test]
fn the_json_log_has_requests_and_jobs_and_no_secret() {
    let site = Site::start("--log-format json");
    let (admin, process) = (site.admin(), &site.server.process);
    admin.submit("greet", &[("name", "a-private-value")]);
    assert_eq!(event(process, "phase", "COMPLETED")["job"], 1);
    let request = event(process, "path", "/submit");
    assert_eq!((&request["method"], &request["status"]), (&"POST".into(), &303.into()));

    let handle = "0123456789abcdef0123456789abcdef";
    site.server.get(&format!("/uws/open/async/{handle}/phase?code=a-private-value")).send();
    event(process, "path", "/uws/open/async/*/phase");
    let log = process.stderr();
    for secret in [&site.server.admin, admin.cookie.split_once('.').unwrap().1, handle, "a-private-value", "code="] {
        assert!(!log.contains(secret), "{secret} is in:\n{log}");
    }
}

#[test]
fn a_node_logs_why_a_job_failed() {
    let sandbox = Sandbox::new();
    let node = sandbox.start("work --log-format json");
    wait_until("the node is up", || !events(&node).is_empty());
    sandbox.run("run --detach -- false").ok();
    let failure = event(&node, "phase", "ERROR");
    assert_eq!((&failure["level"], &failure["reason"]), (&"WARN".into(), &"items_failed".into()));
    node.signal(Signal::TERM);
    // The example unit counts this status as a clean stop.
    node.wait().exits(143);
}
