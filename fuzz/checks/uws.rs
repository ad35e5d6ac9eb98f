//! UWS forms, sent to a server on loopback that runs nothing: no answer is a 5xx, a job's document is well-formed,
//! and text comes back as it was sent.

use super::form::{MULTIPART, part};
use super::{Choices, RUNTIME};
use crate::{Config, Engine, Server};
use axum::http::{Method, StatusCode, header};
use quick_xml::{Reader, events::Event};
use reqwest::{Client, RequestBuilder, Response, redirect::Policy};
use std::sync::LazyLock;
use tempfile::TempDir;

const TASK: &str = r#"
[tasks.t]
command = ["true"]
max_upload = "200B"
params.text = { type = "string", optional = true }
params.list = { type = "number", multiple = true, optional = true }
params.file = { type = "file", multiple = true, optional = true }
"#;
const NAMES: [&str; 11] =
    ["text", "LIST", "file", "UPLOAD", "PHASE", "RUNID", "EXECUTIONDURATION", "DESTRUCTION", "LAST", "AFTER", "x"];
const EDITS: [(Method, &str); 7] = [
    (Method::POST, ""),
    (Method::POST, "/parameters"),
    (Method::POST, "/phase"),
    (Method::POST, "/executionduration"),
    (Method::POST, "/destruction"),
    (Method::PUT, "/parameters/text"),
    (Method::PUT, "/parameters/file"),
];

struct Service {
    client: Client,
    jobs: String,
    token: String,
    _folder: TempDir,
}

static SERVICE: LazyLock<Service> = LazyLock::new(|| RUNTIME.block_on(Service::start()));

/// The bytes give a form that creates a job, and another that edits it.
pub fn check(data: &[u8]) {
    let (service, mut choices) = (&*SERVICE, Choices(data));
    RUNTIME.block_on(async {
        let (created, text) = service.send_form(Method::POST, &service.jobs, &mut choices).await;
        let Some(job) = created.headers().get(header::LOCATION).map(|url| url.to_str().unwrap()) else { return };
        if let Some(text) = text {
            assert_eq!(service.text(&format!("{job}/parameters/text")).await, text);
        }
        let (method, resource) = EDITS[choices.below(EDITS.len())].clone();
        service.send_form(method, &format!("{job}{resource}"), &mut choices).await;
        assert_well_formed(&service.text(job).await);
        assert_eq!(service.send(service.client.delete(job)).await.status(), StatusCode::SEE_OTHER);
    });
}

fn assert_well_formed(document: &str) {
    assert!(!document.contains(|letter| letter < ' ' && !matches!(letter, '\t' | '\n')), "{document:?}");
    let mut reader = Reader::from_str(document);
    while reader.read_event().expect(document) != Event::Eof {}
}

impl Service {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("towpath.toml"), TASK).unwrap();
        let config = Config::read(folder.path().join("towpath.toml")).unwrap();
        let builder = Engine::builder(folder.path().join("store")).config(config.clone()).slots(0);
        let engine = builder.open().await.unwrap();
        let server = Server::bind(&engine, &config, Some("127.0.0.1:0")).await.unwrap();
        let jobs = format!("{}/uws/t/async", server.url());
        tokio::spawn(server.run(std::future::pending()));
        #[expect(deprecated, reason = "ring is the provider that Towpath is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().redirect(Policy::none()).tls_certs_only([]).build().unwrap();
        Self { client, jobs, token: engine.create_token("ann", false).await.unwrap(), _folder: folder }
    }

    async fn send(&self, request: RequestBuilder) -> Response {
        let response = request.bearer_auth(&self.token).send().await.unwrap();
        assert!(!response.status().is_server_error(), "{:?}", response.text().await);
        response
    }

    async fn text(&self, url: &str) -> String {
        self.send(self.client.get(url)).await.error_for_status().unwrap().text().await.unwrap()
    }

    /// Also gives the value of `text`, if one was sent as a plain field.
    async fn send_form(&self, method: Method, url: &str, choices: &mut Choices<'_>) -> (Response, Option<String>) {
        let encoding = choices.below(5);
        let fields: Vec<_> = (0..choices.below(4)).map(|_| (choices.one_of(&NAMES), choices.text())).collect();
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
        let request = self.client.request(method, url);
        let with_body = |request: RequestBuilder, kind, body: Vec<u8>| request.header("content-type", kind).body(body);
        let request = match encoding {
            0 => with_body(request, "application/x-www-form-urlencoded", encoded.into()),
            1 => request.query(&fields),
            2 => with_body(request, "text/xml", choices.bytes().into()),
            3 => with_body(request, MULTIPART, choices.bytes().into()),
            _ => {
                let parts = fields.iter().flat_map(|(name, value)| {
                    let file_name = format!("; filename=\"{}\"", choices.text());
                    part(name, choices.one_of(&["", &file_name]), value.as_bytes())
                });
                with_body(request, MULTIPART, parts.chain(*b"--B--\r\n").collect())
            }
        };
        let text = fields.into_iter().find(|(name, _)| encoding < 2 && *name == "text");
        (self.send(request).await, text.map(|(_, value)| value))
    }
}
