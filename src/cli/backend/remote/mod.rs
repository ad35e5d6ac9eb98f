//! An engine on a server, reached through the JSON API. Each method means what the engine's own does.

mod client;
mod submit;
mod watch;

pub(super) use watch::RemoteWatch;

use crate::http::api::wire::*;
use crate::model::task::Declaration;
use crate::model::{
    Error, ErrorCode, InputState, ItemInfo, JobId, JobInfo, Load, NodeInfo, Policy, Result, Submitted, Timestamp,
    TokenInfo,
};
use crate::{ItemFilter, JobFilter, Source, Termination};
use bytes::Bytes;
use client::Client;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Response};
use serde::{Serialize, de::DeserializeOwned, de::IgnoredAny};
use std::{fmt::Display, path::Path, sync::Arc};

pub(crate) struct Remote(Client);

pub(crate) struct RemoteDownload(Response);

impl Remote {
    pub fn new(server: &str) -> Result<Self> {
        Client::new(server).map(Self)
    }

    async fn get<T: DeserializeOwned>(&self, path: impl Display, query: &impl Serialize) -> Result<T> {
        self.0.json(self.0.request(Method::GET, path).query(query)).await
    }

    async fn post<T: DeserializeOwned>(&self, path: impl Display, body: &impl Serialize) -> Result<T> {
        self.0.json(self.0.request(Method::POST, path).json(body)).await
    }

    async fn tell<T: DeserializeOwned>(&self, id: JobId, verb: &str) -> Result<T> {
        self.0.json(self.0.request(Method::POST, format_args!("jobs/{id}/{verb}"))).await
    }

