//! Runs `towpath serve` on a free loopback port, and sends it requests.

use super::{Process, Sandbox, wait_for};
use reqwest::{Client, Method, RequestBuilder, header::HeaderMap, redirect::Policy};
use std::sync::LazyLock;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    #[expect(deprecated, reason = "ring is the provider that Towpath is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().no_proxy().redirect(Policy::none()).pool_max_idle_per_host(0).tls_certs_only([]);
    client.timeout(super::PATIENCE * 2).build().unwrap()
});

/// A running server. Dropping it kills it.
pub struct Server {
    /// Such as `http://127.0.0.1:4711`.
    pub url: String,
    /// An admin's token, for the owner `root`.
    pub admin: String,
    /// The server's process.
    pub process: Process,
    arguments: String,
}

impl Sandbox {
    /// Starts `towpath serve` with these further arguments, and waits until it listens.
    #[track_caller]
    pub fn serve(&self, arguments: &str) -> Server {
        self.serve_on("127.0.0.1:0", arguments, self.token("root --admin"))
    }

    /// Kills the server with `kill -9` if it still runs, and starts another like it on the same port.
    #[track_caller]
    pub fn serve_again(&self, server: Server) -> Server {
        let address = server.address().to_owned();
        let Server { admin, mut process, arguments, .. } = server;
        if process.is_running() {
            process.signal(super::Signal::KILL);
        }
        process.wait();
        self.serve_on(&address, &arguments, admin)
    }

    #[track_caller]
    fn serve_on(&self, address: &str, arguments: &str, admin: String) -> Server {
        Server {
            arguments: arguments.into(),
            ..Server::of(self.start(&format!("serve --listen {address} {arguments}")), admin)
        }
    }

    /// Makes a token, as `towpath token create` with these arguments does.
    #[track_caller]
    pub fn token(&self, arguments: &str) -> String {
        self.run(&format!("token create {arguments}")).ok().trim().into()
    }
}

impl Process {
    /// Waits until a server says where it listens, and gives that URL.
    #[track_caller]
    pub fn wait_until_listening(&mut self) -> String {
        wait_for("the server listens", || {
            assert!(self.is_running(), "the server ended");
            let said = self.stderr();
            let (line, _) = said.split_once("listening on ")?.1.split_once('\n')?;
            line.split([' ', '"']).next().map(String::from)
        })
    }
}

impl Server {
    /// A server that the test has started in a way of its own.
    #[track_caller]
    pub fn of(mut process: Process, admin: String) -> Self {
        Self { url: process.wait_until_listening(), admin, process, arguments: String::new() }
    }

    /// Such as `127.0.0.1:4711`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Starts a request for a path, or for an absolute link to this server.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str) -> Call {
        let path = path.strip_prefix(&self.url).unwrap_or(path);
        assert!(path.starts_with('/'), "{path} is not on this server");
        Call(CLIENT.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url)))
    }

    /// Starts a GET.
    #[track_caller]
    pub fn get(&self, path: &str) -> Call {
        self.request("GET", path)
    }

    /// Starts a POST.
    #[track_caller]
    pub fn post(&self, path: &str) -> Call {
        self.request("POST", path)
    }
}

/// A request that is being put together.
#[must_use]
pub struct Call(RequestBuilder);

impl Call {
    /// Sends a token as Bearer.
    pub fn token(self, token: &str) -> Self {
        Self(self.0.bearer_auth(token))
    }

    /// Sends a token as the password of Basic.
    pub fn password(self, token: &str) -> Self {
        Self(self.0.basic_auth("anyone", Some(token)))
    }

    /// Adds a header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    /// Sends these bytes.
    pub fn body(self, media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self(self.0.header("content-type", media_type).body(body.into()))
    }

    /// Sends JSON.
    pub fn json(self, value: &serde_json::Value) -> Self {
        Self(self.0.json(value))
    }

    /// Sends a URL-encoded form.
    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.body("application/x-www-form-urlencoded", form)
    }

    /// Sends a multipart form: each part's name, its file name if it is a file, and its content.
    pub fn multipart(self, parts: &[(&str, Option<&str>, &[u8])]) -> Self {
        let mut body = Vec::new();
        for (name, file_name, content) in parts {
            let file = file_name.map(|file| format!("; filename=\"{file}\"")).unwrap_or_default();
            let head = format!("--a-boundary\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n");
            body.extend([head.as_bytes(), content, b"\r\n"].concat());
        }
        body.extend(b"--a-boundary--\r\n");
        self.body("multipart/form-data; boundary=a-boundary", body)
    }

    /// Sends it and reads the whole answer. A redirect is not followed.
    #[track_caller]
    pub fn send(self) -> Reply {
        let reply = RUNTIME.block_on(async {
            let response = self.0.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            response.bytes().await.map(|body| Reply { status, headers, body: body.into() })
        });
        reply.unwrap()
    }
}

/// A server's answer.
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its body.
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl Reply {
    /// Asserts the status.
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "it said: {:.2000}", self.text());
        self
    }

    /// Asserts that the body holds these words.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text().contains(words), "{words:?} is not in: {:.2000}", self.text());
        self
    }

    /// A header's value, which is empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in: {:.2000}", self.text()))
    }
}
