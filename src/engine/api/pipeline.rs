//! Submitting a pipeline.

use super::Upload;
use super::submit::Batch;
use crate::engine::ledger::Ledger;
use crate::engine::turn::submit::NewJob;
use crate::engine::{Engine, Submission};
use crate::model::pipeline::feed::{Feed, Feeds};
use crate::model::pipeline::{FileSource, ItemSource, Planned};
use crate::model::task::param_of_upload;
use crate::model::{Caller, Content, Error, InputKind, JobId, Link, NamedResult, Pipeline, Result};
use crate::model::{StepJob, SubmittedPipeline};
use std::{fs::File, path::Path, sync::Arc};

/// The start of the name of a session that the pipeline does not name.
const SESSION_PREFIX: &str = "pipeline-";

impl Engine {
    /// Checks a pipeline as a whole, and submits a job for each step: all of them in one commit, or none.
    ///
    /// Only a trusted caller can name local files. Each job's label is the name of its step.
    pub async fn submit_pipeline(&self, pipeline: &Pipeline) -> Result<SubmittedPipeline> {
        self.check_pipeline(pipeline)?;
        let mut uploads = Vec::new();
        for file in pipeline.local_files() {
            let upload = self.upload_local(&file.upload_name, file.path).await;
            uploads.push(upload.map_err(|error| file.blame(error))?);
        }
        self.submit_pipeline_with(pipeline, uploads).await
    }

