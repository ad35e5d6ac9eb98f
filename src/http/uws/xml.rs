//! Writes XML that is well-formed whatever text goes into it.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use quick_xml::escape::escape;
use std::fmt::Display;

/// Clients find elements and links by these very prefixes.
pub(super) const UWS: [(&str, &str); 3] =
    [("xmlns:uws", "http://www.ivoa.net/xml/UWS/v1.0"), ("xmlns:xlink", "http://www.w3.org/1999/xlink"), XSI];
pub(super) const XSI: (&str, &str) = ("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance");
pub(super) const VERSION: (&str, &str) = ("version", "1.1");

type Attributes<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
pub(super) struct Xml {
    text: String,
    open: Vec<&'static str>,
}

/// XML 1.0 has no way to write the others, not even as references.
pub(super) fn can_carry(letter: char) -> bool {
    matches!(letter, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn escaped(text: &str) -> String {
    escape(text.replace(|letter| !can_carry(letter), "\u{fffd}")).into_owned()
}

impl Xml {
    pub fn new() -> Self {
        Self { text: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".into(), open: Vec::new() }
    }

    fn start_tag(&mut self, name: &str, attributes: Attributes<'_>) {
        self.text.extend(std::iter::repeat_n("  ", self.open.len()).chain(["<", name]));
        for (name, value) in attributes {
            // A parser would read these as spaces.
            self.text.extend([" ", name, "=\"", &escaped(value).replace('\n', "&#10;").replace('\t', "&#9;"), "\""]);
        }
    }

    pub fn open(&mut self, name: &'static str, attributes: Attributes<'_>) {
        self.start_tag(name, attributes);
        self.text.push_str(">\n");
        self.open.push(name);
    }

    pub fn close(&mut self) {
        let Some(name) = self.open.pop() else { return };
        self.text.extend(std::iter::repeat_n("  ", self.open.len()).chain(["</", name, ">\n"]));
    }

    pub fn empty(&mut self, name: &str, attributes: Attributes<'_>) {
        self.start_tag(name, attributes);
        self.text.push_str("/>\n");
    }

    pub fn leaf(&mut self, name: &str, attributes: Attributes<'_>, text: &str) {
        self.start_tag(name, attributes);
        self.text.extend([">", &escaped(text), "</", name, ">\n"]);
    }

    pub fn value(&mut self, name: &str, value: impl Display) {
        self.leaf(name, &[], &value.to_string());
    }

    pub fn optional(&mut self, name: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.value(name, value));
    }

    pub fn nillable(&mut self, name: &str, value: Option<impl Display>) {
        match value {
            Some(value) => self.value(name, value),
            None => self.empty(name, &[("xsi:nil", "true")]),
        }
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    /// What is left to send, with every open element closed.
    pub fn finish(mut self) -> String {
        (0..self.open.len()).for_each(|_| self.close());
        self.text
    }
}

pub(super) fn respond(document: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "text/xml; charset=utf-8")], document.into()).into_response()
}

impl IntoResponse for Xml {
    fn into_response(self) -> Response {
        respond(self.finish())
    }
}
