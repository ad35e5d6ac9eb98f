//! Reads forms and query strings.

use super::bounds::{FORM_BYTES, FORM_FIELDS};
use super::multipart::Multipart;
use super::problem::{Answer, Problem};
use super::{body, upload::Uploader};
use crate::engine::Upload;
use crate::model::task::Declaration;
use crate::model::{Error, bounds};
use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, Uri, header::CONTENT_TYPE};
use bstr::ByteSlice;
use percent_encoding::percent_decode;
use tokio::sync::OwnedSemaphorePermit;

#[derive(Default)]
pub(super) struct Form {
    /// In the order in which they came. A name may come more than once.
    pub fields: Vec<(String, String)>,
    pub uploads: Vec<Upload>,
    /// Held by a large form for as long as it is in memory.
    pub place: Option<OwnedSemaphorePermit>,
}

impl Form {
    /// Reads a body that is URL-encoded, multipart or empty.
    pub async fn read(task: &Declaration, uploader: Uploader<'_>, request: Request) -> Answer<Self> {
        if is_multipart(request.headers()) {
            return Multipart::open(request)?.rest(task, uploader).await;
        }
        let is_form = media_type(request.headers()).is_none_or(|it| it == "application/x-www-form-urlencoded");
        if !is_form && !request.body().is_end_stream() {
            let message = "send the form as application/x-www-form-urlencoded or multipart/form-data";
            return Err(Problem::invalid(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let place = uploader.app.room_for_body(uploader.engine.caller(), request.body()).await;
        let fields = pairs(&body::whole(request.into_body(), FORM_BYTES).await?)?;
        Ok(Self { fields, uploads: Vec::new(), place })
    }
}

/// The names and values of a query string or a URL-encoded form.
pub(crate) fn pairs(encoded: &[u8]) -> Answer<Vec<(String, String)>> {
    let decode = |text: &[u8]| utf8(percent_decode(&text.replace("+", " ")).collect());
    let pairs = || encoded.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty());
    bounds::check_count("fields", pairs().count(), FORM_FIELDS)?;
    let halves = pairs().map(|pair| pair.split_once_str("=").unwrap_or((pair, b"")));
    halves.map(|(name, value)| Ok((decode(name)?, decode(value)?))).collect()
}

pub(super) fn query(uri: &Uri) -> Answer<Vec<(String, String)>> {
    pairs(uri.query().unwrap_or_default().as_bytes())
}

pub(super) fn utf8(bytes: Vec<u8>) -> Answer<String> {
    String::from_utf8(bytes).map_err(|_| Error::invalid("a field is not UTF-8 text").into())
}

pub(super) fn is_multipart(headers: &HeaderMap) -> bool {
    media_type(headers).is_some_and(|it| it == "multipart/form-data")
}

pub(super) fn media_type(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim().to_ascii_lowercase())
}
