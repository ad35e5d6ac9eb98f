//! Sends an order to a server, with its files streamed.

use super::{Remote, spelled};
use crate::cli::backend::{Order, Wanted};
use crate::cli::{paths, unblocked};
use crate::http::api::wire::{Base64, JobRequest, PipelineQuery};
use crate::model::{Error, ErrorCode, Pipeline, Result, Submitted, SubmittedPipeline};
use bytes::Bytes;
use futures_util::{Stream, stream};
use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method, RequestBuilder};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::{fs::File, io::Read, path::Path, path::PathBuf, time::Duration};

const ROOM_RECHECK: Duration = Duration::from_secs(1);
const PIECE_BYTES: u64 = 256 << 10;

impl Remote {
    pub async fn submit_pipeline(&self, pipeline: &Pipeline) -> Result<SubmittedPipeline> {
        // The server is not told of the file's lines, so what can be checked here is.
        pipeline.plan()?;
        let files: Vec<_> = pipeline.local_files().map(|file| (file.upload_name, file.path.into())).collect();
        let query = PipelineQuery { folder: pipeline.folder.as_deref().map(spelled) };
        let request = self.0.request(Method::POST, "pipelines").query(&query);
        self.0.json(with_files(request, "pipeline", pipeline, &files)?).await
    }

    pub async fn submit(&self, order: &Order) -> Result<Submitted> {
        let Wanted::Task { name, params, files } = &order.work else {
            return Err(Error::forbidden(
                "a server starts only its declared tasks, never a command line; use: towpath submit",
            ));
        };
        let (params, first) = (raw(params)?, order.items.as_ref());
        let items = first.map(|first| raw_items(&first.items)).transpose()?;
        let settings = serde_json::json!(order.policy).as_object().cloned().unwrap_or_default();
        let job = JobRequest {
            task: name.clone(),
            params: Some(&params),
            raw_items: items.as_deref(),
            input_kind: first.map(|first| first.kind.clone()),
            open_input: order.is_draft(),
            pending: order.is_draft(),
            key: order.key.clone(),
            session: order.session.clone(),
            name: order.name.clone(),
            restart: order.restart,
            after: order.after.clone(),
            delay: order.delay,
            at: order.at,
            folder: order.folder.as_deref().map(spelled),
            settings,
            ..JobRequest::default()
        };
        loop {
            match self.0.json(with_files(self.0.request(Method::POST, "jobs"), "job", &job, files)?).await {
                Err(error) if order.wait_for_room && error.code() == ErrorCode::Full => {
                    tokio::time::sleep(ROOM_RECHECK).await
                }
                answer => return answer,
            }
        }
    }
}

/// Sends `value` as JSON: alone, or as the part `name` before `files`, each of which is under `param/filename`.
pub(super) fn with_files(
    request: RequestBuilder,
    name: &str,
    value: &impl Serialize,
    files: &[(String, PathBuf)],
) -> Result<RequestBuilder> {
    if files.is_empty() {
        return Ok(request.json(value));
    }
    let mut form = Form::new().percent_encode_noop().text(name.to_owned(), raw(value)?.get().to_owned());
    for (upload, path) in files {
        let upload = upload.replace(|letter: char| letter.is_control() || "\"\\".contains(letter), "_");
        let (param, file_name) = upload.rsplit_once('/').unwrap_or((&upload, "-"));
        form =
            form.part(param.to_owned(), Part::stream(Body::wrap_stream(pieces(path)?)).file_name(file_name.to_owned()));
    }
    Ok(request.multipart(form))
}

fn pieces(path: &Path) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
    let file = File::open(path).map_err(|error| paths::cannot_read(path, &error))?;
    if path.is_dir() {
        return Err(paths::cannot_read(path, &std::io::ErrorKind::IsADirectory.into()));
    }
    Ok(stream::try_unfold((file, path.to_owned()), |(file, path)| {
        unblocked(move || {
            let mut piece = Vec::new();
            (&file).take(PIECE_BYTES).read_to_end(&mut piece).map_err(|error| paths::cannot_read(&path, &error))?;
            Ok((!piece.is_empty()).then(|| (piece.into(), (file, path))))
        })
    }))
}

pub(super) fn raw_items(items: &[Bytes]) -> Result<Box<RawValue>> {
    raw(&items.iter().cloned().map(Base64).collect::<Vec<_>>())
}

fn raw(value: &impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(value).map_err(|error| Error::failed(error.to_string()))
}
