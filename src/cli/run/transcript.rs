//! Prints one finished item: as it wrote itself, tagged, or as a line of JSON. Any size takes bounded memory.

use super::outlet::{Channel, Outlet};
use crate::Source;
use crate::cli::backend::{Backend, patiently};
use crate::cli::print;
use crate::model::{Excerpt, InputKind, ItemInfo, ItemState, JobInfo, Result, ResultInfo};
use bstr::ByteSlice;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Style {
    pub json: bool,
    pub tag: bool,
    /// Whether items' logs go to standard error.
    pub logs: bool,
}

pub(crate) struct Transcript<'a> {
    backend: &'a Backend,
    style: Style,
    pub(super) outlet: Outlet,
}

/// The start of an item's JSON line. Its `output` and `log` follow.
#[derive(Serialize)]
struct Head<'a> {
    item: u64,
    input: &'a serde_json::Value,
    state: ItemState,
    attempts: u32,
    seconds: Option<f64>,
    error: Option<&'a str>,
    exit_code: Option<i32>,
    results: &'a [ResultInfo],
}

/// How a stream's bytes are changed on their way out.
enum Filter<'a> {
    None,
    Tag {
        tag: &'a str,
        is_mid_line: bool,
    },
    /// Holds the start of a character whose end is in the next piece.
    JsonString(Vec<u8>),
}

impl<'a> Transcript<'a> {
    pub fn new(backend: &'a Backend, style: Style) -> Result<Self> {
        Ok(Self { backend, style, outlet: Outlet::new()? })
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.outlet.flush().await
    }

    pub async fn print(&mut self, job: &JobInfo, item: &ItemInfo) -> Result<()> {
        if self.style.json {
            return self.print_json(job, item).await;
        }
        let tag = self.style.tag.then(|| tag(job, item));
        let filter = || tag.as_deref().map_or(Filter::None, |tag| Filter::Tag { tag, is_mid_line: false });
        self.copy(job, item, Source::Output, Channel::Stdout, filter()).await?;
        if self.style.logs {
            self.copy(job, item, Source::Log, Channel::Stderr, filter()).await?;
        }
        Ok(())
    }

    async fn print_json(&mut self, job: &JobInfo, item: &ItemInfo) -> Result<()> {
        let failure = item.failures.last().map(|attempt| &attempt.failure).filter(|_| item.state != ItemState::Done);
        let head = print::json_line(&Head {
            item: item.item,
            input: &item.input,
            state: item.state,
            attempts: item.attempts,
            seconds: item.seconds,
            error: failure.map(|failure| failure.message.as_str()),
            exit_code: failure.map_or((item.state == ItemState::Done).then_some(0), |failure| failure.exit_code),
            results: &item.results,
        })?;
        self.outlet.push(Channel::Stdout, head.strip_suffix("}\n").unwrap_or(&head).as_bytes());
        for (start, source) in [(",\"output\":\"", Source::Output), ("\",\"log\":\"", Source::Log)] {
            self.outlet.push(Channel::Stdout, start.as_bytes());
            self.copy(job, item, source, Channel::Stdout, Filter::JsonString(Vec::new())).await?;
        }
        self.outlet.push(Channel::Stdout, b"\"}\n");
        Ok(())
    }

    async fn copy(
        &mut self,
        job: &JobInfo,
        item: &ItemInfo,
        source: Source,
        to: Channel,
        mut filter: Filter<'_>,
    ) -> Result<()> {
        let Excerpt { text, .. } = if source == Source::Log { &item.log } else { &item.output };
        if let Some(text) = text {
            filter.pass(text.as_bytes(), &mut |bytes| self.outlet.push(to, bytes));
        } else {
            let mut download = patiently(|| self.backend.read(job.id, item.item, source.clone())).await?;
            while !self.outlet.is_closed
                && let Some(chunk) = download.chunk().await?
            {
                // A long tag on many short lines makes much out of little.
                for piece in chunk.chunks(if self.style.tag { 4_096 } else { chunk.len().max(1) }) {
                    filter.pass(piece, &mut |bytes| self.outlet.push(to, bytes));
                    self.outlet.flush_if_full().await?;
                }
            }
        }
        filter.end(&mut |bytes| self.outlet.push(to, bytes));
        self.outlet.flush_if_full().await
    }
}

fn tag(job: &JobInfo, item: &ItemInfo) -> String {
    let input = match &job.input_kind {
        Some(InputKind::Row(columns)) => {
            columns.iter().map(|column| print::plain(&item.input[column])).collect::<Vec<_>>().join(",")
        }
        Some(_) => print::plain(&item.input),
        None => item.item.to_string(),
    };
    print::shortened(&input, 4_096) + "\t"
}

impl Filter<'_> {
    fn pass(&mut self, piece: &[u8], out: &mut impl FnMut(&[u8])) {
        match self {
            Self::None => out(piece),
            Self::Tag { tag, is_mid_line } => {
                for line in piece.lines_with_terminator() {
                    if !*is_mid_line {
                        out(tag.as_bytes());
                    }
                    out(line);
                    *is_mid_line = !line.ends_with(b"\n");
                }
            }
            Self::JsonString(held) => {
                held.extend_from_slice(piece);
                let unfinished = held.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
                escape(held.drain(..held.len() - unfinished).as_slice(), out);
            }
        }
    }

    fn end(self, out: &mut impl FnMut(&[u8])) {
        match self {
            Self::Tag { is_mid_line: true, .. } => out(b"\n"),
            Self::JsonString(held) => escape(&held, out),
            _ => {}
        }
    }
}

fn escape(bytes: &[u8], out: &mut impl FnMut(&[u8])) {
    if let Ok([b'"', inside @ .., b'"']) = serde_json::to_vec(&bytes.to_str_lossy()).as_deref() {
        out(inside);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_text_is_the_same_wherever_the_pieces_are_cut() {
        let bytes = ["a\"é😀\n".as_bytes(), b"\xff\xe2\x82"].concat();
        for size in 1..bytes.len() {
            let (mut filter, mut text) = (Filter::JsonString(Vec::new()), Vec::new());
            let mut out = |bytes: &[u8]| text.extend_from_slice(bytes);
            bytes.chunks(size).for_each(|piece| filter.pass(piece, &mut out));
            filter.end(&mut out);
            assert_eq!(text.as_bstr(), "a\\\"é😀\\n\u{fffd}\u{fffd}");
        }
    }
}
