//! Reads multipart bodies, and streams their files to the result store.

use super::State;
use super::body::{too_large, unreadable};
use super::bounds::{FORM_BYTES, FORM_FIELDS, FORM_FILES, HEAD_BYTES, JSON_BYTES};
use super::form::{Form, utf8};
use super::problem::Answer;
use crate::engine::{Engine, Upload};
use crate::model::params::ParamKind;
use crate::model::task::Declaration;
use crate::model::{Caller, Error, Size, bounds};
use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use futures_util::{Stream, StreamExt, stream};
use multer::Field;
use std::{collections::HashMap, io, pin::pin};
use tokio::sync::mpsc::{Sender, channel};
use tokio_util::io::{StreamReader, SyncIoBridge};

/// A multipart body, read part by part.
pub(crate) struct Multipart {
    parser: multer::Multipart<'static>,
    feeder: Feeder,
    declared_bytes: u64,
}

impl Multipart {
    pub fn open(request: Request) -> Answer<Self> {
        let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let boundary = multer::parse_boundary(content_type.unwrap_or_default()).map_err(|error| unreadable(&error))?;
        let (declared_bytes, (inlet, pieces)) = (request.body().size_hint().lower(), pipe());
        let feeder = Feeder { body: request.into_body().into_data_stream(), inlet: Some(inlet) };
        Ok(Self { parser: multer::Multipart::new(pieces, boundary), feeder, declared_bytes })
    }

    /// The name and content of the next part, in memory.
    pub async fn next_whole(&mut self, limit: usize) -> Answer<Option<(String, Vec<u8>)>> {
        let Some((name, part)) = self.next_part().await? else { return Ok(None) };
        let content = self.content(part, limit).await?.ok_or_else(|| too_large("a part", Size(limit as u64)))?;
        Ok(Some((name, content)))
    }

    /// Reads the parts that are left, for a job that has `uploaded` bytes of files already.
    pub(super) async fn rest(
        mut self,
        app: &State,
        engine: &Engine,
        task: &Declaration,
        uploaded: u64,
    ) -> Answer<Form> {
        let limit = task.upload_limit(matches!(engine.caller(), Caller::Anonymous(_)));
        let too_much_uploaded = || too_large("what is uploaded for one job", limit);
        let (mut form, mut text_room, mut file_room) = (Form::default(), FORM_BYTES, limit.0.saturating_sub(uploaded));
        if self.declared_bytes > file_room.saturating_add(JSON_BYTES as u64) {
            return Err(too_much_uploaded());
        }
        let mut references = HashMap::<String, String>::new();
        while let Some((name, part)) = self.next_part().await? {
            bounds::check_count("fields", form.fields.len() + 1, FORM_FIELDS)?;
            let referrer = references.get(&name);
            // A browser sends a file input that was left empty with an empty file name.
            let has_file = referrer.is_some() || part.file_name().is_some_and(|file_name| !file_name.is_empty());
            let name = referrer.cloned().unwrap_or(name);
            let kind = task.param(&name).map(|param| param.kind);
            if !has_file || kind.is_some_and(|kind| kind != ParamKind::File) {
                let value = self.content(part, text_room).await?;
                let value = value.ok_or_else(|| too_large("the text of the form", Size(FORM_BYTES as u64)))?;
                text_room -= value.len();
                let value = utf8(value)?;
                references
                    .extend(parts_referred_to(task, &name, &value).take(FORM_FILES.saturating_sub(references.len())));
                form.fields.push((name, value));
            } else if kind.is_none() && !task.ignore_undeclared && !task.takes_any_json() {
                return Err(task.undeclared(&name).into());
            } else {
                bounds::check_count("files", form.uploads.len() + 1, FORM_FILES)?;
                let _place = app.uploads.take(engine.caller())?;
                let upload = self.store(engine, &name, part, file_room).await?.ok_or_else(too_much_uploaded)?;
                file_room -= upload.size();
                form.uploads.push(upload);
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

    /// Gives `None` for a part that is longer than `room`.
    async fn content(&mut self, mut part: Field<'static>, room: usize) -> Answer<Option<Vec<u8>>> {
        let mut content = Vec::new();
        while let Some(piece) = self.feeder.drive(part.chunk()).await? {
            if content.len() + piece.len() > room {
                return Ok(None);
            }
            content.extend_from_slice(&piece);
        }
        Ok(Some(content))
    }

    /// Gives `None` for a file that is longer than `room`.
    async fn store(
        &mut self,
        engine: &Engine,
        param: &str,
        mut part: Field<'static>,
        room: u64,
    ) -> Answer<Option<Upload>> {
        let name = upload_name(param, part.file_name().unwrap_or_default());
        let (inlet, pieces) = pipe();
        let copy = async move {
            let mut size = 0;
            while let Some(piece) = self.feeder.drive(part.chunk()).await? {
                size += piece.len() as u64;
                if size > room || inlet.send(piece).await.is_err() {
                    break;
                }
            }
            Answer::Ok(size <= room)
        };
        // A file that is cut short is stored as far as it came, and deleted when it is dropped here.
        let (fits, upload) = tokio::join!(copy, engine.upload(&name, SyncIoBridge::new(StreamReader::new(pieces))));
        Ok(fits?.then_some(upload).transpose()?)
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

fn pipe() -> (Sender<Bytes>, impl Stream<Item = io::Result<Bytes>> + Unpin) {
    let (inlet, mut outlet) = channel(1);
    (inlet, stream::poll_fn(move |context| outlet.poll_recv(context)).map(Ok))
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
