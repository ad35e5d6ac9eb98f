//! Several engines on one store, and how one leaves.

use crate::rig::*;
use futures_util::future::join_all;

#[tokio::test]
async fn eight_nodes_that_start_together_run_each_job_once() {
    let rig = Rig::new();
    let engines = join_all((0..8).map(|_| rig.open(2))).await;
    join_all((0..8).map(|node| engines[node].submit_all((0..500).map(move |n| job("echo", node as u64 * 500 + n)))))
        .await;
    engines[0].put(Submission::task("echo").items(4_000..8_000)).await;
    until(async || engines[0].places().await == (0, 0)).await;
    let mut started = rig.started.all();
    started.sort_unstable();
    assert!(started.into_iter().eq(0..8_000));
    assert_eq!(engines[7].nodes().await.unwrap().len(), 8);
}

#[tokio::test]
async fn node_takes_only_the_tasks_that_it_knows() {
    let rig = Rig::new();
    let engine = rig.builder(1).task(Task::elsewhere("far")).open().await.unwrap();
    let id = engine.put(job("far", 1)).await;
    engine.outcome(job("echo", 2)).await;
    assert!(engine.job(id).await.unwrap().waiting.unwrap().contains("no live node knows task far"));
    let _other = rig.bare().task(Task::blocking("far", |n: u64, _| Ok(n + 1))).open().await.unwrap();
    assert_eq!(engine.value::<u64>(id).await.unwrap(), 2);
}

#[tokio::test]
async fn busy_silent_handler_that_lasts_twenty_leases_runs_once() {
    let (rig, lease) = (Rig::new(), Duration::from_millis(400));
    let open = || {
        let started = rig.started.clone();
        let task = Task::handler("busy", move |n: u64, _| {
            started.push(n);
            let began = std::time::Instant::now();
            while began.elapsed() < lease * 20 {
                std::hint::spin_loop();
            }
            async { Ok(()) }
        });
        rig.bare().lease(lease).task(task).open()
    };
    let (engine, _standby) = (open().await.unwrap(), open().await.unwrap());
    assert_eq!((engine.outcome(job("busy", 1)).await.attempts, rig.started.all()), (1, vec![1]));
}

#[tokio::test]
async fn shutdown_drains_then_hands_back_the_rest_free_of_charge() {
    let rig = Rig::new();
    let (engine, client) = (rig.open(2).await, rig.open(0).await);
    let id = engine.put(Submission::task("gated").items(1..=4)).await;
    rig.until_started(2).await;
    let drain = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        rig.let_through(1);
        until(async || client.job(id).await.unwrap().items.done == 1).await;
        engine.interrupt();
    };
    tokio::join!(engine.shutdown(HOUR), drain).0.unwrap();
    let info = client.job(id).await.unwrap();
    assert_eq!((info.phase, info.items.waiting, info.items.failed), (Phase::Executing, 3, 0));
    assert_eq!((client.nodes().await.unwrap(), rig.started.all().len()), (vec![], 2));
    assert_eq!(engine.refusal(job("echo", 1)).await.code(), ErrorCode::Unavailable);
}

#[tokio::test]
async fn abort_from_another_engine_stops_the_attempt() {
    let rig = Rig::new();
    let (_node, client) = (rig.open(1).await, rig.open(0).await);
    let id = client.put(job("gated", 1)).await;
    rig.until_started(1).await;
    assert_eq!(client.phase(id).await, Phase::Executing);
    client.abort(id).await.unwrap();
    assert_eq!(client.outcome(job("echo", 2)).await.phase, Phase::Completed);
    assert_eq!(client.places().await, (0, 0));
}

#[tokio::test]
async fn dropping_the_last_handle_makes_the_node_leave() {
    let rig = Rig::new();
    let client = rig.open(0).await;
    drop(rig.open(1).await);
    until(async || client.nodes().await.unwrap().is_empty()).await;
}
