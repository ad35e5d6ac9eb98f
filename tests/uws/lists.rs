//! The job list and its filters.

use crate::rig::*;

#[test]
fn list_is_newest_first_and_its_filters_narrow_each_other() {
    let rig = Rig::new();
    let jobs = [&[("RUNID", "first")][..], &[RUN], &[], &[RUN]].map(|fields| rig.create("parked", fields));
    rig.set(&jobs[2], ABORT);
    rig.create("echo", &[]);
    let list = |query: &str| rig.document(&format!("/uws/parked/async?{query}"));
    let all = list("");
    assert_eq!(all.first("jobs").get("version"), "1.1");
    assert!(all.all("jobref").map(|it| it.get("href")).eq(jobs.iter().rev()));
    assert_eq!((all.text("runId"), all.text("ownerId")), ("first", "ann"));
    for (query, ids) in [
        ("PHASE=QUEUED", &["4", "2"][..]),
        ("PHASE=PENDING&phase=ABORTED", &["3", "1"]),
        ("PHASE=HELD&PHASE=UNKNOWN&PHASE=EXECUTING", &[]),
        ("PHASE=UNKNOWN", &[]),
        ("LAST=3", &["4", "3", "2"]),
        ("last=1&PHASE=PENDING&PHASE=ABORTED", &["3"]),
        ("AFTER=2001-01-01&PHASE=PENDING", &["1"]),
        ("AFTER=2999-01-01T00:00:00.000001Z", &[]),
    ] {
        assert_eq!(list(query).ids("jobref"), ids, "{query}");
    }
    for after in all.all("creationTime") {
        let later = all.all("creationTime").filter(|time| time.text > after.text).count();
        assert_eq!(list(&format!("AFTER={}", after.text)).ids("jobref"), all.ids("jobref")[..later]);
    }
    for (query, word) in [("LAST=0", "LAST"), ("LAST=x", "LAST"), ("PHASE=DONE", "PHASE"), ("AFTER=May", "AFTER")] {
        rig.get(&format!("/uws/parked/async?{query}")).is(400).says(word);
    }
}

#[test]
fn each_phase_finds_its_jobs() {
    let rig = Rig::new();
    let suspended = rig.run_script("sleep 600");
    rig.sandbox.run("pause 1").ok();
    let jobs = [
        ("SUSPENDED", suspended),
        ("COMPLETED", rig.run_script("true")),
        ("ERROR", rig.run_script("false")),
        ("EXECUTING", rig.run_script("sleep 600")),
    ];
    for (phase, job) in jobs {
        rig.until(&job, phase);
        wait_until(phase, || rig.document(&format!("/uws/script/async?PHASE={phase}")).ids("jobref") == [id_of(&job)]);
    }
}

#[test]
fn long_list_is_streamed_whole_and_a_deletion_does_not_lead_to_it() {
    let rig = Rig::new();
    let jobs = vec![serde_json::json!({"task": "parked"}); 2_500];
    rig.request("POST", "/api/v1/bulk").json(&serde_json::json!({"jobs": jobs})).send().is(200);
    let reply = rig.get("/uws/parked/async");
    assert_eq!(reply.header("transfer-encoding"), "chunked");
    assert!(Document::read(reply).ids("jobref").into_iter().eq((1..=2_500).rev().map(|id: u32| id.to_string())));
    assert_eq!(rig.document("/uws/parked/async?LAST=1001&PHASE=QUEUED").ids("jobref").last(), Some(&"1500"));
    let list = location(rig.request("DELETE", "/uws/parked/async/7").send());
    assert_eq!(rig.document(&list).ids("jobref").len(), 100);
}
