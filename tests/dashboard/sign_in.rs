//! Signing in and out, and what a cookie is good for.

use crate::site::{Site, Visitor};
use crate::support::{Sandbox, server::Server, wait_for};

/// The link that `serve` prints.
pub fn printed_link(server: &Server) -> String {
    wait_for("the link is printed", || {
        let said = server.process.stderr();
        let mut lines = said.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.find_map(|line| line.split_whitespace().find(|word| word.contains("/sign-in?code=")).map(String::from))
    })
}

#[test]
fn a_stranger_is_sent_to_sign_in_and_then_to_the_page_that_was_asked_for() {
    let Site { server, sandbox: _sandbox } = &Site::start("");
    let asked = server.get("/jobs/1/items/1?from=2").send().is(303);
    assert_eq!(asked.header("location"), "./../../../sign-in?next=jobs%2F1%2Fitems%2F1%3Ffrom%3D2");
    let enter = |next: &str| server.post(&format!("/sign-in?next={next}")).form(&[("token", &server.admin)]).send();
    assert_eq!(enter("jobs%2F1").header("location"), "./jobs/1");
    assert_eq!(enter("https://elsewhere.invalid").header("location"), "./https://elsewhere.invalid");
    assert_eq!(enter("%0d%0aX:%20y").header("location"), "./");
    server.post("/submit?task=open").send().is(401);
}

#[test]
fn a_wrong_token_gets_no_cookie() {
    let site = Site::start("");
    let reply = site.server.post("/sign-in").form(&[("token", "towpath_0")]).send().is(403).says("unknown");
    assert_eq!(reply.header("set-cookie"), "");
}

#[test]
fn the_cookie_is_hidden_from_scripts_and_is_no_token() {
    let site = Site::start("");
    let token = &site.server.admin;
    let reply = site.server.post("/sign-in").form(&[("token", &format!(" {token}\n"))]).send().is(303);
    let header = reply.header("set-cookie").to_owned();
    assert!(header.contains("; HttpOnly") && header.contains("; SameSite=Lax"), "{header}");
    assert!(!header.contains(token.trim_start_matches("towpath_")));
    let visitor = Visitor::welcomed_by(&site.server, reply);
    visitor.get("/").is(200);
    visitor.get("/metrics").is(401);
    site.server.get("/metrics").token(visitor.cookie.split_once('=').unwrap().1).send().is(401);
    let made_up = format!("{}.{}", visitor.cookie.split_once('.').unwrap().0, "0".repeat(32));
    site.server.get("/").header("cookie", &made_up).send().is(303);
}

#[test]
fn behind_https_the_cookie_is_never_sent_in_the_clear() {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", "[server]\npublic_url = \"https://jobs.invalid/towpath\"\n");
    let server = sandbox.serve("");
    let reply = server.post("/sign-in").form(&[("token", &server.admin)]).send();
    assert!(reply.header("set-cookie").ends_with("; Secure"));
    assert!(printed_link(&server).starts_with("https://jobs.invalid/towpath/sign-in?"));
}

#[test]
fn signing_out_ends_that_cookie_and_revoking_the_token_ends_all() {
    let site = Site::start("");
    let token = site.sandbox.token("alice");
    let [laptop, phone] = [(); 2].map(|()| Visitor::sign_in(&site.server, &token));
    laptop.post("/sign-out").send().is(303);
    laptop.get("/").is(303);
    phone.get("/").is(200);
    site.sandbox.run("token revoke alice").ok();
    phone.get("/").is(303);
}

#[test]
fn a_sign_in_outlives_the_server() {
    let site = Site::start("");
    let cookie = site.admin().cookie;
    let server = site.sandbox.serve_again(site.server);
    server.get("/").header("cookie", &cookie).send().is(200);
}

#[test]
fn with_no_configuration_the_printed_link_signs_in_once_and_shows_the_jobs_of_each() {
    let sandbox = Sandbox::new();
    sandbox.run("each --range 1-3 -- echo number {}").ok();
    let server = sandbox.serve("");
    let link = printed_link(&server);
    server.get("/sign-in?code=00").send().is(403);
    let visitor = Visitor::welcomed_by(&server, server.get(&link).send());
    visitor.get("/").is(200).says("echo number {}");
    visitor.get("/jobs/1").is(200).says("number 3");
    assert_eq!(server.get(&link).send().is(403).says("has been used").header("set-cookie"), "");
    assert_eq!(visitor.get(&link).is(303).header("location"), "./");
}

#[test]
fn a_page_of_another_site_or_port_can_change_nothing() {
    let site = Site::start("");
    let admin = site.admin();
    let job = admin.submit("hold", &[(".session", "s")]);
    let paths = [&format!("/jobs/{job}/abort"), "/terminate?session=s", "/submit?task=hold", "/sign-out", "/sign-in"];
    for path in paths {
        for (name, value) in [("sec-fetch-site", "cross-site"), ("sec-fetch-site", "same-site"), ("origin", "null")] {
            admin.post(path).header(name, value).form(&[("token", &site.server.admin)]).send().is(403);
        }
    }
    admin.get(&format!("/jobs/{job}/abort")).is(405);
    site.sandbox.wait_for_phase(&job, "EXECUTING");
    assert_eq!(admin.listed("/jobs"), [1]);
}
