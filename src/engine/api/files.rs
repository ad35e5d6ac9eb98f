//! Bytes going in and out: uploads, output and results.

use crate::engine::calls::{Calls, Cost};
use crate::engine::{Engine, Ledger, Snapshot};
use crate::model::job::{Job, STAGING_TIME};
use crate::model::timer::{Timer, timer_of_upload, upload_key, upload_timer};
use crate::model::{Content, Error, JobId, NamedResult, Part, Phase, Result, bounds, suggestion};
use crate::store::{Chunk, files};
use bytes::Bytes;
use std::io::Read;
use std::{fmt, ops::Range, sync::Arc};

const CHUNK_BYTES: u64 = 256 * 1024;

/// A file in the store, waiting to be given to a job. If it is dropped without that, it is deleted.
pub struct Upload {
    file: NamedResult,
    calls: Arc<Calls>,
}

impl Upload {
    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.file.content.size()
    }

    pub(crate) fn name(&self) -> &str {
        &self.file.name
    }

    pub(in crate::engine) fn renamed(mut self, name: String) -> Self {
        self.file = NamedResult::new(name, self.file.content.clone());
        self
    }

    pub(in crate::engine) fn file(&self) -> &NamedResult {
        &self.file
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("name", &self.file.name).field("size", &self.size()).finish()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        let Some(timer) = self.file.content.parts.first().and_then(|part| timer_of_upload(&part.key)) else { return };
        // A job that adopted it has cleared its timer. If this call is lost, the timer fires in its own time.
        let _ = self.calls.push(Cost::default(), move |ledger| {
            ledger.flush_timers()?;
            if ledger.store.has_timer(timer)? {
                ledger.clear_timer(timer);
                ledger.set_timer(Timer { due: ledger.now, ..timer });
            }
            Ok(())
        });
    }
}

/// Which of an item's streams to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// Its input, exactly as it was given.
    Input,
    /// Its standard output, or its handler's value as a line of JSON.
    Output,
    /// Its standard error.
    Log,
    /// One of its named results.
    Result(String),
    /// One of its job's uploads.
    Upload(String),
}

/// A stream of bytes that is read piece by piece, in bounded memory.
pub struct Download {
    engine: Engine,
    content: Content,
    media_type: Option<String>,
    left: Range<u64>,
    reader: Option<Box<dyn Read + Send>>,
}

impl Download {
    /// The length of the whole stream.
    pub fn size(&self) -> u64 {
        self.content.size()
    }

    /// The media type of a named result or an upload.
    pub fn media_type(&self) -> Option<&str> {
        self.media_type.as_deref()
    }

    /// Narrows it to those bytes.
    pub fn range(self, range: Range<u64>) -> Self {
        Self { left: range.start..range.end.min(self.size()), reader: None, ..self }
    }

    /// The next piece, or `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let (left, content) = (self.left.clone(), &self.content);
        if left.is_empty() {
            return Ok(None);
        }
        if content.parts.is_empty() {
            self.left.start = left.end;
            return Ok(Some(content.tail.slice(left.start as usize..left.end as usize)));
        }
        let mut piece = vec![0; (left.end - left.start).min(CHUNK_BYTES) as usize];
        let open = || {
            Box::new(files::read(self.engine.shared.database.files(), content.clone(), left)) as Box<dyn Read + Send>
        };
        let mut reader = self.reader.take().unwrap_or_else(open);
        let read = move || match reader.read_exact(&mut piece) {
            Ok(()) => Ok((reader, piece)),
            Err(error) => Err(Error::failed(format!("cannot read from the result store: {error}"))),
        };
        let (reader, piece) = self.engine.unblocked(read).await?;
        (self.reader, self.left.start) = (Some(reader), self.left.start + piece.len() as u64);
        Ok(Some(piece.into()))
    }

    /// All that is left, in memory.
    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        while let Some(piece) = self.chunk().await? {
            all.extend_from_slice(&piece);
        }
        Ok(all)
    }
}

impl Engine {
    /// Stores a file for a `file` parameter. `name` is the parameter's, or `parameter/filename`.
    /// `source` is read on a thread where it may block.
    pub async fn upload(&self, name: &str, source: impl Read + Send + 'static) -> Result<Upload> {
        self.upload_within(name, source, &mut { bounds::INLINE_BYTES }).await
    }

    /// A small file is kept in its job's row, if it fits in what is left of `inline_room`.
    pub(in crate::engine) async fn upload_within(
        &self,
        name: &str,
        mut source: impl Read + Send + 'static,
        inline_room: &mut usize,
    ) -> Result<Upload> {
        bounds::check_name("the upload's name", name)?;
        let read_start = move || {
            let mut start = Vec::new();
            match source.by_ref().take(bounds::INLINE_BYTES as u64).read_to_end(&mut start) {
                Ok(_) => Ok((start, source)),
                Err(error) => Err(Error::invalid(format!("cannot read the upload: {error}"))),
            }
        };
        let (start, rest) = self.unblocked(read_start).await?;
        let upload =
            |content| Upload { file: NamedResult::new(name.into(), content), calls: self.shared.calls.clone() };
        if start.len() < bounds::INLINE_BYTES && start.len() <= *inline_room {
            *inline_room -= start.len();
            return Ok(upload(Bytes::from(start).into()));
        }
        // The timer comes first, so that no crash can leave a file that nothing will delete.
        let random = u64::from_le_bytes(super::random_bytes()?);
        let arm = move |ledger: &mut Ledger| {
            let timer = upload_timer(ledger.now + STAGING_TIME, random);
            ledger.set_timer(timer);
            Ok(upload_key(timer))
        };
        let (key, files) = (self.call(arm).await?, self.shared.database.files());
        let mut upload = upload(Content { parts: vec![Part { key: key.clone(), size: 0 }], tail: Bytes::new() });
        self.unblocked(move || {
            upload.file.content.parts[0].size = files.put(&key, &mut start.as_slice().chain(rest))?;
            Ok(upload)
        })
        .await
    }

    /// Opens one of an item's streams, as its last attempt left it.
    pub async fn read(&self, job: JobId, item: u64, source: Source) -> Result<Download> {
        let find = move |snapshot: &mut Snapshot<'_>, job: Job| {
            let id = job.id;
            if job.status.phase == Phase::Archived {
                return Err(Error::not_found(format!("job {id} is archived, so its output and results are gone")));
            }
            if !matches!(source, Source::Upload(_)) && !(1..=job.status.counts.total).contains(&item) {
                return Err(Error::not_found(format!("job {id} has no item {item}")));
            }
            let product = snapshot.items(&job, &[item])?.pop().flatten().unwrap_or_default().product;
            let (files, name) = match &source {
                Source::Input if job.has_only_params() => return Ok((job.request.params.clone().into(), None)),
                Source::Input => return Ok((snapshot.store.input(id.item(item), &mut Chunk::default())?.into(), None)),
                Source::Output => return Ok((product.output, None)),
                Source::Log => return Ok((product.log, None)),
                Source::Result(name) => (&product.results, name),
                Source::Upload(name) => (&job.spec().uploads, name),
            };
            let file = files.iter().find(|file| file.name == *name).cloned();
            let hint = || suggestion(name, files.iter().map(|file| &file.name));
            let file = file
                .ok_or_else(|| Error::not_found(format!("item {item} of job {id} has no file {name:?}{}", hint())))?;
            Ok((file.content, Some(file.media_type)))
        };
        let (content, media_type): (Content, _) = self.read_job(job, find).await?;
        Ok(Download { engine: self.clone(), left: 0..content.size(), content, media_type, reader: None })
    }
}
