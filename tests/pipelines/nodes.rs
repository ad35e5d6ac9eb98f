//! Pipelines and rate limits on real node processes, some of which are killed.

use crate::fixture::{output, reaches, until};
use crate::support::{Process, Sandbox, Signal, wait_until};
use towpath::{Engine, JobId, JobInfo, Phase};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/pipeline");

async fn observer(sandbox: &Sandbox) -> Engine {
    Engine::builder(sandbox.store()).slots(0).open().await.unwrap()
}

fn kill(node: Process) {
    node.signal(Signal::KILL);
    node.finish();
}

#[test]
fn example_gives_the_same_bytes_as_its_shell_script() {
    let sandbox = Sandbox::new();
    let _node = sandbox.start_sh(&format!("cd '{EXAMPLE}' && exec towpath work"));
    let piped = sandbox.sh(&format!("cd '{EXAMPLE}' && towpath submit --file pipeline.toml --wait")).ok();
    assert_eq!(piped.lines().count(), 20);
    assert_eq!(piped, sandbox.sh(&format!("'{EXAMPLE}/plain.sh'")).ok());
}

#[tokio::test]
async fn example_gives_the_same_bytes_when_its_nodes_are_killed_along_the_way() {
    let sandbox = Sandbox::new();
    let every_word = include_str!("../../examples/pipeline/pipeline.toml").replace("lines = 20", "lines = 1000000");
    sandbox.write("pipeline.toml", every_word);
    sandbox.run(&format!("submit --config '{EXAMPLE}/towpath.toml' --file pipeline.toml")).ok();
    let engine = observer(&sandbox).await;
    type IsReached = fn(&JobInfo) -> bool;
    let moments: [(u64, IsReached); 7] = [
        (1, |split| split.started.is_some()),
        (1, |split| split.ended.is_some()),
        (2, |map| map.items.done >= 20),
        (2, |map| map.items.done >= 100),
        (2, |map| map.ended.is_some()),
        (3, |gather| gather.started.is_some()),
        (3, |gather| gather.ended.is_some()),
    ];
    let start = || sandbox.start(&format!("work -j 2 --config '{EXAMPLE}/towpath.toml'"));
    for (job, has_come) in moments {
        let nodes = [start(), start()];
        until(&engine, JobId(job), |job| has_come(job.unwrap())).await;
        nodes.into_iter().for_each(kill);
    }
    let _node = start();
    let plain = sandbox.sh(&format!("'{EXAMPLE}/plain.sh' ../../src 1000000")).ok();
    assert!(plain.lines().count() > 1_000 && output(&engine, JobId(4)).await == plain);
    assert!(engine.load().await.unwrap().total.totals.takeovers > 0);
}

#[tokio::test]
async fn each_line_becomes_one_item_though_feeding_is_killed_and_paused() {
    const LINES: u64 = 1_000_000;
    let sandbox = Sandbox::new();
    // The second step asks for a device that no node has, so that it is fed but not run.
    let tasks =
        format!("tasks.count.command = ['seq', '{LINES}']\ntasks.use = {{ command = ['true'], needs.gpu = 1 }}");
    sandbox.write("towpath.toml", tasks);
    sandbox.write("pipeline.toml", "steps.a.task = 'count'\nsteps.b = { task = 'use', items.from = 'a' }");
    sandbox.run("submit --file pipeline.toml").ok();
    let (engine, step, mut fed) = (observer(&sandbox).await, JobId(2), 0);
    for _ in 0..3 {
        let node = sandbox.start("work");
        until(&engine, step, |job| job.unwrap().items.total > fed || fed == LINES).await;
        kill(node);
        fed = engine.job(step).await.unwrap().items.total;
    }
    let _node = sandbox.start("work");
    until(&engine, step, |job| job.unwrap().items.total > fed || fed == LINES).await;
    engine.pause(step).await.unwrap();
    engine.resume(step).await.unwrap();
    until(&engine, step, |job| job.unwrap().waiting.as_ref().unwrap().contains("gpu=1")).await;

    let mut seen = 0;
    while let page =
        engine.items(step, towpath::ItemFilter { after: seen, limit: 10_000, ..Default::default() }).await.unwrap()
        && !page.is_empty()
    {
        for item in page {
            seen += 1;
            assert_eq!(item.input, seen.to_string());
        }
    }
    assert_eq!(seen, LINES);
}

#[tokio::test]
async fn fifty_a_second_over_three_nodes_starts_450_to_550_items_in_any_ten_seconds() {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", "[tasks.stamp]\ncommand = ['touch', 'started/{}']\nrate = '50/s'");
    std::fs::create_dir(sandbox.path("started")).unwrap();
    let _nodes = [(); 3].map(|()| sandbox.start("work -j 2"));
    wait_until("all three have joined", || sandbox.json("nodes").as_array().unwrap().len() == 3);
    sandbox.run("submit stamp --range 1-650").ok();
    reaches(&observer(&sandbox).await, JobId(1), Phase::Completed).await;

    let files = std::fs::read_dir(sandbox.path("started")).unwrap();
    let starts = files.map(|file| file.unwrap().metadata().unwrap().modified().unwrap()).collect();
    let windows = crate::fixture::per_window(starts, std::time::Duration::from_secs(10));
    let (fewest, most) = (windows.iter().min().unwrap(), windows.iter().max().unwrap());
    println!("from {fewest} to {most} starts in ten seconds");
    assert!(450 <= *fewest && *most <= 550);
}
