//! What another site's page can make a browser send, and the links that the server gives out.

use crate::service::{JOBS, Service, say};

#[test]
fn a_cross_site_request_cannot_ride_on_a_cached_password_or_a_proxys_login() {
    let service = Service::with_settings("trusted_proxy = \"127.0.0.1\"\nowner_header = \"X-User\"");
    let post = |(name, value)| service.server.post(JOBS).header(name, value).json(&say("a"));
    for foreign in [
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Origin", "https://elsewhere.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Referer", "https://elsewhere.example/page"),
    ] {
        post(foreign).password(&service.alice).send().is(403).says("another site");
        post(foreign).header("X-User", "carol").send().is(403);
        let get = |path| service.server.get(path).header(foreign.0, foreign.1).password(&service.alice).send();
        get("/uws/say/sync?text=a").is(403);
        get(JOBS).is(200);
    }
    assert!(service.all_ids().is_empty());
    post(("Sec-Fetch-Site", "same-origin")).password(&service.alice).send().is(201);
    post(("Origin", &service.server.url)).password(&service.alice).send().is(201);
    post(("Sec-Fetch-Site", "cross-site")).token(&service.alice).send().is(201);
}

#[test]
fn a_name_that_was_rebound_to_the_server_is_refused() {
    let service = Service::with_settings("allowed_hosts = [\"jobs.example\"]");
    let tasks = |host| service.server.get("/api/v1/tasks").header("Host", host);
    for host in ["rebound.example:8080", "localhost.rebound.example", "127.0.0.1.rebound.example"] {
        tasks(host).send().is(403).says("allowed_hosts");
        tasks(host).token(&service.alice).send().is(200);
    }
    for host in ["localhost:8080", "[::1]:8080", "JOBS.example"] {
        tasks(host).send().is(200);
    }
}

#[test]
fn links_follow_the_public_url_or_else_a_well_formed_host() {
    let submit = |service: &Service, host| {
        let call = service.server.post(JOBS).header("Host", host).header("X-Forwarded-Host", "elsewhere.example");
        call.token(&service.alice).json(&say("a")).send()
    };
    let direct = Service::start();
    assert_eq!(submit(&direct, "jobs.example:81").header("location"), "http://jobs.example:81/api/v1/jobs/1");
    submit(&direct, "a\"><b/").is(400).says("Host");
    let proxied = Service::with_settings("public_url = \"https://example.org/batch/\"");
    assert_eq!(submit(&proxied, "inner").header("location"), "https://example.org/batch/api/v1/jobs/1");
    assert_eq!(proxied.get(JOBS).json()["next"], "https://example.org/batch/api/v1/jobs?before=1");
}
