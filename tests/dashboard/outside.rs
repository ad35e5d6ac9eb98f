//! Runs outside clients against the server: Chromium, and Prometheus's own parser.

use crate::site::Site;
use crate::support::Process;

fn run(script: &str) {
    let site = Site::start("");
    let mut python = site.sandbox.program("python3");
    python.arg(format!("{}/tests/dashboard/{script}", env!("CARGO_MANIFEST_DIR")));
    python.env("SERVER_URL", &site.server.url).env("SERVER_TOKEN", site.sandbox.token("alice"));
    Process::start(python).finish().exits(0);
}

#[test]
#[ignore = "needs Chromium and Playwright; run scripts/test"]
fn a_person_signs_in_submits_watches_retries_and_downloads() {
    run("journey.py");
}

#[test]
#[ignore = "needs prometheus-client; run scripts/test"]
fn the_metrics_pass_a_strict_openmetrics_parser() {
    run("scrape.py");
}
