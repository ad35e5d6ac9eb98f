//! What an application can hang on the engine.

use crate::rig::*;

#[tokio::test]
async fn wrapper_goes_around_every_attempt_and_hands_it_a_context() {
    let (rig, log) = (Rig::new(), Log::<String>::default());
    let task = Task::blocking("traced", |n: u64, context| {
        context.state::<Log<String>>()?.push(format!("run in span {}", context.state::<u64>()?));
        if n == 2 { Err("no".into()) } else { Ok(()) }
    });
    let wrapper = |context: &Context, next: Next<'_>| {
        let log = context.state::<Log<String>>().unwrap();
        log.push(format!("before, with a span: {}", context.state::<u64>().is_ok()));
        let ran = next.with(context.item() * 10).run();
        log.push(format!("after, failed: {}", ran.failure().is_some()));
        ran
    };
    let engine = rig.bare().slots(1).state(log.clone()).task(task).wrap(wrapper).open().await.unwrap();
    engine.outcome(Submission::task("traced").items([1, 2])).await;
    let before = "before, with a span: false";
    assert_eq!(
        log.all(),
        [before, "run in span 10", "after, failed: false", before, "run in span 20", "after, failed: true"]
    );
}

#[tokio::test]
async fn idle_hook_is_called_when_the_queue_empties_and_its_work_is_run() {
    let (rig, calls) = (Rig::new(), Log::default());
    let (log, started) = (calls.clone(), rig.started.clone());
    let hook = move |engine: Engine| {
        log.push(started.all());
        let is_first = log.all().len() == 1;
        async move {
            assert!(is_first, "a hook that panics harms nothing");
            engine.put(job("echo", 3)).await;
        }
    };
    let engine = rig.builder(1).on_idle(hook).open().await.unwrap();
    engine.submit_all([job("echo", 1), job("echo", 2)]).await.unwrap();
    until(async || calls.all().len() == 2).await;
    assert_eq!(calls.all(), [vec![1, 2], vec![1, 2, 3]]);
    assert_eq!(engine.outcome(job("echo", 4)).await.phase, Phase::Completed);
}

#[tokio::test]
async fn stream_has_every_phase_change_of_every_process_in_order() {
    let rig = Rig::new();
    let (engine, observer) = (rig.open(1).await, rig.open(0).await);
    let mut changes = observer.changes();
    let id = engine.put(job("echo", 1).pending()).await;
    engine.run(id).await.unwrap();
    engine.end(id).await;
    engine.remove(id).await.unwrap();
    for phase in [Some(Phase::Pending), Some(Phase::Queued), Some(Phase::Executing), Some(Phase::Completed), None] {
        let change = changes.next().await.unwrap();
        assert_eq!((change.job, change.phase), (id, phase));
    }
}

#[tokio::test]
async fn handler_can_submit_further_jobs() {
    let rig = Rig::new();
    let task =
        Task::handler(
            "parent",
            |n: u64, context| async move { Ok(context.engine()?.submit(job("echo", n)).await?.id) },
        );
    let engine = rig.builder(1).task(task).open().await.unwrap();
    let child = engine.value::<JobId>(engine.put(job("parent", 9)).await).await.unwrap();
    assert_eq!(engine.value::<u64>(child).await.unwrap(), 9);
}
