//! Forms: a URL-encoded one is read as another parser reads it, and a multipart one however it is cut into pieces.

use super::{Choices, RUNTIME};
use crate::http::{form::pairs, multipart::Multipart};
use axum::body::{Body, Bytes};
use axum::http::{Request, header::CONTENT_TYPE};
use bstr::ByteSlice;
use std::convert::Infallible;

pub(super) const MULTIPART: &str = "multipart/form-data; boundary=B";

type Parts = Vec<(String, Vec<u8>)>;

/// The bytes give the size of a piece, and are then in turn a form of each kind and the content of a part.
pub fn check(data: &[u8]) {
    let mut choices = Choices(data);
    let (piece_bytes, body) = (choices.below(64) + 1, choices.0);
    if let Ok(fields) = pairs(body) {
        assert_eq!(fields, form_urlencoded::parse(body).into_owned().collect::<Vec<_>>());
    }
    let begun = [b"--B\r\nContent-Disposition: form-data; name=a", body].concat();
    assert_eq!(parts(&begun, piece_bytes), parts(&begun, begun.len()));
    if !body.contains_str("--B") {
        let form = [part("a", "", body), part("b", "; filename=f", body), b"--B--\r\n".into()].concat();
        assert_eq!(parts(&form, piece_bytes), Some(vec![("a".into(), body.into()), ("b".into(), body.into())]));
    }
}

pub(super) fn part(name: &str, more: &str, content: &[u8]) -> Vec<u8> {
    let head = format!("--B\r\nContent-Disposition: form-data; name=\"{name}\"{more}\r\n\r\n");
    [head.as_bytes(), content, b"\r\n"].concat()
}

/// Gives `None` for a form that is refused.
fn parts(form: &[u8], piece_bytes: usize) -> Option<Parts> {
    let pieces: Vec<_> = form.chunks(piece_bytes).map(Bytes::copy_from_slice).map(Ok::<_, Infallible>).collect();
    let body = Body::from_stream(futures_util::stream::iter(pieces));
    let mut reader = Multipart::open(Request::builder().header(CONTENT_TYPE, MULTIPART).body(body).unwrap()).unwrap();
    RUNTIME.block_on(async {
        let mut all = Vec::new();
        while let Some(part) = reader.next_whole(usize::MAX).await.ok()? {
            all.push(part);
        }
        Some(all)
    })
}
