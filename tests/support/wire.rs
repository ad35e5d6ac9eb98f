//! Talks to a server byte by byte.

use super::{PATIENCE, server::Server};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

/// A connection to the server, for requests that are left hanging or that no client would send.
pub struct Wire(pub BufReader<TcpStream>);

impl Wire {
    /// Connects, and sends these bytes.
    pub fn send(server: &Server, bytes: impl AsRef<[u8]>) -> Self {
        let mut socket = TcpStream::connect(server.address()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(bytes.as_ref()).unwrap();
        Self(BufReader::new(socket))
    }

    /// Sends more.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Sends `piece` over and over until the server answers, and gives that answer.
    pub fn flood(mut self, piece: &[u8]) -> String {
        let mut socket = self.0.get_ref().try_clone().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || while socket.write_all(piece).is_ok() {});
            let answer = self.answer();
            let _ = self.0.get_ref().shutdown(Shutdown::Both);
            answer
        })
    }

    /// All that comes until the connection ends.
    pub fn answer(&mut self) -> String {
        let mut all = Vec::new();
        let _ = self.0.read_to_end(&mut all);
        String::from_utf8_lossy(&all).into()
    }

    /// Sends a request's head, with `more` header lines.
    pub fn head(server: &Server, request: &str, token: &str, more: &str) -> Self {
        Self::send(
            server,
            format!("{request} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n{more}\r\n"),
        )
    }

    /// Sends a GET, after whose answer the connection ends.
    pub fn get(server: &Server, path: &str, token: &str) -> Self {
        Self::head(server, &format!("GET {path}"), token, "Connection: close\r\n")
    }

    /// The status of the next answer.
    pub fn status(&mut self) -> u16 {
        self.line_after("HTTP/1.1 ").expect("an answer")[..3].parse().unwrap()
    }

    /// The rest of the next line that starts so, unless the connection ends first.
    pub fn line_after(&mut self, start: &str) -> Option<String> {
        (&mut self.0).lines().find_map(|line| line.unwrap().strip_prefix(start).map(String::from))
    }

    /// The data of the next server-sent event.
    pub fn event(&mut self) -> Option<Value> {
        self.line_after("data: ").map(|json| serde_json::from_str(&json).unwrap())
    }

    /// The object that ends the answer.
    pub fn json(&mut self) -> Value {
        serde_json::from_str(&format!("{{{}", self.line_after("{").expect("a body"))).unwrap()
    }
}
