//! A server with the tasks of `towpath.toml`, an owner who talks to it, and a reader for its documents.

pub use crate::support::{server::*, *};

use std::collections::BTreeMap;

pub const TASKS: &str = include_str!("towpath.toml");
pub const RUN: (&str, &str) = ("PHASE", "RUN");
pub const ABORT: (&str, &str) = ("PHASE", "ABORT");

pub struct Rig {
    pub server: Server,
    /// The token of the owner `ann`, which every request below sends.
    pub token: String,
    pub sandbox: Sandbox,
}

impl Rig {
    pub fn new() -> Self {
        Self::with_settings("")
    }

    pub fn with_settings(settings: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("towpath.toml", format!("{TASKS}{settings}"));
        Self { server: sandbox.serve("-j 2"), token: sandbox.token("ann"), sandbox }
    }

    /// Kills the server with `kill -9`, and starts it again.
    pub fn restart(self) -> Self {
        Self { server: self.sandbox.serve_again(self.server), ..self }
    }

    #[track_caller]
    pub fn request(&self, method: &str, url: &str) -> Call {
        self.server.request(method, url).token(&self.token)
    }

    #[track_caller]
    pub fn get(&self, url: &str) -> Reply {
        self.request("GET", url).send()
    }

    #[track_caller]
    pub fn post(&self, url: &str, fields: &[(&str, &str)]) -> Reply {
        self.request("POST", url).form(fields).send()
    }

    /// Gives the new job's URL.
    #[track_caller]
    pub fn create(&self, task: &str, fields: &[(&str, &str)]) -> String {
        location(self.post(&format!("/uws/{task}/async"), fields))
    }

    #[track_caller]
    pub fn run_script(&self, script: &str) -> String {
        let parts = [("script", Some("job.sh"), script.as_bytes())];
        location(self.request("POST", "/uws/script/async?PHASE=RUN").multipart(&parts).send())
    }

    /// Posts a field to the resource of the same name, which must lead back to the job.
    #[track_caller]
    pub fn set(&self, job: &str, field: (&str, &str)) {
        assert_eq!(location(self.post(&format!("{job}/{}", field.0.to_lowercase()), &[field])), job);
    }

    #[track_caller]
    pub fn text(&self, job: &str, resource: &str) -> String {
        self.get(&format!("{job}/{resource}")).is(200).text()
    }

    #[track_caller]
    pub fn document(&self, url: &str) -> Document {
        Document::read(self.get(url))
    }

    #[track_caller]
    pub fn until(&self, job: &str, phase: &str) -> Document {
        wait_for(&format!("{job} is {phase}"), || Some(self.document(job)).filter(|it| it.text("phase") == phase))
    }
}

#[track_caller]
pub fn location(reply: Reply) -> String {
    reply.is(303).header("location").into()
}

pub fn id_of(job: &str) -> &str {
    job.rsplit('/').next().unwrap()
}

/// The elements of an XML document, in order, by their names without prefixes.
#[derive(Debug, PartialEq)]
pub struct Document(Vec<Element>);

#[derive(Debug, PartialEq)]
pub struct Element {
    pub name: String,
    pub text: String,
    pub depth: usize,
    attributes: BTreeMap<String, String>,
}

impl Element {
    /// It is empty if there is no such attribute.
    pub fn get(&self, attribute: &str) -> &str {
        self.attributes.get(attribute).map_or("", String::as_str)
    }
}

impl Document {
    #[track_caller]
    pub fn read(reply: Reply) -> Self {
        let reply = reply.is(200);
        assert!(reply.header("content-type").starts_with("text/xml"));
        let text = reply.text();
        let tree = roxmltree::Document::parse(&text).unwrap();
        let elements = tree.descendants().filter(|node| node.is_element()).map(|node| Element {
            name: node.tag_name().name().into(),
            text: node.text().unwrap_or_default().into(),
            depth: node.ancestors().count() - 2,
            attributes: node.attributes().map(|it| (it.name().into(), it.value().into())).collect(),
        });
        Self(elements.collect())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.0.iter().filter(move |element| element.name == name)
    }

    #[track_caller]
    pub fn first<'a>(&'a self, name: &'a str) -> &'a Element {
        self.all(name).next().unwrap_or_else(|| panic!("{name} is not in {self:?}"))
    }

    #[track_caller]
    pub fn text<'a>(&'a self, name: &'a str) -> &'a str {
        &self.first(name).text
    }

    #[track_caller]
    pub fn is_nil(&self, name: &str) -> bool {
        self.first(name).get("nil") == "true"
    }

    pub fn ids<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        self.all(name).map(|element| element.get("id")).collect()
    }

    pub fn parameters(&self) -> Vec<(&str, &str)> {
        self.all("parameter").map(|element| (element.get("id"), &*element.text)).collect()
    }

    /// The names of the root's children.
    pub fn outline(&self) -> String {
        self.0.iter().filter(|element| element.depth == 1).map(|element| &*element.name).collect::<Vec<_>>().join(" ")
    }
}
