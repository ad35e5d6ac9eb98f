//! Phases, and what moves a job between them.

use crate::rig::*;

#[test]
fn new_job_is_pending_and_its_document_has_the_standard_order() {
    let rig = Rig::new();
    let job = rig.create("echo", &[("text", "hi"), ("RunId", "night 1")]);
    assert_eq!(job, format!("{}/uws/echo/async/1", rig.server.url));
    let document = rig.document(&job);
    let order = "jobId runId ownerId phase quote creationTime startTime endTime executionDuration destruction \
                 parameters results jobInfo";
    assert_eq!((&*document.outline(), document.first("job").get("version")), (order, "1.1"));
    let values = ["jobId", "runId", "ownerId", "phase", "executionDuration"].map(|name| document.text(name));
    assert_eq!(values, ["1", "night 1", "ann", "PENDING", "0"]);
    assert!(["quote", "startTime", "endTime", "destruction"].iter().all(|name| document.is_nil(name)));
    let texts = ["phase", "owner", "executionduration", "destruction", "quote"].map(|name| rig.text(&job, name));
    assert_eq!(texts, ["PENDING", "ann", "0", "", ""]);
    assert!(rig.get(&format!("{job}/phase")).header("content-type").starts_with("text/plain"));
}

#[test]
fn run_shows_before_its_answer_and_may_be_repeated_until_the_job_ends() {
    let rig = Rig::new();
    let job = rig.create("gated", &[]);
    rig.set(&job, RUN);
    assert_ne!(rig.text(&job, "phase"), "PENDING");
    rig.until(&job, "EXECUTING");
    rig.set(&job, ("phase", "run"));
    rig.sandbox.write("go", "");
    let document = rig.until(&job, "COMPLETED");
    let times = ["creationTime", "startTime", "endTime"].map(|name| document.text(name));
    assert!(times.is_sorted() && times.iter().all(|time| time.ends_with('Z')), "{times:?}");
    assert_eq!((document.text("progress"), document.text("attempts")), ("1", "1"));
    for order in [RUN, ABORT] {
        rig.post(&format!("{job}/phase"), &[order]).is(403).says("is COMPLETED");
    }
}

#[test]
fn run_on_a_full_queue_is_503_and_the_job_stays_pending() {
    let rig = Rig::new();
    let [running, queued] = [(); 2].map(|()| rig.create("gated", &[RUN]));
    rig.until(&running, "EXECUTING");
    assert!(rig.until(&queued, "QUEUED").text("waiting").contains("max_active"));
    let job = rig.create("gated", &[]);
    for url in [&format!("{job}/phase"), "/uws/gated/async", "/uws/gated/sync"] {
        assert_eq!(rig.post(url, &[RUN]).is(503).says("full").header("retry-after"), "5");
    }
    assert_eq!(rig.text(&job, "phase"), "PENDING");
    assert_eq!(rig.document("/uws/gated/async").ids("jobref").len(), 3);
    assert!(rig.document("/uws/gated/availability").text("note").contains("full"));
    rig.sandbox.write("go", "");
    rig.until(&queued, "COMPLETED");
    rig.set(&job, RUN);
    rig.until(&job, "COMPLETED");
}

#[test]
fn abort_ends_a_job_in_any_unfinished_phase_and_nothing_reopens_it() {
    let rig = Rig::new();
    let running = rig.create("gated", &[RUN]);
    rig.until(&running, "EXECUTING");
    let suspended = rig.create("parked", &[RUN]);
    rig.sandbox.run(&format!("pause {}", id_of(&suspended))).ok();
    for job in [rig.create("gated", &[]), rig.create("gated", &[RUN]), suspended, running] {
        rig.set(&job, ABORT);
        let document = rig.document(&job);
        assert_eq!((document.text("phase"), document.text("message")), ("ABORTED", "aborted by ann"));
        assert!(!document.is_nil("endTime"));
        assert_eq!(location(rig.post(&job, &[ABORT])), job);
        rig.post(&job, &[RUN]).is(403);
    }
}

