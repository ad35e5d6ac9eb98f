//! Tokens, the first admin token, and a proxy's word for who is calling.

use crate::service::{JOBS, Service, Wire, sandbox, say};
use crate::support::{Sandbox, Signal, wait_until};
use serde_json::json;
use std::{fs, os::unix::fs::PermissionsExt};

#[test]
fn a_token_is_needed_as_bearer_or_as_a_basic_password() {
    let service = Service::start();
    let server = &service.server;
    assert!(server.get(JOBS).send().is(401).header("www-authenticate").starts_with("Bearer"));
    server.get(JOBS).token(&service.alice).send().is(200);
    server.get(JOBS).password(&service.alice).send().is(200);
    server.get(JOBS).password("alice").send().is(401);
    // A wrong token is not taken for none.
    server.post(JOBS).token("wrong").json(&json!({"task": "open"})).send().is(401);
    server.get("/healthz").send().is(200);
}

#[test]
fn the_first_start_alone_makes_an_admin_token_in_a_private_file() {
    let sandbox = sandbox("");
    let mut process = sandbox.start("serve --listen 0");
    assert!(process.wait_until_listening().starts_with("http://127.0.0.1:"));
    let said = process.stderr();
    let path = said.split_once("admin token, which is in ").unwrap().1.lines().next().unwrap();
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    let token = fs::read_to_string(path).unwrap();
    assert!(!said.contains(token.trim()));

    let second = sandbox.serve("");
    second.get("/api/v1/nodes").token(token.trim()).send().is(200);
    sandbox.run("token revoke admin").ok();
    let _third = sandbox.serve_again(second);
    assert!(!sandbox.run("token list").ok().contains(" admin  admin"));
}

#[test]
fn the_store_holds_no_token() {
    let sandbox = Sandbox::on_sqlite();
    let token = sandbox.token("alice-the-owner");
    let secret = token.strip_prefix("towpath_").unwrap();
    assert_eq!(secret.len(), 64);
    let files =
        fs::read_dir(sandbox.home().join("store")).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    let stored = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored.contains("alice-the-owner") && !stored.contains(secret));
    assert!(!sandbox.run("token list").ok().contains(&secret[..12]));
}

#[test]
fn a_revoked_token_stops_working_on_every_server_and_in_open_streams() {
    let service = Service::start();
    let (other, spare) = (service.sandbox.serve(""), service.sandbox.token("alice"));
    let mut events = Wire::get(&other, "/api/v1/events", &service.alice);
    assert_eq!(events.status(), 200);
    service.get(JOBS).is(200);
    let id = service.sandbox.json("token list")[0]["id"].as_str().unwrap().to_owned();
    service.sandbox.run(&format!("token revoke {id}")).exits(0).says("of alice");
    for server in [&service.server, &other] {
        wait_until("the token is refused", || server.get(JOBS).token(&service.alice).send().status == 401);
    }
    other.post(JOBS).token(&spare).json(&say("a")).send().is(201);
    assert_eq!(events.event(), None);
    service.sandbox.run("token revoke alcie").exits(2).says("did you mean");
}

#[test]
fn only_an_admin_manages_tokens() {
    let service = Service::start();
    service.post("/api/v1/tokens", json!({"name": "alice", "admin": true})).is(403);
    service.get("/api/v1/tokens").is(403);
    service.server.request("DELETE", "/api/v1/tokens/root").token(&service.alice).send().is(403);
    let made = service.server.post("/api/v1/tokens").token(&service.server.admin).json(&json!({"name": "bob"})).send();
    let job = service.server.post(JOBS).token(made.is(201).json()["token"].as_str().unwrap()).json(&say("a")).send();
    assert_eq!(job.json()["owner"], "bob");
}

#[test]
fn the_owner_header_counts_only_from_the_trusted_proxy() {
    let settings = |proxy| format!("trusted_proxy = \"{proxy}\"\nowner_header = \"X-User\"");
    let behind = Service::with_settings(&settings("127.0.0.1"));
    let submit = |service: &Service| service.server.post(JOBS).header("X-User", "carol").json(&say("a"));
    assert_eq!(submit(&behind).send().is(201).json()["owner"], "carol");
    assert_eq!(submit(&behind).password("her-own").send().is(201).json()["owner"], "carol");
    assert_eq!(submit(&behind).token(&behind.alice).send().is(201).json()["owner"], "alice");
    submit(&behind).header("X-User", "dave").send().is(400).says("once");
    behind.server.get("/api/v1/nodes").header("X-User", "root").send().is(403);
    submit(&Service::with_settings(&settings("127.0.0.2"))).send().is(401);
}

#[test]
fn children_inherit_no_token_no_store_and_no_raised_limit() {
    let sandbox = sandbox("");
    let token = sandbox.token("alice");
    let mut server = sandbox.start_sh(&format!("ulimit -Sn 600; TOWPATH_TOKEN={token} exec towpath serve --listen 0"));
    server.wait_until_listening();
    let seen = sandbox.run("submit surroundings --wait").ok();
    assert!(seen.contains("TOWPATH_JOB=1") && seen.ends_with("files=600\n"), "{seen}");
    assert!(!seen.contains(&token) && !seen.contains("TOWPATH_STORE"), "{seen}");
    server.signal(Signal::TERM);
    server.wait().exits(143);
}
