//! The forms and buttons.

use crate::site::Site;
use serde_json::json;

#[test]
fn blank_fields_take_their_defaults_and_lines_make_a_list() {
    let site = Site::start("");
    let fields = [("name", "Ada"), ("greeting", ""), ("times", ""), ("extras", "a b\r\n\r\nc\r\n"), (".label", "")];
    let job = site.admin().submit("greet", &fields);
    let job = site.sandbox.wait_for_phase(&job, "COMPLETED");
    assert_eq!(job["params"], json!({"name": "Ada", "greeting": "Hello", "times": null, "extras": ["a b", "c"]}));
    assert_eq!(job["owner"], "root");
}

#[test]
fn a_bad_value_is_refused_by_name_and_makes_no_job() {
    let site = Site::start("");
    let admin = site.admin();
    admin.post("/submit?task=greet").form(&[("name", "A"), ("times", "6")]).send().is(400).says("at most 5");
    admin.post("/submit?task=greet").form(&[("name", "")]).send().is(400).says("is required");
    admin.post("/submit?task=greet").form(&[("name", "A"), (".items", "x")]).send().is(403).says("takes no items");
    assert!(admin.listed("/jobs").is_empty());
}

#[test]
fn an_upload_comes_back_as_a_result_that_no_browser_runs() {
    let site = Site::start("");
    let (alice, content) = (site.owner("alice"), "<script>alert(1)</script>".repeat(5_000));
    alice.post("/submit?task=copy").multipart(&[("source", Some("a.html"), content.as_bytes())]).send().is(303);
    site.sandbox.wait_for_phase("1", "COMPLETED");
    for address in ["jobs/1/items/1/result?name=copy.html", "jobs/1/items/1/upload?name=source%2Fa.html"] {
        alice.get("/jobs/1").says(address);
        let file = alice.get(&format!("/{address}")).is(200);
        assert!(file.text() == content && file.header("content-disposition").starts_with("attachment"));
    }
}

#[test]
fn a_job_is_paused_resumed_aborted_retried_and_deleted_by_the_buttons_on_its_page() {
    let site = Site::start("");
    let alice = site.owner("alice");
    alice.submit("hold", &[]);
    site.sandbox.wait_for_phase("1", "EXECUTING");
    for (verb, phase) in [("pause", "SUSPENDED"), ("resume", "EXECUTING"), ("abort", "ABORTED"), ("retry", "EXECUTING")]
    {
        alice.get("/jobs/1").says(&format!("action=\"jobs/1/{verb}\""));
        alice.post(&format!("/jobs/1/{verb}")).send().is(303);
        site.sandbox.wait_for_phase("1", phase);
    }
    alice.post("/jobs/1/retry").send().is(409).says("cannot be retried");
    alice.post("/jobs/1/delete").send().is(303);
    alice.get("/jobs/1").is(404);
}

#[test]
fn an_owner_stops_only_their_own_jobs() {
    let site = Site::start("");
    let (alice, bob) = (site.owner("alice"), site.owner("bob"));
    alice.submit("hold", &[(".session", "s")]);
    bob.submit("hold", &[(".session", "s")]);
    bob.submit("hold", &[(".session", "other")]);
    for verb in ["run", "pause", "resume", "abort", "retry", "delete"] {
        bob.post(&format!("/jobs/1/{verb}")).send().is(404);
    }
    bob.post("/terminate?session=s").send().is(303);
    site.sandbox.write("go", "");
    for (job, phase) in [("1", "COMPLETED"), ("2", "ABORTED"), ("3", "COMPLETED")] {
        site.sandbox.wait_for_phase(job, phase);
    }
}
