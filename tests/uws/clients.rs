//! The clients that astronomers use, unchanged.

use crate::rig::*;

const PYVO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/uws/pyvo_client.py");

fn start_pyvo(rig: &Rig, scene: &str) -> Process {
    let mut python = rig.sandbox.program("python3");
    python.args([PYVO, scene, &rig.server.url, &rig.token]).env("no_proxy", "*");
    Process::start(python)
}

#[test]
#[ignore = "needs STILTS; run scripts/test"]
fn taplint_finds_no_error_or_warning() {
    let rig = Rig::new();
    let lint = format!("stilts taplint tapurl={}/uws/tap interface=tap1.0 stages='CPV AVV UWS'", rig.server.url);
    let report = rig.sandbox.sh(&lint).ok();
    // It exits with 0 whatever it finds.
    let totals = report.lines().find(|line| line.starts_with("Totals:")).unwrap_or_default();
    assert!(["Errors: 0;", "Warnings: 0;", "Failures: 0"].iter().all(|count| totals.contains(count)), "{report}");
    assert_eq!(report.matches("I-UWS-CJOB").count(), 3, "{report}");
}

#[test]
#[ignore = "needs pyvo; run scripts/test"]
fn pyvo_creates_edits_runs_waits_fetches_lists_aborts_and_deletes() {
    let rig = Rig::new();
    start_pyvo(&rig, "whole_life").finish().ok();
}

#[test]
#[ignore = "needs pyvo; run scripts/test"]
fn pyvo_waits_through_a_retry_and_a_restart() {
    let rig = Rig::new();
    let mut client = start_pyvo(&rig, "long_wait");
    wait_until("the second attempt runs", || rig.sandbox.path("again").exists() || !client.is_running());
    let rig = rig.restart();
    rig.sandbox.write("go", "");
    assert_eq!(client.finish().ok(), "attempt 3\n");
}
