//! Reads multipart bodies, and streams their files to the result store.

use super::body::{gather, too_large, unreadable};
use super::bounds::{FORM_BYTES, FORM_FIELDS, FORM_FILES, HEAD_BYTES, JSON_BYTES, SMALL_BODY_BYTES};
use super::form::{self, Form, utf8};
use super::problem::Answer;
use super::upload::{Uploader, pipe};
use crate::model::params::ParamKind;
use crate::model::task::Declaration;
use crate::model::{Error, Size, bounds};
use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use multer::Field;
use std::{collections::HashMap, pin::pin};
use tokio::sync::mpsc::Sender;

/// A multipart body, read part by part.
pub(crate) struct Multipart {
    parser: multer::Multipart<'static>,
    feeder: Feeder,
    declared_bytes: u64,
    query: Vec<(String, String)>,
}

impl Multipart {
    pub fn open(request: Request) -> Answer<Self> {
        let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let boundary = multer::parse_boundary(content_type.unwrap_or_default()).map_err(|error| unreadable(&error))?;
        let (declared_bytes, (inlet, pieces)) = (request.body().size_hint().lower(), pipe());
        let query = form::query(request.uri())?;
        let feeder = Feeder { body: request.into_body().into_data_stream(), inlet: Some(inlet) };
        Ok(Self { parser: multer::Multipart::new(pieces, boundary), feeder, declared_bytes, query })
    }

    /// The name and content of the next part, in memory.
    pub async fn next_whole(&mut self, limit: usize) -> Answer<Option<(String, Vec<u8>)>> {
        let Some((name, part)) = self.next_part().await? else { return Ok(None) };
        Ok(Some((name, gather("a part", self.pieces(part), limit).await?)))
    }

    /// Reads the parts that are left.
    pub(super) async fn rest(mut self, task: &Declaration, mut uploader: Uploader<'_>) -> Answer<Form> {
        uploader.check_room(self.declared_bytes.saturating_sub(JSON_BYTES as u64))?;
        let (mut form, mut text_bytes) = (Form::default(), 0);
        let mut references: HashMap<_, _> =
            self.query.iter().flat_map(|(name, value)| parts_referred_to(task, name, value)).collect();
        while let Some((name, part)) = self.next_part().await? {
            let referrer = references.get(&name);
            // A browser sends a file input that was left empty with an empty file name.
            let has_file = referrer.is_some() || part.file_name().is_some_and(|file_name| !file_name.is_empty());
            let name = referrer.cloned().unwrap_or(name);
            let kind = task.param(&name).map(|param| param.kind);
            if !has_file || kind.is_some_and(|kind| kind != ParamKind::File) {
                bounds::check_count("fields", form.fields.len() + 1, FORM_FIELDS)?;
                text_bytes += name.len();
                let value = self.text(part, &mut text_bytes, &mut form, &uploader).await?;
                let room = FORM_FILES.saturating_sub(references.len());
                references.extend(parts_referred_to(task, &name, &value).take(room));
                form.fields.push((name, value));
            } else if kind.is_none() && !task.ignore_undeclared && !task.takes_any_json() {
                let advice = "a field that refers to a part as param:PART must come before it";
                return Err(Error::invalid(format!("{} ({advice})", task.undeclared(&name))).into());
            } else {
                bounds::check_count("files", form.uploads.len() + 1, FORM_FILES)?;
                let name = upload_name(&name, part.file_name().unwrap_or_default());
                form.uploads.push(uploader.store(&name, self.pieces(part)).await?);
            }
        }
        Ok(form)
    }

    async fn next_part(&mut self) -> Answer<Option<(String, Field<'static>)>> {
        let Some(part) = self.feeder.drive(self.parser.next_field()).await? else { return Ok(None) };
        let name = part.name().ok_or_else(|| Error::invalid("a part of the form has no name"))?;
        bounds::check_size("a field's name", name.len(), bounds::NAME_BYTES)?;
        Ok(Some((name.into(), part)))
    }

    /// The value of a field of `form`, whose fields so far take `bytes`. A form that grows large waits for a place.
    async fn text(
        &mut self,
        part: Field<'static>,
        bytes: &mut usize,
        form: &mut Form,
        uploader: &Uploader<'_>,
    ) -> Answer<String> {
        let (mut pieces, mut text) = (pin!(self.pieces(part)), Vec::new());
        loop {
            if *bytes + text.len() > FORM_BYTES {
                return Err(too_large("the text of the form", Size(FORM_BYTES as u64)));
            }
            if (*bytes + text.len()) as u64 > SMALL_BODY_BYTES && form.place.is_none() {
                form.place = uploader.app.large_bodies.wait_for_one(uploader.engine.caller()).await;
            }
            let Some(piece) = pieces.try_next().await? else { break };
            text.extend_from_slice(&piece);
        }
        *bytes += text.len();
        utf8(text)
    }

    fn pieces(&mut self, part: Field<'static>) -> impl Stream<Item = Answer<Bytes>> {
        stream::try_unfold((&mut self.feeder, part), |(feeder, mut part)| async move {
            Ok(feeder.drive(part.chunk()).await?.map(|piece| (piece, (feeder, part))))
        })
    }
}

/// The parser keeps in memory all that it can get, so it is given a piece only when it cannot go on without one.
struct Feeder {
    body: BodyDataStream,
    inlet: Option<Sender<Bytes>>,
}

impl Feeder {
    async fn drive<T>(&mut self, parse: impl Future<Output = multer::Result<T>>) -> Answer<T> {
        let (mut parse, mut fed) = (pin!(parse), 0);
        while let Some(inlet) = self.inlet.clone() {
            let (room, piece) = tokio::select! {
                biased;
                parsed = &mut parse => return parsed.map_err(|error| unreadable(&error)),
                next = async { (inlet.reserve().await, self.body.next().await) } => next,
            };
            if fed > HEAD_BYTES {
                return Err(too_large("the head of a part", Size(HEAD_BYTES as u64)));
            }
            match (room, piece.transpose().map_err(|error| unreadable(&error))?) {
                (Ok(room), Some(piece)) => {
                    fed += piece.len();
                    room.send(piece);
                }
                _ => self.inlet = None,
            }
        }
        parse.await.map_err(|error| unreadable(&error))
    }
}

/// The parameters and places in DALI's `UPLOAD=name,place;name,place`.
pub(super) fn upload_references(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(';').filter(|entry| !entry.is_empty()).map(|entry| entry.split_once(',').unwrap_or((entry, entry)))
}

/// The later parts that a field names as `param:PART`, each with the file parameter that it is for.
fn parts_referred_to<'a>(task: &Declaration, name: &'a str, value: &'a str) -> impl Iterator<Item = (String, String)> {
    let list = if name.eq_ignore_ascii_case("UPLOAD") { value } else { "" };
    upload_references(list).chain([(name, value)]).filter_map(|(name, place)| {
        let part = place.strip_prefix("param:")?;
        task.param(name).filter(|param| param.kind == ParamKind::File).map(|param| (part.into(), param.name.clone()))
    })
}

/// A client's file name is kept, since programs go by its extension, but never a folder or a leading dash.
fn upload_name(param: &str, file_name: &str) -> String {
    const LONGEST: usize = 200;
    let last = file_name.rsplit(['/', '\\']).next().unwrap_or_default();
    let last = last[last.ceil_char_boundary(last.len().saturating_sub(LONGEST))..].trim_start_matches(['-', '.']);
    let plain = last.replace(|letter: char| !letter.is_alphanumeric() && !"._-+".contains(letter), "_");
    if plain.is_empty() { param.into() } else { format!("{param}/{plain}") }
}
