//! Reads and writes the lines of the warm protocol.

use super::{Fence, InputKind, ItemId};
use bstr::ByteSlice;
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::value::RawValue;

/// One item, as it is sent.
pub(crate) struct Assignment<'a> {
    pub id: ItemId,
    pub attempt: u32,
    pub fence: Fence,
    pub input: Option<(&'a InputKind, &'a [u8])>,
    pub params: &'a [u8],
    pub checkpoint: Option<&'a [u8]>,
}

impl Assignment<'_> {
    pub fn write(&self, line: &mut Vec<u8>) {
        let numbers = [
            ("{\"job\":", self.id.job.0),
            (",\"item\":", self.id.item),
            (",\"attempt\":", self.attempt.into()),
            (",\"fence\":", self.fence.0),
        ];
        for (key, number) in numbers {
            line.extend_from_slice(key.as_bytes());
            write_value(line, &number);
        }
        line.extend_from_slice(b",\"input\":");
        match self.input {
            None => line.extend_from_slice(b"null"),
            Some((InputKind::Text, text)) => write_value(line, &text.to_str_lossy()),
            Some((InputKind::Json, json)) => write_json(line, json),
            Some((kind, row)) => write_value(line, &kind.to_json(row)),
        }
        line.extend_from_slice(b",\"params\":");
        write_json(line, if matches!(self.params, b"" | b"null") { b"{}" } else { self.params });
        line.extend_from_slice(b",\"checkpoint\":");
        write_json(line, self.checkpoint.unwrap_or(b"null"));
        line.push(b'}');
    }
}

fn write_value(line: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(line, value);
}

/// Copies JSON as it is, so that no number is rounded, but on one line. Anything else becomes a string.
fn write_json(line: &mut Vec<u8>, json: &[u8]) {
    if matches!(json, b"{}" | b"null") || serde_json::from_slice::<&RawValue>(json).is_ok() {
        line.extend(json.iter().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte }));
    } else {
        write_value(line, &json.to_str_lossy());
    }
}

/// What a line from the program says.
#[derive(Debug)]
pub(crate) struct Message<'a> {
    pub item: Option<u64>,
    pub body: Body<'a>,
}

#[derive(Debug)]
pub(crate) enum Body<'a> {
    Ready { batch: Option<usize> },
    Progress(f64),
    Checkpoint(&'a RawValue),
    AskHeld,
    Ok(&'a RawValue),
    Error { message: String, is_fatal: bool },
}

#[derive(Debug)]
pub(crate) enum Line<'a> {
    Message(Message<'a>),
    /// A message that starts at this offset, after a print that had no newline. Or a print that only quotes one.
    Glued(usize),
    /// Surely meant as a message, and wrong.
    Malformed(String),
    Stray,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    #[serde(default, borrow, deserialize_with = "even_null")]
    ok: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(default, borrow, deserialize_with = "even_null")]
    checkpoint: Option<&'a RawValue>,
    fatal: Option<bool>,
    progress: Option<f64>,
    ready: Option<bool>,
    batch: Option<usize>,
    ask: Option<Question>,
    item: Option<u64>,
    #[serde(rename = "job")]
    _job: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Held,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

pub(crate) fn read(line: &[u8]) -> Line<'_> {
    /// Keeps the work on a long line in proportion to its length.
    const MOST_STARTS_TRIED: usize = 8;
    let error = match message(line) {
        Ok(Some(message)) => return Line::Message(message),
        Ok(None) => None,
        Err(error) => Some(error),
    };
    let opens_with = |keys: &[&str], text: &[u8]| {
        let rest = text.strip_prefix(b"{").and_then(|rest| rest.trim_ascii_start().strip_prefix(b"\""));
        rest.is_some_and(|rest| {
            keys.iter().any(|key| rest.strip_prefix(key.as_bytes()).is_some_and(|it| it.starts_with(b"\"")))
        })
    };
    let keys = ["ok", "error", "item", "job", "checkpoint", "ready", "progress", "fatal", "ask"];
    let mut starts = line
        .find_iter("{")
        .filter(|at| *at > 0 && opens_with(&keys, line.get(*at..).unwrap_or_default()))
        .take(MOST_STARTS_TRIED);
    if let Some(at) = starts.find(|at| matches!(message(line.get(*at..).unwrap_or_default()), Ok(Some(_)))) {
        return Line::Glued(at);
    }
    // The program is waiting for an answer to these, so to pass over one would leave both sides waiting.
    let is_json = serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let awaited: &[&str] = if is_json { &["ok", "ready"] } else { &["ok", "ready", "error", "item", "checkpoint"] };
    match error {
        Some(error) if opens_with(awaited, line.trim_ascii_start()) => Line::Malformed(error.to_string()),
        _ => Line::Stray,
    }
}

fn message(line: &[u8]) -> serde_json::Result<Option<Message<'_>>> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return Ok(None);
    }
    let fields: Fields = serde_json::from_slice(line)?;
    let body = match fields {
        Fields { error: Some(error), .. } => {
            let message = serde_json::from_str(error.get()).unwrap_or_else(|_| error.get().into());
            Body::Error { message, is_fatal: fields.fatal == Some(true) }
        }
        Fields { ok: Some(value), .. } => Body::Ok(value),
        Fields { checkpoint: Some(state), .. } => Body::Checkpoint(state),
        Fields { progress: Some(share), .. } => Body::Progress(share),
        Fields { ready: Some(true), batch, .. } => Body::Ready { batch },
        Fields { ask: Some(Question::Held), .. } => Body::AskHeld,
        _ => return Ok(None),
    };
    Ok(Some(Message { item: fields.item, body }))
}

/// Gives `print` an `ok` value as a line: a string as text, and anything else as JSON.
pub(crate) fn print_value(value: &RawValue, mut print: impl FnMut(&[u8])) {
    let json = value.get();
    let plain = json.strip_prefix('"').and_then(|text| text.strip_suffix('"')).filter(|text| !text.contains('\\'));
    let unescaped =
        (plain.is_none() && json.starts_with('"')).then(|| serde_json::from_str::<String>(json).ok()).flatten();
    let text = plain.or(unescaped.as_deref()).unwrap_or(json);
    print(text.as_bytes());
    if !text.ends_with('\n') {
        print(b"\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_is_classified_and_a_glued_message_reads_alone() {
        let tokens =
            ["{\"ok\":1}", "{\"ok\":", "{\"error\":\"x\"", ",\"item\":2", "{", "}", "\"", "[", "null", " ", "\\", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut glued = 0;
        for _ in 0..20_000 {
            let line: String = (0..random.usize(..8)).map(|_| tokens[random.usize(..tokens.len())]).collect();
            if let Line::Glued(at) = read(line.as_bytes()) {
                assert!(matches!(read(&line.as_bytes()[at..]), Line::Message(_)), "{line}");
                glued += 1;
            }
        }
        assert!(glued > 0);
    }

    #[test]
    fn item_is_one_line_with_its_numbers_as_typed() {
        let (id, mut line) = (crate::JobId(7).item(3), Vec::new());
        let input = Some((&InputKind::Json, &b"[1.10,\n2]"[..]));
        Assignment { id, attempt: 1, fence: Fence(12), input, params: b"", checkpoint: Some(b"step 4") }
            .write(&mut line);
        let expected =
            r#"{"job":7,"item":3,"attempt":1,"fence":12,"input":[1.10, 2],"params":{},"checkpoint":"step 4"}"#;
        assert_eq!(line.as_bstr(), expected);
    }
}
