//! Items as numbered clients, each with its own lease and saved state.

use crate::rig::*;
use std::io::Write;

/// Counts to its input, saving each step, and fails once after writing past the checkpoint of step 2.
fn counter() -> Task {
    Task::handler("count", |limit: u32, context| async move {
        let mut steps = context.result("steps.txt")?;
        let first = context.restored()?.unwrap_or(0);
        for step in first..limit {
            write!(steps, "{step} ")?;
            if step == 2 && context.attempt() == 1 {
                return Err("stumbled".into());
            }
            context.checkpoint(&(step + 1)).await?;
        }
        Ok((first, context.params::<String>()?, context.item()))
    })
}

#[tokio::test]
async fn each_item_has_its_own_state_fresh_or_last_saved_and_sees_the_shared_job() {
    let rig = Rig::new();
    let engine = rig.bare().task(counter().policy(no_backoff()).retries(1)).open().await.unwrap();
    let id = engine.put(Submission::task("count").params("shared").items([2, 5])).await;
    assert_eq!(
        engine.values::<(u32, String, u64)>(id).await.unwrap(),
        [(0, "shared".into(), 1), (2, "shared".into(), 2)]
    );
}

#[tokio::test]
async fn work_since_the_checkpoint_is_repeated_but_its_results_are_not() {
    let rig = Rig::new();
    let engine = rig.bare().task(counter()).open().await.unwrap();
    let id = engine.outcome(Submission::task("count").params("").items([5])).await.id;
    engine.retry(id).await.unwrap();
    engine.end(id).await;
    let steps = engine.read(id, 1, Source::Result("steps.txt".into())).await.unwrap();
    assert_eq!(steps.bytes().await.unwrap(), b"0 1 2 3 4 ");
}

#[tokio::test]
async fn standby_takes_over_from_the_last_state_under_a_higher_fence_and_the_same_key() {
    let (rig, seen) = (Rig::new(), Log::default());
    let task = || {
        let seen = seen.clone();
        Task::handler("relay", move |(): (), context| {
            let seen = seen.clone();
            async move {
                let restored = context.restored::<u32>()?;
                context.checkpoint(&100).await?;
                seen.push((restored, context.fence(), context.idempotency_key()));
                if restored.is_none() {
                    context.cancelled().await;
                }
                Ok(())
            }
        })
    };
    let first = rig.bare().task(task()).open().await.unwrap();
    let id = first.put(Submission::task("relay")).await;
    let standby = rig.bare().task(task()).open().await.unwrap();
    until(async || seen.all().len() == 1).await;
    first.shutdown(NOW).await.unwrap();
    assert_eq!(standby.end(id).await.phase, Phase::Completed);
    let [before, after] = seen.all().try_into().unwrap();
    assert_eq!((before.0, after.0, before.2), (None, Some(100), after.2));
    assert!(before.1 < after.1);
}

#[tokio::test]
async fn saving_needs_the_lease_and_work_can_ask_whether_it_holds_it() {
    let (rig, contexts) = (Rig::new(), Log::default());
    let kept = contexts.clone();
    let task = Task::blocking("leak", move |_: u64, context| {
        kept.push(context.clone());
        if context.attempt() == 1 {
            context.blocking_checkpoint(&"held")?;
            return Err("first try".into());
        }
        Ok((context.holds_lease(), context.restored::<String>()?))
    });
    let engine = rig.bare().task(task).open().await.unwrap();
    let id = engine.outcome(job("leak", 1)).await.id;
    let stale = contexts.all().remove(0);
    assert!(!stale.holds_lease() && stale.is_cancelled());
    assert_eq!(stale.checkpoint(&"stale").await.unwrap_err().code(), ErrorCode::LeaseLost);
    engine.retry(id).await.unwrap();
    assert_eq!(engine.value::<(bool, String)>(id).await.unwrap(), (true, "held".into()));
}

#[tokio::test]
async fn progress_shows_while_the_attempt_runs() {
    let rig = Rig::new();
    let task = Task::handler("slow", |(): (), context| async move {
        context.progress(0.25);
        context.cancelled().await;
        Ok(())
    });
    let engine = rig.bare().task(task).open().await.unwrap();
    let id = engine.put(Submission::task("slow")).await;
    until(async || engine.job(id).await.unwrap().progress == 0.25).await;
    assert_eq!(engine.item(id, 1).await.progress, Some(0.25));
}
