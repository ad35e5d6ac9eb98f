//! What the pages show, and to whom.

use crate::site::{Site, between};
use crate::support::wait_until;
use std::iter::successors;

const MARKUP: &str = "<img src=x onerror=\"alert(1)\">";

#[test]
fn every_page_has_a_strict_policy_and_nothing_inline_or_from_elsewhere() {
    let site = Site::start("");
    let admin = site.admin();
    admin.submit("greet", &[("name", MARKUP), (".label", MARKUP), (".session", MARKUP), (".key", MARKUP)]);
    site.sandbox.wait_for_phase("1", "COMPLETED");
    let session = "/jobs?session=%3Cimg+src%3Dx+onerror%3D%22alert(1)%22%3E";
    let pages = ["/", "/jobs", session, "/jobs/1", "/jobs/1/items/1", "/tasks", "/submit?task=greet", "/sign-in"];
    for path in pages.into_iter().chain(["/jobs/9", "/find?job=%3Cimg+src%3Dx"]) {
        let reply = admin.get(path);
        let (policy, page) = (reply.header("content-security-policy"), reply.text());
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{path}: {policy}");
        for banned in ["<img src=x", "onerror=\"", "<style", " style=", "<script>", "://"] {
            assert!(!page.contains(banned), "{path} holds {banned}");
        }
    }
    assert_eq!(admin.listed(session), [1]);
    admin.get("/jobs/1").says("Hello &lt;img src=x");
}

#[test]
fn an_owner_sees_only_their_own_jobs_and_no_nodes() {
    let site = Site::start("");
    let (alice, bob, admin) = (site.owner("alice"), site.owner("bob"), site.admin());
    alice.submit("greet", &[("name", "a secret"), (".session", "shared")]);
    bob.submit("greet", &[("name", "Bob"), (".session", "shared")]);
    site.sandbox.run("run --name typed -- true").ok();
    for path in ["/", "/jobs", "/jobs?session=shared"] {
        assert_eq!(bob.listed(path), [2], "{path}");
    }
    assert!(bob.listed("/jobs?owner=alice").is_empty());
    for path in ["/jobs/1", "/jobs/1/items/1", "/jobs/1/items/1/output", "/jobs/1/output", "/jobs/3", "/find?job=typed"]
    {
        bob.get(path).is(404);
    }
    assert!(!bob.page("/").contains("Heartbeat") && admin.page("/").contains("Heartbeat"));
    assert_eq!(admin.listed("/jobs"), [3, 2, 1]);
    assert_eq!(admin.get("/find?job=typed").header("location"), "./jobs/3");
}

#[test]
fn filters_narrow_each_other() {
    let site = Site::start("");
    let (alice, admin) = (site.owner("alice"), site.admin());
    alice.submit("greet", &[("name", "A"), (".session", "night")]);
    admin.submit("greet", &[("name", "B")]);
    alice.submit("hold", &[(".session", "night")]);
    for (job, phase) in [("1", "COMPLETED"), ("2", "COMPLETED"), ("3", "EXECUTING")] {
        site.sandbox.wait_for_phase(job, phase);
    }
    assert_eq!(admin.listed("/jobs?task=&owner=&session="), [3, 2, 1]);
    assert_eq!(admin.listed("/jobs?phase=EXECUTING"), [3]);
    assert_eq!(admin.listed("/jobs?task=greet"), [2, 1]);
    assert_eq!(admin.listed("/jobs?owner=alice"), [3, 1]);
    assert_eq!(admin.listed("/jobs?session=night&phase=COMPLETED"), [1]);
    admin.get("/jobs?task=hold&phase=ERROR").says("No job matches");
}

#[test]
fn paging_reaches_every_job_and_item_once() {
    let site = Site::start("");
    let admin = site.admin();
    site.sandbox.run("each --range 1-45 -- true").ok();
    (0..50).for_each(|_| drop(admin.submit("open", &[])));
    let pages = |first: &str| successors(Some(first.to_owned()), |path| admin.next_page(path)).collect::<Vec<_>>();
    let jobs: Vec<_> = pages("/jobs").iter().map(|path| admin.listed(path)).collect();
    assert_eq!(jobs, [(2..=51).rev().collect(), vec![1]]);
    let text: String = pages("/jobs/1?state=done").iter().map(|path| admin.page(path)).collect();
    assert_eq!(between(&text, "<tr id=\"item-", "\""), (1..=45).map(|item| item.to_string()).collect::<Vec<_>>());
}

