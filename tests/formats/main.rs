//! Stores that were written in each format open whole, and their unfinished work goes on.
//!
//! A numbered folder holds one format's samples, which `make` wrote. They are never written again.
#![cfg(all(feature = "cli", feature = "http", feature = "postgres"))]

#[path = "../support/mod.rs"]
pub mod support;

use serde_json::Value;
use std::{fs, path::PathBuf};
use support::{Sandbox, postgres::service, wait_until};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

fn samples() -> Vec<PathBuf> {
    (1..).map(|format| PathBuf::from(format!("{HERE}/{format}"))).take_while(|folder| folder.is_dir()).collect()
}

#[test]
fn current_format_has_its_samples() {
    let sandbox = Sandbox::on_sqlite();
    sandbox.run("run -- true").ok();
    let store = rusqlite::Connection::open(sandbox.store()).unwrap();
    let format: u32 = store.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap();
    assert_eq!(samples().len(), format as usize, "write them with tests/formats/make");
}

#[test]
fn sqlite_store_of_every_format_opens_whole_and_carries_on() {
    for sample in samples() {
        let sandbox = Sandbox::on_sqlite();
        let mut copy = sandbox.program("cp");
        assert!(
            copy.arg("-R").arg(sample.join("sqlite")).arg(sandbox.home().join("store")).status().unwrap().success()
        );
        check(&sandbox, sample.join("sqlite"));
    }
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test"]
fn postgres_store_of_every_format_opens_whole_and_carries_on() {
    for sample in samples() {
        let sandbox = Sandbox::on_postgres(&service("POSTGRES_URL"));
        fs::copy(sample.join("postgres.sql"), sandbox.path("dump.sql")).unwrap();
        sandbox.sh(r#"psql -Xq -v ON_ERROR_STOP=1 --file dump.sql "$TOWPATH_STORE""#).ok();
        check(&sandbox, sample.join("postgres"));
    }
}

fn check(sandbox: &Sandbox, sample: PathBuf) {
    let beside = |extension| fs::read_to_string(sample.with_extension(extension)).unwrap();
    for file in ["towpath.toml", "look"] {
        fs::copy(format!("{HERE}/{file}"), sandbox.path(file)).unwrap();
    }
    let values =
        |text: String| serde_json::Deserializer::from_str(&text).into_iter::<Value>().map(Result::unwrap).collect();
    assert_still_shown(&values(beside("shown")), &values(sandbox.sh("./look").ok()), "");
    stored_things_are_still_in_force(sandbox, beside("token").trim());
}

/// Later versions may add fields, and word their explanations anew.
fn assert_still_shown(then: &Value, now: &Value, place: &str) {
    match (then, now) {
        (Value::Object(then), Value::Object(_)) => {
            // The node that was killed may have been noticed by now.
            let lasting = then.iter().filter(|(key, value)| match key.as_str() {
                "reason" | "waiting" => !value.is_string(),
                key => !["takeovers", "jobs_started", "waiting_millis"].contains(&key),
            });
            lasting.for_each(|(key, value)| assert_still_shown(value, &now[key], &format!("{place}/{key}")));
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            (0..then.len()).for_each(|at| assert_still_shown(&then[at], &now[at], &format!("{place}/{at}")));
        }
        _ => assert_eq!(now, then, "at {place}"),
    }
}

fn stored_things_are_still_in_force(sandbox: &Sandbox, token: &str) {
    let server = sandbox.serve("");
    assert_eq!(sandbox.json("submit echo --key warm")["duplicate"], true, "a cooldown holds");
    assert_eq!(sandbox.run("results 3 note.txt").ok(), "kept\n");
    sandbox.run("retry flaky").ok();
    sandbox.run("resume paused").ok();
    wait_until("only the delayed job is left", || {
        let load = sandbox.json("load");
        load["active"] == 0 && load["latent"] == 1
    });
    let outputs = [
        ("interrupted", "first\nsecond\n"),
        ("blocked", "blocked\n"),
        ("paused", "paused\n"),
        ("detached", "1\n2\n3\n"),
    ];
    for (job, output) in outputs {
        assert_eq!(sandbox.run(&format!("output {job}")).ok(), output);
    }
    let jobs = sandbox.json("load")["jobs"].take();
    assert_eq!([&jobs["ERROR"], &jobs["ABORTED"], &jobs["PENDING"]], [1, 1, 1], "all others completed: {jobs}");

    let mut listing = sandbox.command(&format!("--server {} jobs --all --json", server.url));
    listing.env("TOWPATH_TOKEN", token).env_remove("TOWPATH_STORE");
    let owned = support::Process::start(listing).finish().exits(0).json();
    assert_eq!(owned.as_array().unwrap().len(), 33, "the token still stands for its owner");
}
