//! Stopping jobs together.

use crate::rig::*;

#[tokio::test]
async fn terminating_a_session_stops_its_running_and_waiting_jobs_and_no_others() {
    let rig = Rig::new();
    let engine = rig.open(2).await;
    let mut ids = Vec::new();
    for (n, session) in [(1, "mine"), (2, "theirs"), (3, "mine"), (4, "theirs")] {
        ids.push(engine.put(job("gated", n).session(session)).await);
    }
    rig.until_started(2).await;
    assert_eq!(engine.terminate(Termination::Session("mine".into())).await.unwrap(), [ids[0], ids[2]]);
    assert_eq!(engine.terminate(Termination::Session("nobody's".into())).await.unwrap(), []);
    rig.until_started(3).await;
    rig.let_through(2);
    assert_eq!((engine.end(ids[1]).await.phase, engine.end(ids[3]).await.phase), (Phase::Completed, Phase::Completed));
    assert!(!rig.started.all().contains(&3));
}

#[tokio::test]
async fn terminating_all_stops_those_running_and_does_nothing_when_idle() {
    let rig = Rig::new();
    let engine = rig.open(1).await;
    assert_eq!(engine.terminate(Termination::Running).await.unwrap(), []);
    let ids: Vec<_> =
        engine.submit_all((1..=3).map(|n| job("gated", n))).await.unwrap().iter().map(|it| it.id).collect();
    rig.until_started(1).await;
    assert_eq!(engine.terminate(Termination::Running).await.unwrap(), ids[..1]);
    rig.until_started(2).await;
    assert_eq!(engine.terminate(Termination::RunningAndWaiting).await.unwrap(), ids[1..]);
    assert_eq!(engine.outcome(job("echo", 4)).await.phase, Phase::Completed);
    assert_eq!(rig.started.all(), [1, 2, 4]);
}
