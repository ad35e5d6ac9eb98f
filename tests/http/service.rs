//! A server with the tasks of this folder's `towpath.toml`, and the requests that many tests make.

pub use crate::support::wire::Wire;

use crate::support::Sandbox;
use crate::support::server::{Reply, Server};
use serde_json::{Value, json};

pub const JOBS: &str = "/api/v1/jobs";

pub struct Service {
    pub server: Server,
    pub sandbox: Sandbox,
    /// The token of an owner who is no admin.
    pub alice: String,
}

impl Service {
    pub fn start() -> Self {
        Self::with_settings("")
    }

    /// `settings` are the lines of `[server]`.
    pub fn with_settings(settings: &str) -> Self {
        let sandbox = sandbox(settings);
        Self { alice: sandbox.token("alice"), server: sandbox.serve("-j 4"), sandbox }
    }

    pub fn restart(self) -> Self {
        Self { server: self.sandbox.serve_again(self.server), ..self }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.server.get(path).token(&self.alice).send()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.server.post(path).token(&self.alice).json(&body).send()
    }

    /// Submits a job as Alice, and gives its address.
    #[track_caller]
    pub fn submit(&self, job: Value) -> String {
        address(&self.post(JOBS, job).is(201).json())
    }

    /// Submits a job as Alice, and gives its output.
    #[track_caller]
    pub fn output(&self, job: Value) -> String {
        self.get(&format!("{}/output?wait=60", self.submit(job))).is(200).text()
    }

    #[track_caller]
    pub fn ended(&self, job: &str) -> Value {
        self.get(&format!("{job}?wait=60")).is(200).json()
    }

    /// Submits a job that runs until the file `gate` exists, and waits for it to start.
    #[track_caller]
    pub fn running(&self, gate: &str) -> String {
        let job = self.submit(json!({"task": "gate", "params": {"file": gate}}));
        assert_eq!(self.get(&format!("{job}?wait=60&phase=QUEUED")).json()["phase"], "EXECUTING");
        job
    }

    #[track_caller]
    pub fn phase(&self, job: &str) -> Value {
        self.get(job).is(200).json()["phase"].take()
    }

    /// The ids of all jobs, as an admin sees them.
    pub fn all_ids(&self) -> Vec<u64> {
        ids(&self.server.get(JOBS).token(&self.server.admin).send().json()["jobs"])
    }
}

pub fn sandbox(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("towpath.toml", format!("{}\n[server]\n{settings}\n", include_str!("towpath.toml")));
    sandbox
}

pub fn say(text: &str) -> Value {
    json!({"task": "say", "params": {"text": text}})
}

/// A request with further fields.
pub fn with(mut job: Value, more: Value) -> Value {
    job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    job
}

pub fn address(job: &Value) -> String {
    format!("{JOBS}/{}", job["id"].to_string().trim_matches('"'))
}

pub fn ids(jobs: &Value) -> Vec<u64> {
    jobs.as_array().unwrap().iter().map(|job| job["id"].as_u64().unwrap()).collect()
}
