//! The warm protocol: any line is classified, an answer is read as it was written, and an item is one line of JSON.

use crate::model::protocol::{Assignment, Body, Line, Message, print_value, read};
use crate::model::{Fence, InputKind, JobId};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The bytes are in turn a line from a program, the text of its answer, and an item.
pub fn check(data: &[u8]) {
    match read(data) {
        Line::Glued(at) => assert!(matches!(read(&data[at..]), Line::Message(_))),
        Line::Message(Message { body: Body::Ok(value), .. }) => assert!(printed(value).ends_with(b"\n")),
        _ => {}
    }
    answer_is_printed_as_it_was_given(&String::from_utf8_lossy(data));
    for kind in [InputKind::Text, InputKind::Json, InputKind::Row(vec!["a".into(), "b".into()])] {
        item_is_one_line_of_json(&kind, data);
    }
}

fn printed(value: &RawValue) -> Vec<u8> {
    let mut all = Vec::new();
    print_value(value, |piece| all.extend_from_slice(piece));
    all
}

fn answer_is_printed_as_it_was_given(text: &str) {
    let line = serde_json::json!({"item": 3, "ok": text}).to_string();
    let Line::Message(Message { item: Some(3), body: Body::Ok(value) }) = read(line.as_bytes()) else {
        panic!("{line} was not understood");
    };
    assert_eq!(printed(value), format!("{}\n", text.strip_suffix('\n').unwrap_or(text)).as_bytes());
}

fn item_is_one_line_of_json(kind: &InputKind, item: &[u8]) {
    let (id, input, mut line) = (JobId(7).item(3), Some((kind, item)), Vec::new());
    Assignment { id, attempt: 1, fence: Fence(1), input, params: item, checkpoint: Some(item) }.write(&mut line);
    assert!(!line.contains(&b'\n') && !line.contains(&b'\r'));
    let fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(&line).unwrap();
    assert_eq!(fields.len(), 7);
    if let Ok(sent) = serde_json::from_str::<serde_json::Value>(fields["input"].get()) {
        assert_eq!(sent, kind.to_json(item));
    }
}
