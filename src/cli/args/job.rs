//! The options that any new job takes, and the ways to name an existing one.

use super::policy::PolicyArgs;
use crate::cli::backend::{Backend, Order, Wanted};
use crate::cli::paths;
use crate::model::{Error, JobId, Pipeline, Policy, Result, Span, Timestamp};
use std::{convert::Infallible, str::FromStr};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Job")]
pub(crate) struct JobArgs {
    /// Name the job, so that this command line carries it on when it is run again
    #[arg(long)]
    name: Option<String>,
    /// Start afresh, even if a job has that name
    #[arg(long, requires = "name")]
    restart: bool,
    /// The session to join
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Do nothing if a job with this key is unfinished or cooling down
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Start once that job has completed
    #[arg(long, value_name = "JOB", help_heading = "Scheduling")]
    after: Vec<JobRef>,
    /// Start that much later
    #[arg(long, value_name = "TIME", conflicts_with = "at", help_heading = "Scheduling")]
    delay: Option<Span>,
    /// Start at that time, such as '2027-03-01 09:00'
    #[arg(long, value_name = "WHEN", value_parser = local_time, help_heading = "Scheduling")]
    at: Option<Timestamp>,
    /// If the queue is full, wait rather than exit with 75
    #[arg(long, help_heading = "Scheduling")]
    wait_for_room: bool,
}

fn local_time(text: &str) -> Result<Timestamp> {
    Timestamp::parse_in(text, &jiff::tz::TimeZone::system())
}

impl JobArgs {
    pub fn policy(&self) -> Policy {
        self.policy.policy()
    }

    pub async fn order(&self, backend: &Backend, work: Wanted) -> Result<Order> {
        Ok(Order {
            work,
            items: None,
            policy: self.policy(),
            key: self.key.clone(),
            session: self.session.clone(),
            name: self.name.clone(),
            restart: self.restart,
            after: JobRef::find_all(&self.after, backend).await?,
            delay: self.delay,
            at: self.at,
            wait_for_room: self.wait_for_room,
            folder: std::env::current_dir().ok(),
            memo: None,
        })
    }

    /// The pipeline with these options in place of its own.
    pub async fn applied_to(&self, mut pipeline: Pipeline, backend: &Backend) -> Result<Pipeline> {
        pipeline.steps.iter_mut().for_each(|(_, step)| step.policy = self.policy().or(&step.policy));
        pipeline.after.extend(JobRef::find_all(&self.after, backend).await?);
        Ok(Pipeline {
            session: self.session.clone().or(pipeline.session),
            delay: self.delay.or(pipeline.delay),
            at: self.at.or(pipeline.at),
            folder: std::env::current_dir().ok(),
            ..pipeline
        })
    }
}

/// A job as the user names it.
#[derive(Clone, Debug)]
pub(crate) enum JobRef {
    Id(JobId),
    Name(String),
    Last,
}

impl FromStr for JobRef {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.parse() {
            Ok(id) => Self::Id(JobId(id)),
            Err(_) if text == "last" => Self::Last,
            Err(_) => Self::Name(text.into()),
        })
    }
}

impl JobRef {
    pub async fn find(&self, backend: &Backend) -> Result<JobId> {
        let (found, missing) = match self {
            Self::Id(id) => return Ok(*id),
            Self::Name(name) => (backend.named(name).await?, format!("no job is named {name:?}")),
            Self::Last => {
                let folder = paths::folder(".".as_ref())?;
                (backend.newest_from(&folder).await?, format!("no job was started from {}", folder.display()))
            }
        };
        found.ok_or_else(|| Error::not_found(format!("{missing}; to list them all: towpath jobs")))
    }

    pub async fn find_all(jobs: &[Self], backend: &Backend) -> Result<Vec<JobId>> {
        let mut ids = Vec::new();
        for job in jobs {
            ids.push(job.find(backend).await?);
        }
        Ok(ids)
    }
}
