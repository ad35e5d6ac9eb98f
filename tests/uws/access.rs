//! Who reaches which job, and at what address.

use crate::rig::*;

const RESOURCES: [&str; 11] = [
    "",
    "?WAIT=5",
    "/phase",
    "/executionduration",
    "/destruction",
    "/quote",
    "/owner",
    "/parameters",
    "/parameters/text",
    "/results",
    "/results/result",
];

/// Asserts that nothing can be read or changed at that address.
#[track_caller]
fn is_closed(call: impl Fn(&str, &str) -> Call, job: &str, status: u16) {
    for resource in RESOURCES.into_iter().chain(["/error"]) {
        call("GET", &format!("{job}{resource}")).send().is(status);
    }
    call("GET", &job.replace("/async/", "/sync/")).send().is(status);
    call("POST", &format!("{job}/phase")).form(&[ABORT]).send().is(status);
    call("POST", job).form(&[("ACTION", "DELETE")]).send().is(status);
    call("PUT", &format!("{job}/parameters/text")).body("text/plain", "x").send().is(status);
    call("DELETE", job).send().is(status);
}

#[test]
fn task_needs_a_token_unless_it_is_public() {
    let rig = Rig::new();
    let job = rig.create("echo", &[("text", "hi")]);
    is_closed(|method, url| rig.server.request(method, url), &job, 401);
    for path in ["echo/async", "echo/sync?text=hi", "echo/capabilities", "unknown/async"] {
        assert!(rig.server.get(&format!("/uws/{path}")).send().is(401).header("www-authenticate").starts_with("Basic"));
    }
    rig.server.post("/uws/echo/async").send().is(401);
    rig.server.get(&job).password(&rig.token).send().is(200);
    rig.server.get("/uws/open/capabilities").send().is(200);
}

#[test]
fn job_is_reached_only_by_its_owner_or_an_admin_and_under_its_own_task() {
    let rig = Rig::new();
    let (job, bob) = (rig.create("echo", &[("text", "hi"), RUN]), rig.sandbox.token("bob"));
    rig.until(&job, "COMPLETED");
    is_closed(|method, url| rig.server.request(method, url).token(&bob), &job, 404);
    let as_admin = |method: &str, url: &str| rig.server.request(method, url).token(&rig.server.admin);
    rig.sandbox.run("run -- true").ok();
    for elsewhere in ["/uws/open/async/1", "/uws/echo/async/01", "/uws/echo/async/2"] {
        is_closed(as_admin, elsewhere, 404);
    }
    RESOURCES.iter().for_each(|resource| drop(as_admin("GET", &format!("{job}{resource}")).send().is(200)));
    let listed =
        |token: &str| Document::read(rig.server.get("/uws/echo/async").token(token).send()).ids("jobref").len();
    assert_eq!([&rig.token, &rig.server.admin, &bob].map(|token| listed(token)), [1, 1, 0]);
}

#[test]
fn anonymous_job_goes_by_its_handle_and_its_number_never_shows() {
    let rig = Rig::new();
    let job = location(rig.server.post("/uws/open/async").form(&[RUN]).send());
    let (handle, document) = (id_of(&job), rig.until(&job, "COMPLETED"));
    assert_eq!((handle.len(), document.text("jobId")), (32, handle));
    assert!(document.is_nil("ownerId") && !document.is_nil("destruction"));
    assert_eq!(document.first("result").get("href"), format!("{job}/results/result"));
    RESOURCES.iter().for_each(|resource| drop(rig.server.get(&format!("{job}{resource}")).send().is(200)));

    is_closed(|method, url| rig.server.request(method, url), "/uws/open/async/1", 401);
    is_closed(|method, url| rig.server.request(method, url), &job.replace("/open/", "/tap/"), 404);
    is_closed(|method, url| rig.server.request(method, url).token(&rig.server.admin), "/uws/open/async/1", 404);
    for list in [rig.server.get("/uws/open/async"), rig.server.get("/uws/open/async").token(&rig.server.admin)] {
        assert_eq!(Document::read(list.send()).outline(), "");
    }
    let post = |field| rig.server.post(&job).form(&[field]).send();
    for refusal in [post(RUN), post(ABORT), post(("text", "late")), rig.server.get(&format!("{job}/error")).send()] {
        assert!(!refusal.says(handle).text().replace(handle, "").contains('1'));
    }
    rig.server.request("DELETE", &job).send().is(303);
}

#[test]
fn anonymous_jobs_are_bounded_in_number_and_size() {
    let rig = Rig::new();
    let create = |bytes| rig.server.post("/uws/open/async").multipart(&[("extra", Some("x"), &vec![0; bytes])]).send();
    create(100_001).is(413);
    (0..3).for_each(|_| drop(create(100_000).is(303)));
    create(1).is(503).says("limit of 3");
    rig.create("open", &[]);
}

#[test]
fn all_links_follow_the_public_url() {
    let public = "https://vo.example/jobs";
    let rig = Rig::with_settings(&format!("[server]\npublic_url = \"{public}/\""));
    let job = "/uws/script/async/1";
    let created = rig.run_script("echo hi");
    let document = rig.until(job, "COMPLETED");
    let links = [
        created,
        document.first("result").get("href").into(),
        document.text("parameter").into(),
        rig.document("/uws/script/async").first("jobref").get("href").into(),
        rig.document("/uws/script/capabilities").text("accessURL").into(),
        location(rig.post(job, &[("DESTRUCTION", "2999-01-01")])),
        location(rig.get("/uws/script/sync/1")),
        location(rig.get("/uws/open/sync")),
        location(rig.request("DELETE", job).send()),
    ];
    assert!(links.iter().all(|link| link.starts_with(&format!("{public}/uws/"))), "{links:?}");
}
