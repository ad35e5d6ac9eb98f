//! Sends a job's bytes: streamed, in ranges, and never as something that a browser would run.

use super::problem::Problem;
use crate::engine::Download;
use axum::body::{Body, Bytes};
use axum::http::header::{ACCEPT_RANGES, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE};
use axum::http::header::{CONTENT_SECURITY_POLICY, IF_RANGE, RANGE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures_util::{Stream, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::ops::Range;

pub(super) const TEXT: &str = "text/plain; charset=utf-8";
const BYTES: &str = "application/octet-stream";
/// What a browser can show but not run. All else is an attachment.
const SHOWN: [&str; 6] = ["text/plain", "application/json", "image/png", "image/jpeg", "image/gif", "image/webp"];
/// Parts of the types that a page could load as its own script or style, whatever the disposition.
const LOADABLE: [&str; 3] = ["script", "css", "wasm"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// `media_type` is for a stream that has none of its own.
pub(super) fn respond(download: Download, file_name: &str, media_type: Option<&str>, request: &HeaderMap) -> Response {
    let size = download.size();
    let wanted = wanted_range(request, size);
    if wanted.as_ref().is_some_and(Range::is_empty) {
        let problem = Problem::invalid(StatusCode::RANGE_NOT_SATISFIABLE, format!("there are only {size} bytes"));
        return ([(CONTENT_RANGE, format!("bytes */{size}"))], problem).into_response();
    }
    let status = if wanted.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let part = wanted.as_ref().map(|part| (CONTENT_RANGE, format!("bytes {}-{}/{size}", part.start, part.end - 1)));
    let range = wanted.unwrap_or(0..size);
    let media_type = download.media_type().or(media_type).unwrap_or(BYTES).to_owned();
    let headers = [(CONTENT_LENGTH, (range.end - range.start).to_string()), (ACCEPT_RANGES, "bytes".into())];
    let body = Body::from_stream(pieces(download.range(range)));
    (status, headers, AppendHeaders(part), inert_response(body, file_name, &media_type)).into_response()
}

pub(super) fn pieces(download: Download) -> impl Stream<Item = crate::Result<Bytes>> {
    stream::try_unfold(download, async |mut download| {
        let piece = download.chunk().await.inspect_err(|error| tracing::error!("a download was cut short: {error}"));
        piece.map(|piece| piece.map(|piece| (piece, download)))
    })
}

pub(super) fn inert_response(body: Body, file_name: &str, media_type: &str) -> Response {
    let media_type = inert(media_type);
    let headers = [
        (CONTENT_DISPOSITION, disposition(media_type, file_name)),
        (CONTENT_TYPE, media_type.into()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".into()),
    ];
    (headers, body).into_response()
}

fn inert(media_type: &str) -> &str {
    // Of a list of types, a browser goes by the last.
    let is_one_type = HeaderValue::from_str(media_type).is_ok() && !media_type.contains(',');
    let essence = essence(media_type);
    let is_loadable = essence != "application/postscript" && LOADABLE.iter().any(|word| essence.contains(word));
    if is_one_type && !is_loadable { media_type } else { BYTES }
}

fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn disposition(media_type: &str, file_name: &str) -> String {
    let manner = if SHOWN.contains(&&*essence(media_type)) { "inline" } else { "attachment" };
    let name = utf8_percent_encode(file_name.rsplit('/').next().unwrap_or_default(), ESCAPED);
    format!("{manner}; filename=\"{name}\"; filename*=UTF-8''{name}")
}

/// The one range asked for, which is empty if it lies past the end. HTTP lets a server ignore any other request.
pub(crate) fn wanted_range(request: &HeaderMap, size: u64) -> Option<Range<u64>> {
    // No validator is ever given out, so none can match.
    let asked = request.get(RANGE).filter(|_| !request.contains_key(IF_RANGE))?;
    match asked.to_str().ok()?.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", _) if size == 0 => None,
        ("", length) => Some(size.saturating_sub(length.parse().ok()?)..size),
        (first, "") => Some(first.parse().ok()?..size),
        (first, last) => {
            let (first, last): (u64, u64) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    }
}