    /// As much of the declaration as the server gives out, which is not its command.
    pub async fn task(&self, name: &str) -> Result<Option<Arc<Declaration>>> {
        match self.get(format!("tasks/{}", escaped(name)), &()).await {
            Ok(TaskInfo { name, params, columns, .. }) => {
                Ok(Some(Declaration { name: name.into(), params, columns, ..Declaration::default() }.into()))
            }
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn watch(&self, id: JobId) -> RemoteWatch {
        RemoteWatch::new(self.0.clone(), id)
    }

    pub async fn job(&self, id: JobId) -> Result<JobInfo> {
        self.get(format!("jobs/{id}"), &()).await
    }

    pub async fn wait(&self, id: JobId) -> Result<JobInfo> {
        let query = WaitQuery { wait: Some(crate::http::bounds::LONGEST_WAIT.into()), phase: None };
        loop {
            let job: JobInfo = self.get(format!("jobs/{id}"), &query).await?;
            if job.phase.is_finished() {
                return Ok(job);
            }
        }
    }

    pub async fn jobs(&self, filter: JobFilter) -> Result<Vec<JobInfo>> {
        let JobFilter { phases, task, owner, session, created_after, before, limit } = filter;
        let (phase, limit) = (Some(Commas(phases)), Some(limit));
        self.list(JobQuery { phase, task, owner, session, created_after, before, limit, ..JobQuery::default() }).await
    }

    pub async fn named(&self, name: &str) -> Result<Option<JobId>> {
        Ok(self.list(JobQuery { name: Some(name.into()), ..JobQuery::default() }).await?.pop().map(|job| job.id))
    }

    pub async fn newest_from(&self, folder: &Path) -> Result<Option<JobId>> {
        Ok(self.list(JobQuery { folder: Some(spelled(folder)), ..JobQuery::default() }).await?.pop().map(|job| job.id))
    }

    async fn list(&self, query: JobQuery) -> Result<Vec<JobInfo>> {
        self.get("jobs", &query).await.map(|page: JobPage| page.jobs)
    }

    pub async fn items(&self, id: JobId, filter: ItemFilter) -> Result<Vec<ItemInfo>> {
        let ItemFilter { states, numbers, after, limit } = filter;
        let query = ItemQuery {
            state: Some(Commas(states)),
            item: Some(Commas(numbers)),
            after: Some(after),
            limit: Some(limit),
        };
        self.get(format!("jobs/{id}/items"), &query).await.map(|page: ItemPage| page.items)
    }

    pub async fn inputs(&self, id: JobId, after: u64, limit: usize) -> Result<Vec<Bytes>> {
        let page: InputPage =
            self.get(format!("jobs/{id}/input"), &InputQuery { after: Some(after), limit: Some(limit) }).await?;
        Ok(page.raw_items.into_iter().map(|item| item.0).collect())
    }

    pub async fn read(&self, id: JobId, item: u64, source: Source) -> Result<RemoteDownload> {
        let path = match source {
            Source::Input => format!("items/{item}/input"),
            Source::Output => format!("items/{item}/output"),
            Source::Log => format!("items/{item}/log"),
            Source::Result(name) => format!("items/{item}/results/{}", escaped(&name)),
            Source::Upload(name) => format!("uploads/{}", escaped(&name)),
        };
        self.0.send(self.0.request(Method::GET, format!("jobs/{id}/{path}"))).await.map(RemoteDownload)
    }

    pub async fn load(&self) -> Result<Load> {
        self.get("load", &()).await
    }

    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        self.get("nodes", &()).await
    }

    pub async fn schedules(&self) -> Result<Vec<crate::ScheduleInfo>> {
        self.get("schedules", &()).await
    }

    pub async fn add_raw_items(&self, id: JobId, items: Vec<Bytes>) -> Result<u64> {
        let more = MoreItems { items: None, raw_items: Some(&submit::raw_items(&items)?) };
        self.post(format!("jobs/{id}/items"), &more).await.map(|answer: ItemTotal| answer.total)
    }

    pub async fn set_input(&self, id: JobId, state: InputState) -> Result<()> {
        self.0
            .send(self.0.request(Method::PUT, format!("jobs/{id}/input")).json(&InputChange { state }))
            .await
            .map(drop)
    }

    pub async fn amend(&self, id: JobId, policy: Policy) -> Result<()> {
        self.0.send(self.0.request(Method::PATCH, format!("jobs/{id}/policy")).json(&policy)).await.map(drop)
    }

    pub async fn run(&self, id: JobId) -> Result<Submitted> {
        self.tell(id, "run").await
    }

    pub async fn pause(&self, id: JobId) -> Result<()> {
        self.tell::<IgnoredAny>(id, "pause").await.map(drop)
    }

    pub async fn resume(&self, id: JobId) -> Result<()> {
        self.tell::<IgnoredAny>(id, "resume").await.map(drop)
    }

    pub async fn retry(&self, id: JobId) -> Result<()> {
        self.tell::<IgnoredAny>(id, "retry").await.map(drop)
    }

    pub async fn abort(&self, id: JobId) -> Result<()> {
        self.tell::<IgnoredAny>(id, "abort").await.map(drop)
    }

    pub async fn remove(&self, id: JobId) -> Result<()> {
        self.0.send(self.0.request(Method::DELETE, format!("jobs/{id}"))).await.map(drop)
    }

    pub async fn terminate(&self, which: Termination) -> Result<Vec<JobId>> {
        let request = match which {
            Termination::Session(name) => TerminateRequest { session: Some(name), all: false, waiting: false },
            _ => TerminateRequest { session: None, all: true, waiting: which == Termination::RunningAndWaiting },
        };
        self.post("terminate", &request).await.map(|answer: Stopped| answer.stopped)
    }

    pub async fn prune(&self, filter: JobFilter, ended_before: Option<Timestamp>) -> Result<u64> {
        let JobFilter { phases, task, owner, session, .. } = filter;
        let request = PruneRequest { ended_before, all: ended_before.is_none(), phases, task, owner, session };
        self.post("prune", &request).await.map(|answer: Deleted| answer.deleted)
    }

    pub async fn create_token(&self, name: &str, admin: bool) -> Result<String> {
        self.post("tokens", &TokenRequest { name: name.into(), admin }).await.map(|new: NewToken| new.token)
    }

    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.get("tokens", &()).await
    }

    pub async fn revoke_tokens(&self, id_or_name: &str) -> Result<Vec<TokenInfo>> {
        self.0.json(self.0.request(Method::DELETE, format!("tokens/{}", escaped(id_or_name)))).await
    }
}

impl RemoteDownload {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.0
            .chunk()
            .await
            .map_err(|error| Error::failed(format!("a download was cut short: {}", client::cause(&error))))
    }
}

fn escaped(name: &str) -> impl Display {
    utf8_percent_encode(name, NON_ALPHANUMERIC)
}

/// The same path on two machines is two folders.
fn spelled(folder: &Path) -> String {
    format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), folder.display())
}
