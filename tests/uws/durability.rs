//! What survives the death of the server.

use crate::rig::*;

#[test]
fn every_phase_and_result_is_unchanged_by_kill_and_restart() {
    let rig = Rig::new();
    let soon = (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2)).to_string();
    let jobs = [
        ("ARCHIVED", rig.create("bounded", &[("DESTRUCTION", &soon), RUN])),
        ("SUSPENDED", rig.create("parked", &[RUN])),
        ("ABORTED", rig.create("parked", &[RUN])),
        ("QUEUED", rig.create("parked", &[RUN])),
        ("PENDING", rig.create("echo", &[("text", "hi")])),
        ("ERROR", rig.run_script("echo why >&2; false")),
        ("COMPLETED", rig.run_script("seq 50000; echo file > $TOWPATH_RESULTS/a.txt")),
    ];
    rig.sandbox.run("pause 2").ok();
    rig.set(&jobs[2].1, ABORT);
    let read = |rig: &Rig| {
        jobs.each_ref().map(|(phase, job)| {
            let document = rig.until(job, phase);
            let results: Vec<_> =
                document.all("result").map(|result| rig.get(result.get("href")).is(200).body).collect();
            (document, results, rig.get(&format!("{job}/error")).text())
        })
    };
    let before = read(&rig);
    let running = rig.create("gated", &[RUN]);
    rig.until(&running, "EXECUTING");
    let just_created = rig.create("echo", &[("text", "last")]);

    let rig = rig.restart();
    assert!(read(&rig) == before);
    assert_eq!(rig.document(&just_created).parameters()[0], ("text", "last"));
    assert_eq!(rig.text(&running, "phase"), "EXECUTING");
    rig.sandbox.write("go", "");
    rig.until(&running, "COMPLETED");
    assert_eq!(rig.text(&running, "results/result"), "started\nended\n");
}
