//! Execution duration, destruction and quotes.

use crate::rig::*;
use jiff::{SignedDuration, Timestamp};

fn time(document: &Document, name: &str) -> Timestamp {
    document.text(name).parse().unwrap()
}

#[test]
fn execution_duration_has_a_default_and_a_ceiling() {
    let rig = Rig::new();
    let job = rig.create("bounded", &[]);
    assert_eq!(rig.text(&job, "executionduration"), "60");
    for (asked, given) in [("120.0", "120"), ("0.2", "1"), ("86400", "3600"), ("0", "3600")] {
        rig.set(&job, ("EXECUTIONDURATION", asked));
        assert_eq!([&rig.text(&job, "executionduration"), rig.document(&job).text("executionDuration")], [given; 2]);
    }
    rig.post(&format!("{job}/executionduration"), &[("EXECUTIONDURATION", "-1")]).is(400);
    rig.set(&job, RUN);
    rig.post(&format!("{job}/executionduration"), &[("EXECUTIONDURATION", "5")]).is(403);
    let unbounded = rig.create("gated", &[("EXECUTIONDURATION", "3000000000")]);
    assert_eq!(rig.text(&unbounded, "executionduration"), i32::MAX.to_string());
}

#[test]
fn job_that_overruns_is_aborted() {
    let rig = Rig::new();
    let document = rig.until(&rig.create("gated", &[("EXECUTIONDURATION", "1"), RUN]), "ABORTED");
    assert!(document.text("message").contains("execution duration of 1s"));
    assert_eq!((document.first("errorSummary").get("type"), document.text("reason")), ("transient", "timed_out"));
}

#[test]
fn destruction_has_a_default_and_a_ceiling_and_is_never_past() {
    let rig = Rig::new();
    let job = rig.create("bounded", &[RUN]);
    let document = rig.until(&job, "COMPLETED");
    let after = |hours| time(&document, "creationTime") + SignedDuration::from_hours(hours);
    assert_eq!(time(&document, "destruction"), after(24));
    for (asked, given) in [(format!("{:.6}", after(3)), after(3)), ("2999-01-01".into(), after(48))] {
        rig.set(&job, ("DESTRUCTION", &asked));
        assert_eq!(
            [&rig.text(&job, "destruction"), rig.document(&job).text("destruction")],
            [&format!("{given:.3}"); 2]
        );
    }
    let refusal = |asked| rig.post(&format!("{job}/destruction"), &[("DESTRUCTION", asked)]).is(400);
    refusal("2001-01-01T00:00:00Z").says("has passed");
    refusal("soon").says("DESTRUCTION");
    assert_eq!(time(&rig.document(&job), "destruction"), after(48));
}

#[test]
fn destruction_deletes_even_a_running_job_or_archives_it_by_setting() {
    let rig = Rig::new();
    let (running, completed) = (rig.create("gated", &[RUN]), rig.create("bounded", &[RUN]));
    rig.until(&completed, "COMPLETED");
    for job in [&running, &completed] {
        rig.set(job, ("DESTRUCTION", &(Timestamp::now() + SignedDuration::from_secs(1)).to_string()));
    }
    wait_until("the running job is gone", || rig.get(&running).status == 404);
    let archived = rig.until(&completed, "ARCHIVED");
    assert!(archived.ids("result").is_empty() && !archived.is_nil("endTime") && archived.is_nil("destruction"));
    rig.get(&format!("{completed}/results/result")).is(404);
    rig.post(&completed, &[RUN]).is(403);
    assert_eq!(rig.document("/uws/bounded/async").outline(), "");
    assert_eq!(rig.document("/uws/bounded/async?PHASE=ARCHIVED").ids("jobref"), [id_of(&completed)]);
    rig.request("DELETE", &completed).send().is(303);
    rig.get(&completed).is(404);
}

#[test]
fn quote_comes_from_the_tasks_recent_jobs() {
    let rig = Rig::new();
    let first = rig.until(&rig.run_script("sleep 0.3"), "COMPLETED");
    assert!(first.is_nil("quote"));
    let (job, asked) = (rig.create("script", &[]), Timestamp::now());
    let ran = time(&first, "endTime").duration_since(time(&first, "startTime"));
    for quote in [rig.text(&job, "quote").parse().unwrap(), time(&rig.document(&job), "quote")] {
        let slack = SignedDuration::from_millis(2);
        assert!(asked + ran - slack <= quote && quote <= Timestamp::now() + ran + slack, "{quote} after {ran}");
    }
}
