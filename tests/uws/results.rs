//! Results, errors and the synchronous facade.

use crate::rig::*;

#[test]
fn output_is_the_main_result_and_files_follow_with_size_and_type() {
    let rig = Rig::new();
    let script = r#"echo a,b; cd "$TOWPATH_RESULTS"; mkdir sub; echo '<p>' > 'sub/a b&c.html'; printf own > result"#;
    let job = rig.run_script(script);
    let document = rig.until(&job, "COMPLETED");
    let mut listed: Vec<_> =
        document.all("result").map(|it| ["id", "size", "mime-type"].map(|name| it.get(name))).collect();
    listed[1..].sort();
    let file = ["result/file", "3", "application/octet-stream"];
    assert_eq!(listed, [["result", "4", "text/csv"], file, ["sub/a b&c.html", "4", "text/html"]]);
    assert_eq!(rig.document(&format!("{job}/results")).ids("result"), document.ids("result"));
    for result in document.all("result") {
        let reply = rig.get(result.get("href")).is(200);
        assert_eq!(
            [&reply.body.len().to_string(), reply.header("content-type")],
            [result.get("size"), result.get("mime-type")]
        );
        assert!(reply.header("content-security-policy").contains("sandbox"));
    }
    assert_eq!(["results/result", "results/result/file"].map(|path| rig.text(&job, path)), ["a,b\n", "own"]);
    assert_eq!(
        rig.request("GET", &format!("{job}/results/result")).header("range", "bytes=2-2").send().is(206).text(),
        "b"
    );
    rig.get(&format!("{job}/results/other")).is(404);
    rig.get(&format!("{job}/error")).is(404);
}

#[test]
fn job_stays_executing_through_a_retry_and_shows_only_the_last_attempts_results() {
    let rig = Rig::new();
    let job = rig.run_script("[ -e tried ] || { touch tried; echo bad; exit 1; }; touch again; until [ -e go ]; do sleep 0.02; done; echo good");
    rig.sandbox.wait_for_file("again");
    let document = rig.document(&job);
    assert_eq!(
        (document.text("phase"), document.text("attempts"), document.ids("result").len()),
        ("EXECUTING", "2", 0)
    );
    rig.get(&format!("{job}/results/result")).is(404).says("EXECUTING");
    rig.sandbox.write("go", "");
    rig.until(&job, "COMPLETED");
    assert_eq!(rig.text(&job, "results/result"), "good\n");
}

#[test]
fn failed_job_has_a_summary_and_its_whole_error() {
    let rig = Rig::new();
    let job = rig.run_script(r"seq 20000 >&2; printf 'no <such> \033[1mstar\n' >&2; exit 3");
    let document = rig.until(&job, "ERROR");
    assert!(document.outline().ends_with("results errorSummary jobInfo"));
    assert_eq!(["type", "hasDetail"].map(|name| document.first("errorSummary").get(name)), ["fatal", "true"]);
    assert!(document.text("message").starts_with("exit 3: no <such>"), "{document:?}");
    let detail = rig.text(&job, "error");
    assert!(detail.contains("attempt 2 at") && detail.contains("\n1\n2\n") && detail.contains("\n20000\nno <such>"));
    rig.post(&job, &[RUN]).is(403);
}

#[test]
fn aborted_job_keeps_what_it_had_produced() {
    let rig = Rig::new();
    let job = rig.run_script("echo so far; touch printed; sleep 600");
    rig.sandbox.wait_for_file("printed");
    rig.set(&job, ABORT);
    wait_until("the output is stored", || rig.document(&job).ids("result") == ["result"]);
    assert_eq!(rig.text(&job, "results/result"), "so far\n");
}

#[test]
fn job_with_items_has_results_for_each() {
    let rig = Rig::new();
    let request = serde_json::json!({"task": "each", "items": (1..=101).map(|n| format!("n{n}")).collect::<Vec<_>>()});
    rig.request("POST", "/api/v1/jobs").json(&request).send().is(201);
    let document = rig.until("/uws/each/async/1", "COMPLETED");
    assert_eq!((document.ids("result").len(), document.first("items").get("done")), (100, "101"));
    assert_eq!(rig.get(document.first("result").get("href")).text(), "n1\n");
    assert_eq!(rig.text("/uws/each/async/1", "results/101/result"), "n101\n");
    rig.get("/uws/each/async/1/results/102/result").is(404);
}

#[test]
fn sync_leads_to_the_main_result_and_leaves_its_job_in_the_list() {
    let rig = Rig::new();
    for started in [rig.get("/uws/echo/sync?text=hi"), rig.post("/uws/echo/sync", &[("text", "hi")])] {
        let waiting = location(started);
        let result = location(rig.get(&waiting));
        assert_eq!(result, waiting.replace("/sync/", "/async/") + "/results/result");
        assert_eq!(rig.get(&result).text(), "hi|1|");
    }
    rig.request("HEAD", "/uws/echo/sync?text=hi").send().is(405);
    assert_eq!(rig.document("/uws/echo/async").ids("jobref"), ["2", "1"]);
}

#[test]
fn sync_reports_a_failure_with_its_cause() {
    let rig = Rig::new();
    let parts = [("script", Some("job.sh"), &b"echo no luck >&2; exit 1"[..])];
    let waiting = location(rig.request("POST", "/uws/script/sync").multipart(&parts).send());
    rig.get(&waiting).is(500).says("exit 1: no luck").says("/uws/script/async/1/error");
}
