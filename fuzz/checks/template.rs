//! Any command: no value enters a script, and a printed command splits into the same arguments. Nothing is run.

use super::Choices;
use crate::model::template::{Names, Template, Values, names_used, quoted};
use crate::model::{Command, InputKind};
use bytes::Bytes;
use std::os::unix::ffi::OsStrExt;

/// The bytes give the kind of command, an item, and then the words.
pub fn check(data: &[u8]) {
    let mut choices = Choices(data);
    let row = InputKind::Row(vec!["a".into(), "B c".into()]);
    let inputs = choices.one_of(&[Some(&InputKind::Text), Some(&InputKind::Json), Some(&row), None]);
    let (shell, warm) = choices.one_of(&[(true, false), (false, false), (true, true), (false, true)]);
    let params = choices.one_of(&[false, true]).then(|| vec!["p", "list", "absent"]);
    let item = choices.bytes();
    let words = choices.0.split(|byte| *byte == b'~').map(Bytes::copy_from_slice).collect();
    let command = Command { words, shell, warm, ..Command::default() };

    names_used(&command);
    let Ok(template) = Template::parse(&command, &Names { inputs, params }) else { return };
    let values = Values { item, params: br#"{"p":"one","list":["two","three"]}"#, ..Values::default() };
    let Ok(arguments) = template.render(&values) else { return };
    let split = shlex::bytes::split(&quoted(&arguments)).unwrap();
    assert!(split.iter().eq(arguments.iter().map(|argument| argument.as_bytes())));
    if shell {
        let others = Values { params: br#"{"p":"'$(x)","list":["\"","`x`"]}"#, ..values };
        let others = if inputs == Some(&InputKind::Text) { Values { item: b"; x", ..others } } else { others };
        assert_eq!(template.render(&others).unwrap()[3], arguments[3], "the script depends on its values");
    }
}
