//! The job document fits the standard's schema, however the job was made and whatever has become of it.

use crate::rig::*;
use serde_json::json;

/// Waits for the file `go`. Then jobs with an odd number complete, and the others fail.
const TASK: &str = r#"
[tasks.any]
command = ["sh", "-c", '''until [ -e go ]; do sleep 0.1; done
printf 'a\1<' | tee "$TOWPATH_RESULTS/a & b.txt" >&2; [ $((TOWPATH_JOB % 2)) = 1 ]''']
access = "public"
items_access = "token"
archive = true
params.file = { type = "file", optional = true }
params.text = { type = "string", multiple = true, optional = true }
"#;

/// A PENDING job from each way of making one.
fn drafts(rig: &Rig) -> Vec<String> {
    let create = || rig.request("POST", "/uws/any/async");
    let draft = rig.create("any", &[]);
    let by_uws = [
        rig.request("PUT", &format!("{draft}/parameters/file")).body("a/b", "\0"),
        create().form(&[("text", "<&\r"), ("text", "\u{1}"), ("RUNID", "é")]),
        rig.request("POST", "/uws/any/async?text=a&EXECUTIONDURATION=99999999999999e-5&DESTRUCTION=2999-01-01"),
        create().multipart(&[("file", Some("é <.fits"), b"\0")]),
        create().multipart(&[("UPLOAD", None, &b"file,param:p"[..]), ("p", None, b"\0")]),
        create().body("text/xml", "<a/>"),
        rig.server.post("/uws/any/async").multipart(&[("file", Some("a"), b"")]),
    ];
    let submit = || rig.request("POST", "/api/v1/jobs");
    let by_api = [
        submit().json(&json!({"task": "any", "pending": true, "items": [1, 2]})),
        submit().multipart(&[("job", None, br#"{"task":"any","pending":true}"#), ("file", Some("a"), b"\0")]),
    ];
    let mut jobs = Vec::from(by_uws.map(|call| location(call.send())));
    jobs.extend(by_api.map(|call| format!("/uws/any/async/{}", call.send().is(201).json()["id"])));
    jobs
}

#[test]
#[ignore = "needs STILTS; run scripts/test"]
fn document_is_valid_in_each_phase_from_each_way_of_creating_a_job() {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", TASK);
    let rig = Rig { server: sandbox.serve("--no-work"), token: sandbox.token("ann"), sandbox };
    // The ways are odd in number, so each has one job that completes and one that fails.
    let (ended, aborted) = ([drafts(&rig), drafts(&rig)].concat(), drafts(&rig));
    let mut documents = Vec::new();
    let mut keep = |jobs: &[String], phases: &[&str]| {
        for (job, phase) in jobs.iter().zip(phases.iter().cycle()) {
            rig.until(job, phase);
            documents.push(rig.get(job).text().split_once("?>").unwrap().1.to_owned());
        }
    };
    let tell = |jobs: &[String], field| jobs.iter().for_each(|job| drop(rig.post(job, &[field]).is(303)));

    keep(&aborted, &["PENDING"]);
    tell(&aborted, RUN);
    keep(&aborted, &["QUEUED"]);
    for job in &aborted {
        rig.request("POST", &format!("/api/v1/jobs/{}/pause", id_of(job))).send().is(200);
    }
    keep(&aborted, &["SUSPENDED"]);
    tell(&aborted, ABORT);
    keep(&aborted, &["ABORTED"]);
    tell(&ended, RUN);
    let _node = rig.sandbox.start("work -j 24");
    keep(&ended, &["EXECUTING"]);
    rig.sandbox.write("go", "");
    keep(&ended, &["COMPLETED", "ERROR"]);
    for job in &ended {
        rig.post(job, &[("DESTRUCTION", &(jiff::Timestamp::now() + std::time::Duration::from_secs(2)).to_string())]);
    }
    keep(&ended, &["ARCHIVED"]);

    // What `jobInfo` holds is validated too, so one slow start of the validator does for all.
    let validate = |inner: &str| {
        rig.sandbox.write("all.xml", documents[0].replace("</uws:jobInfo>", &format!("{inner}</uws:jobInfo>")));
        rig.sandbox.sh("stilts xsdvalidate uselocals=true all.xml")
    };
    assert_eq!(validate(&documents.concat()).ok(), "");
    assert_ne!(validate(&documents[0].replace("PENDING", "WRONG")).code, 0);
}