#[test]
fn paused_job_is_suspended_until_it_is_run_again() {
    let rig = Rig::new();
    let job = rig.create("gated", &[RUN]);
    rig.until(&job, "EXECUTING");
    rig.sandbox.run("pause 1").ok();
    assert_eq!(rig.document(&format!("{job}?WAIT=-1")).text("phase"), "SUSPENDED");
    rig.sandbox.write("go", "");
    rig.set(&job, RUN);
    rig.until(&job, "COMPLETED");
}

#[test]
fn both_ways_of_deleting_lead_to_a_short_list() {
    let rig = Rig::new();
    let (pending, running) = (rig.create("gated", &[]), rig.create("gated", &[RUN]));
    rig.until(&running, "EXECUTING");
    let list = format!("{}/uws/gated/async?LAST=100", rig.server.url);
    assert_eq!(location(rig.request("DELETE", &running).send()), list);
    assert_eq!(location(rig.post(&pending, &[("action", "DELETE")])), list);
    for job in [pending, running] {
        rig.get(&job).is(404);
        rig.request("DELETE", &job).send().is(404);
    }
    assert_eq!(rig.document(&list).outline(), "");
}

#[test]
fn wrong_requests_get_their_status_in_plain_text_and_change_nothing() {
    let rig = Rig::new();
    let job = rig.create("echo", &[("text", "hi")]);
    let (before, at) = (rig.document(&job), |resource: &str| format!("{job}/{resource}"));
    let refusals = [
        rig.post(&at("phase"), &[("PHASE", "COMPLETED")]).is(400).says("RUN or ABORT"),
        rig.post(&at("phase"), &[RUN, ABORT]).is(400).says("one value"),
        rig.post(&at("phase"), &[]).is(400).says("needs a PHASE"),
        rig.post(&job, &[("ACTION", "ARCHIVE")]).is(400).says("DELETE"),
        rig.post(&at("parameters"), &[("ACTION", "DELETE")]).is(400),
        rig.post(&job, &[("RUNID", &"x".repeat(65))]).is(400).says("64"),
        rig.post("/uws/echo/async", &[("text", "hi"), ABORT]).is(400),
        rig.request("POST", &job).body("application/json", "{}").send().is(415),
        rig.request("DELETE", &at("phase")).send().is(405),
        rig.request("DELETE", "/uws/echo/async").send().is(405),
        rig.post(&at("results/result"), &[]).is(405),
        rig.get(&at("nothing")).is(404),
        rig.get("/uws/ecko/async").is(404).says("did you mean \"echo\""),
        rig.get("/uws/echo/async/99999999999999999999").is(404),
        rig.get("/uws/echo/async/%ff").is(400),
    ];
    assert!(refusals.iter().all(|reply| reply.header("content-type").starts_with("text/plain")));
    assert_eq!(rig.document(&job), before);
}

#[test]
fn documents_are_xml_whatever_the_client_accepts() {
    let rig = Rig::new();
    let job = rig.create("echo", &[]);
    for accepted in ["text/html, image/gif, image/jpeg, */*; q=0.2", "text/plain"] {
        assert_eq!(Document::read(rig.request("GET", &job).header("accept", accepted).send()).text("jobId"), "1");
    }
}

#[test]
fn service_describes_itself() {
    let rig = Rig::new();
    let capabilities = rig.document("/uws/echo/capabilities");
    assert_eq!(capabilities.first("capability").get("standardID"), "ivo://ivoa.net/std/UWS#rest-1.1");
    assert_eq!(capabilities.text("description"), "Prints <text> & more");
    let roots = capabilities.all("accessURL").map(|url| rig.document(&url.text).outline());
    assert_eq!(roots.collect::<Vec<_>>(), ["", "capability capability capability", "available note"]);
    assert_eq!(rig.document("/uws/echo/availability").text("available"), "true");
}