    pub(crate) fn check_pipeline<'a>(&self, pipeline: &'a Pipeline) -> Result<Vec<Planned<'a>>> {
        let plan = pipeline.plan()?;
        for planned in &plan {
            let task = self.known(&planned.step.task).map_err(|error| planned.blame("task", error))?;
            planned.check(&task.declaration, self.item_kind(planned, &plan).as_ref(), &self.caller)?;
        }
        Ok(plan)
    }

    async fn upload_local(&self, name: &str, path: &Path) -> Result<Upload> {
        if self.caller != Caller::Trusted {
            return Err(Error::forbidden("only whoever writes to the store may name a local file"));
        }
        let path = path.to_owned();
        let open = move || File::open(&path).map_err(|why| Error::invalid(format!("cannot read {path:?}: {why}")));
        self.upload(name, self.unblocked(open).await?).await
    }

    /// Takes an upload named `STEP/PARAMETER/…` for each path that the pipeline gives, and reads no path.
    pub(crate) async fn submit_pipeline_with(
        &self,
        pipeline: &Pipeline,
        mut uploads: Vec<Upload>,
    ) -> Result<SubmittedPipeline> {
        let plan = self.check_pipeline(pipeline)?;
        let mut batch = Batch::default();
        for planned in &plan {
            let mut submission = self.step_submission(planned, &plan, &mut uploads)?;
            submission = submission.session(pipeline.session.as_deref().unwrap_or(SESSION_PREFIX));
            if let Some(folder) = &pipeline.folder {
                submission = submission.folder(folder);
            }
            if planned.after.is_empty() {
                submission = pipeline.after.iter().copied().fold(submission, Submission::after);
                submission = pipeline.delay.iter().map(|delay| delay.0).fold(submission, Submission::delay);
                submission = pipeline.at.into_iter().fold(submission, Submission::at);
            }
            batch.append(self.prepare([submission]).map_err(|error| planned.blame("", error))?);
        }
        if let Some(stray) = uploads.first() {
            return Err(Error::invalid(format!("no step takes the upload {:?}", stray.name())));
        }
        let session = pipeline.session.clone();
        let follows_steps: Vec<_> = plan.iter().map(|planned| !planned.after.is_empty()).collect();
        self.commit_batch(batch, move |ledger, jobs, caller| {
            submit_steps(ledger, jobs, &follows_steps, caller, session.clone())
        })
        .await
    }

    /// A handler's output is JSON, and any other stream is text.
    fn item_kind(&self, planned: &Planned<'_>, plan: &[Planned<'_>]) -> Option<InputKind> {
        let is_json = match planned.step.items.as_ref()? {
            ItemSource::Listed(items) => !items.iter().all(serde_json::Value::is_string),
            ItemSource::Link(link) => {
                let source = plan.iter().find(|other| other.name == link.from)?;
                link.result.is_none() && self.known(&source.step.task).ok()?.declaration.command.is_none()
            }
        };
        Some(if is_json { InputKind::Json } else { InputKind::Text })
    }

    /// Until the turn, a step's place in the plan stands for its job.
    fn step_submission(
        &self,
        planned: &Planned<'_>,
        plan: &[Planned<'_>],
        uploads: &mut Vec<Upload>,
    ) -> Result<Submission> {
        let step = planned.step;
        let feed = |link: &Link| {
            let place = plan.iter().take_while(|other| other.name != link.from).count();
            Feed { job: JobId(place as u64), result: link.result.clone() }
        };
        let mut submission = Submission::task(&step.task).params(&step.params).policy(step.policy.clone());
        submission = planned.after.iter().fold(submission, |it, place| it.after(JobId(*place as u64)));
        let mut feeds = Feeds { items: None, files: Vec::new(), is_trusted: self.caller == Caller::Trusted };
        match step.items.as_ref().zip(self.item_kind(planned, plan)) {
            Some((ItemSource::Link(link), kind)) => {
                feeds.items = Some(feed(link));
                submission = submission.raw_items(kind, Vec::new());
            }
            Some((ItemSource::Listed(items), InputKind::Json)) => submission = submission.items(items),
            Some((ItemSource::Listed(items), kind)) => {
                let texts = items.iter().filter_map(|item| Some(item.as_str()?.to_owned().into()));
                submission = submission.raw_items(kind, texts.collect());
            }
            None => {}
        }
        for (name, source) in step.named_files() {
            submission = match source {
                FileSource::Path(_) => {
                    let part = format!("{}/{}", planned.name, param_of_upload(&name));
                    let is_it = |upload: &mut Upload| upload.name().split('/').take(2).eq(part.split('/'));
                    let why = format!("a path cannot stand for a file here; upload it as a part named {part}");
                    let upload = uploads.extract_if(.., is_it).next();
                    submission.upload(upload.ok_or_else(|| planned.blame("files", Error::invalid(why)))?.renamed(name))
                }
                FileSource::Link(link) => {
                    feeds.files.push((name.clone(), feed(link)));
                    submission.with(|options| options.spec.uploads.push(NamedResult::new(name, Content::default())))
                }
            };
        }
        let feeds = (feeds.items.is_some() || !feeds.files.is_empty()).then(|| feeds.into());
        Ok(submission.label(planned.name).with(|options| options.spec.feeds = feeds))
    }
}

/// A job that follows steps names them by their places. The others name jobs that already exist.
fn submit_steps(
    ledger: &mut Ledger,
    jobs: &[NewJob],
    follows_steps: &[bool],
    caller: &Caller,
    session: Option<String>,
) -> Result<SubmittedPipeline> {
    let first = ledger.next_job_id();
    let session = session.unwrap_or_else(|| format!("{SESSION_PREFIX}{first}"));
    let mut steps = Vec::new();
    for (job, follows_steps) in jobs.iter().zip(follows_steps) {
        let mut job = job.clone();
        let spec = Arc::make_mut(&mut job.spec);
        if *follows_steps {
            let linked = spec.feeds.iter_mut().flat_map(|feeds| feeds.all_mut()).map(|feed| &mut feed.job);
            spec.after.iter_mut().chain(linked).for_each(|place| *place = first.plus(place.0));
        }
        spec.session = Some(session.clone());
        let (name, after) = (spec.label.clone().unwrap_or_default(), spec.after.clone());
        steps.push(StepJob { name, id: ledger.submit(&job, caller)?.id, after });
    }
    Ok(SubmittedPipeline { session, steps })
}
