//! Filters and pages.

use crate::rig::*;

#[tokio::test]
async fn every_filter_pages_through_exactly_the_jobs_that_match() {
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(11));
    let engine = rig.builder(2).task(Task::elsewhere("far")).open().await.unwrap();
    for task in ["echo", "fail", "far", "gated", "far", "echo"] {
        let jobs = (0..120).map(|n| match random.u8(..8) {
            0 => job(task, n).pending(),
            1 => job(task, n).delay(HOUR),
            2 => job(task, n).owner("survey").session("night"),
            _ => job(task, n),
        });
        let ids = engine.submit_all(jobs).await.unwrap();
        if task == "far" {
            engine.abort(ids[60].id).await.unwrap();
        }
    }
    // Both slots are stuck, so nothing changes any more.
    until(async || {
        let running = engine.jobs(JobFilter { phases: vec![Phase::Executing], ..JobFilter::default() }).await.unwrap();
        running.len() == 2 && running.iter().all(|job| job.task.as_deref() == Some("gated"))
    })
    .await;
    let all = engine.jobs(JobFilter { limit: 1_000, ..JobFilter::default() }).await.unwrap();
    assert_eq!(all.len(), 720);
    for _ in 0..60 {
        let phases: Vec<_> = Phase::ALL.into_iter().filter(|_| random.u8(..4) == 0).collect();
        let mut pick = |names: &[&str]| names.get(random.usize(..names.len() * 2)).map(|name| name.to_string());
        let (task, owner, session) = (pick(&["echo", "far", "gated"]), pick(&["survey"]), pick(&["night"]));
        let matches = |job: &&JobInfo| {
            let pairs = [(&task, &job.task), (&owner, &job.owner), (&session, &job.session)];
            (phases.is_empty() || phases.contains(&job.phase))
                && pairs.iter().all(|(wanted, has)| wanted.is_none() || wanted == has)
        };
        let expected: Vec<_> = all.iter().filter(matches).map(|job| job.id).collect();
        let (mut filter, mut listed) =
            (JobFilter { phases, task, owner, session, limit: 37, ..JobFilter::default() }, Vec::new());
        while let page @ [_, ..] = engine.jobs(filter.clone()).await.unwrap().as_slice() {
            listed.extend(page.iter().map(|job| job.id));
            filter.before = listed.last().copied();
        }
        assert_eq!(listed, expected, "{filter:?}");
    }
    let counts = engine.load().await.unwrap().total.jobs;
    assert!(
        Phase::ALL.iter().all(|phase| counts[phase] == all.iter().filter(|job| job.phase == *phase).count() as u64)
    );
}

async fn listed(engine: &Engine, filter: JobFilter) -> Vec<JobInfo> {
    let (mut filter, mut jobs) = (JobFilter { limit: 7, ..filter }, Vec::new());
    while let page @ [.., last] = engine.jobs(filter.clone()).await.unwrap().as_slice() {
        filter.before = Some(last.id);
        jobs.extend_from_slice(page);
    }
    jobs.reverse();
    jobs
}

#[tokio::test]
async fn a_job_that_was_submitted_in_bulk_is_changed_and_removed_alone() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let submitted = engine.submit_all((0..100).map(|n| job("echo", n).key(n.to_string()))).await.unwrap();
    let ids: Vec<_> = submitted.iter().map(|it| it.id).collect();
    // The first, last and middle jobs of rows that they share.
    let (removed, replaced, aborted) = ([15, 46, 50], 70, 85);
    for n in removed {
        engine.remove(ids[n]).await.unwrap();
    }
    engine.put(job("echo", 7_000).key(replaced.to_string()).on_duplicate(OnDuplicate::Replace)).await;
    engine.abort(ids[aborted]).await.unwrap();

    let worker = rig.open(2).await;
    until(async || worker.places().await == (0, 0)).await;
    let completed = (0..100).filter(|n| !removed.contains(n) && *n != aborted);
    for task in [None, Some("echo".to_owned())] {
        let of = |phases| JobFilter { phases, task: task.clone(), ..JobFilter::default() };
        assert_eq!(listed(&engine, of(vec![])).await.len(), 97);
        assert_eq!(listed(&engine, of(vec![Phase::Aborted])).await[0].id, ids[aborted]);
        let jobs = listed(&engine, of(vec![Phase::Completed])).await;
        assert!(
            jobs.into_iter().map(|job| (job.id, job.key)).eq(completed.clone().map(|n| (ids[n], Some(n.to_string()))))
        );
    }
    for n in completed {
        assert_eq!(engine.value::<usize>(ids[n]).await.unwrap(), if n == replaced { 7_000 } else { n });
    }
}

#[tokio::test]
async fn queued_jobs_are_listed_whole_when_there_are_more_owners_than_a_page_holds() {
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(5));
    let engine = rig.open(0).await;
    let jobs = (0..300).map(|n| job("echo", n).owner(&random.u8(..30).min(20).to_string()));
    let submitted = engine.submit_all(jobs).await.unwrap();
    let queued = listed(&engine, JobFilter { phases: vec![Phase::Queued], ..JobFilter::default() }).await;
    assert!(queued.iter().map(|job| job.id).eq(submitted.iter().map(|it| it.id)));
}

#[tokio::test]
async fn items_are_listed_by_state() {
    let rig = Rig::new();
    let task = Task::handler("mixed", |n: u64, context| async move {
        match n {
            2 => Err("two".into()),
            4 => {
                context.progress(0.5);
                context.cancelled().await;
                Ok(())
            }
            _ => Ok(()),
        }
    });
    let engine = rig.bare().slots(1).task(task).open().await.unwrap();
    let id = engine.put(Submission::task("mixed").items(1..=6)).await;
    until(async || engine.item(id, 4).await.progress.is_some()).await;
    use ItemState::*;
    for (states, expected) in
        [(vec![Done], vec![1, 3]), (vec![Failed, Running], vec![2, 4]), (vec![Waiting], vec![5, 6])]
    {
        let items = engine.items(id, ItemFilter { states, ..ItemFilter::default() }).await.unwrap();
        assert_eq!(items.iter().map(|item| item.input.as_u64().unwrap()).collect::<Vec<_>>(), expected);
    }
}
