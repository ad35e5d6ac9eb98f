//! What a handle that acts for someone may see and do.

use crate::rig::*;

fn owner(engine: &Engine, name: &str) -> Engine {
    engine.acting_as(Caller::Owner(name.into()))
}

#[tokio::test]
async fn caller_supplies_the_context_of_a_request_and_reaches_only_its_own_jobs() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let (survey, archive) = (owner(&engine, "survey"), owner(&engine, "archive"));
    let mut changes = archive.changes();
    let id = survey.put(job("echo", 1).session("night").owner("archive")).await;
    assert_eq!(survey.job(id).await.unwrap().owner.as_deref(), Some("survey"));
    assert_eq!(archive.job(id).await.unwrap_err().code(), ErrorCode::NotFound);
    assert_eq!(archive.abort(id).await.unwrap_err().code(), ErrorCode::NotFound);
    assert_eq!(archive.refusal(job("echo", 1).after(id)).await.code(), ErrorCode::NotFound);
    assert_eq!(archive.jobs(JobFilter { owner: Some("survey".into()), ..JobFilter::default() }).await.unwrap(), []);
    assert_eq!(archive.terminate(Termination::Session("night".into())).await.unwrap(), []);
    let own = archive.put(job("echo", 2)).await;
    assert_eq!(changes.next().await.unwrap().job, own);
}

#[tokio::test]
async fn only_the_trusted_type_in_commands_and_only_admins_raise_priority() {
    let rig = Rig::new();
    let engine = rig.open(0).await;
    let admin = engine.acting_as(Caller::Admin("root".into()));
    let on_error = Policy { on_error: Some("true".into()), ..Policy::default() };
    for submission in [Submission::detached(Command::new(["true"])), job("echo", 1).policy(on_error)] {
        assert_eq!(admin.refusal(submission).await.code(), ErrorCode::Forbidden);
    }
    assert_eq!(owner(&engine, "survey").refusal(job("echo", 1).priority(1)).await.code(), ErrorCode::Forbidden);
    admin.put(job("echo", 1).priority(1)).await;
    assert_eq!(
        engine.acting_as(Caller::Anonymous(None)).refusal(job("echo", 1)).await.code(),
        ErrorCode::Unauthenticated
    );
}

#[tokio::test]
async fn hook_rules_on_submitting_reading_and_controlling() {
    let rig = Rig::new();
    let allows = |caller: &Caller, action: &Action<'_>| {
        *caller == Caller::Trusted || action.verb == Verb::Read && action.task == Some("echo")
    };
    let engine = rig.builder(0).authorize(allows).open().await.unwrap();
    let (shown, hidden) = (engine.put(job("echo", 1)).await, engine.put(job("fail", 1)).await);
    let auditor = engine.acting_as(Caller::Admin("auditor".into()));
    assert_eq!(auditor.jobs(JobFilter::default()).await.unwrap().iter().map(|job| job.id).collect::<Vec<_>>(), [shown]);
    for error in [
        auditor.job(hidden).await.unwrap_err(),
        auditor.abort(shown).await.unwrap_err(),
        auditor.refusal(job("echo", 1)).await,
    ] {
        assert_eq!(error.kind(), ErrorKind::Authorization);
    }
    assert_eq!(auditor.terminate(Termination::RunningAndWaiting).await.unwrap(), []);
}
