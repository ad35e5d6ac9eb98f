//! A server with this suite's tasks, and a browser's way of talking to it.

use crate::support::Sandbox;
use crate::support::server::{Call, Reply, Server};

pub struct Site {
    pub server: Server,
    pub sandbox: Sandbox,
}

impl Site {
    pub fn start(arguments: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("towpath.toml", include_str!("towpath.toml"));
        Self { server: sandbox.serve(&format!("-j 2 {arguments}")), sandbox }
    }

    pub fn admin(&self) -> Visitor<'_> {
        Visitor::sign_in(&self.server, &self.server.admin)
    }

    pub fn owner(&self, name: &str) -> Visitor<'_> {
        Visitor::sign_in(&self.server, &self.sandbox.token(name))
    }
}

pub struct Visitor<'a> {
    server: &'a Server,
    pub cookie: String,
}

impl<'a> Visitor<'a> {
    #[track_caller]
    pub fn sign_in(server: &'a Server, token: &str) -> Self {
        Self::welcomed_by(server, server.post("/sign-in").form(&[("token", token)]).send())
    }

    #[track_caller]
    pub fn welcomed_by(server: &'a Server, reply: Reply) -> Self {
        Self { server, cookie: reply.is(303).header("set-cookie").split(';').next().unwrap().into() }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.server.get(path).header("cookie", &self.cookie).send()
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.get(path).is(200).text()
    }

    pub fn post(&self, path: &str) -> Call {
        self.server.post(path).header("cookie", &self.cookie)
    }

    /// Fills in a task's form, and gives the job's id.
    #[track_caller]
    pub fn submit(&self, task: &str, fields: &[(&str, &str)]) -> String {
        let reply = self.post(&format!("/submit?task={task}")).form(fields).send().is(303);
        reply.header("location").rsplit('/').next().unwrap().into()
    }

    /// The ids of the jobs that a page lists.
    #[track_caller]
    pub fn listed(&self, path: &str) -> Vec<u64> {
        between(&self.page(path), "<tr id=\"job-", "\"").iter().map(|id| id.parse().unwrap()).collect()
    }

    /// The address of the page after this one.
    pub fn next_page(&self, path: &str) -> Option<String> {
        let page = self.page(path);
        let address = page.split_once("\" rel=\"next\"")?.0.rsplit_once("href=\"")?.1;
        Some(format!("/{}", address.replace("&amp;", "&")))
    }
}

/// Each piece of `text` that lies between `start` and the next `end`.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}