#[test]
fn a_job_shows_its_failures_by_cause_and_its_item_times() {
    let site = Site::start("");
    site.sandbox.write("odd", "[ $(($1 % 2)) = 0 ] || { echo \"item $1 is odd\" >&2; exit 3; }");
    site.sandbox.run("each -j1 --range 1-6 --retries 1 --backoff 1ms -- sh odd {}").exits(1);
    let admin = site.admin();
    let page = admin.get("/jobs/1").says("3 ×").says("is odd").says("Items by the time they took");
    page.says("towpath retry 1");
    assert_eq!(between(&admin.page("/jobs/1?state=failed"), "<tr id=\"item-", "\""), ["1", "3", "5"]);
    admin.get("/jobs/1/items/3").says("Attempt 1").says("Attempt 2").says("exit 3: item 3 is odd");
}

#[test]
fn a_job_says_why_it_waits() {
    let site = Site::start("");
    site.sandbox.run("submit hold").ok();
    site.sandbox.run("submit open --after 1").ok();
    site.admin().get("/jobs/2").says("it depends on job 1");
}

#[test]
fn output_shows_while_its_item_runs() {
    let site = Site::start("");
    let admin = site.admin();
    admin.submit("hold", &[]);
    wait_until("the output shows", || admin.page("/jobs/1").contains("<pre>holding"));
}

#[test]
fn a_page_shows_the_end_of_a_large_output_and_the_download_has_all() {
    let site = Site::start("");
    let output = site.sandbox.run("each -k --range 199999-200000 -- seq {}").ok();
    let admin = site.admin();
    for path in ["/jobs/1", "/jobs/1/items/2"] {
        assert!(admin.get(path).says("199999\n200000\n").body.len() < 100_000);
    }
    assert!(admin.page("/jobs/1/output") == output);
    assert!(output.ends_with(&admin.page("/jobs/1/items/2/output")));
}

#[test]
fn a_pipeline_is_drawn_with_an_arrow_for_each_dependency_and_no_stranger() {
    let site = Site::start("");
    for after in ["", "--after 1", "--after 1", "--after 2 --after 3", ""] {
        site.sandbox.run(&format!("submit open --session s {after}")).ok();
    }
    for path in ["/jobs/2", "/jobs?session=s"] {
        let page = site.admin().page(path);
        let graph = between(&page, "<svg class=\"graph\"", "</svg>")[0];
        assert_eq!(between(graph, "href=\"jobs/", "\""), ["1", "2", "3", "4"]);
        assert_eq!(graph.matches("<path").count(), 4);
        let columns = between(graph, "translate(", " ").iter().map(|x| x.parse().unwrap()).collect::<Vec<u32>>();
        assert!(columns[0] < columns[1] && columns[1] == columns[2] && columns[2] < columns[3], "{columns:?}");
    }
    assert!(!site.admin().page("/jobs/5").contains("Pipeline"));
}

#[test]
fn the_chart_counts_what_finished_since_the_server_started() {
    let site = Site::start("");
    site.sandbox.run("each --range 1-7 -- test {} -le 5").exits(1);
    site.admin().get("/").says("<b>5</b> done").says("<b>2</b> failed").says("/ 500");
}

#[test]
fn a_malformed_or_extreme_address_gets_a_page_and_no_fault() {
    let site = Site::start("");
    site.sandbox.run("each --range 1-2 -- true").ok();
    let (admin, most) = (site.admin(), u64::MAX);
    for (path, status) in [
        ("/jobs/x".into(), 400),
        ("/jobs?phase=asleep".into(), 400),
        ("/jobs?owner=%00&session=%00".into(), 200),
        ("/submit?task=grete".into(), 404),
        ("/find?job=%00".into(), 404),
        (format!("/jobs/{most}"), 404),
        (format!("/jobs?before={most}"), 200),
        (format!("/jobs/1?after={most}&seen_at={}&seen_progress=NaN", i64::MIN), 200),
        (format!("/jobs/1?after={most}&state=done"), 200),
        (format!("/jobs/1/items/{most}"), 404),
        ("/jobs/1/items/0".into(), 404),
        (format!("/jobs/1/items/1?from={most}"), 200),
    ] {
        assert_eq!((&path, admin.get(&path).says("<main").status), (&path, status));
    }
}
