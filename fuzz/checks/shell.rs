//! Values reach a real shell as the same text, wherever they stand, and are never run.
//!
//! Scripts are put together from the harmless pieces below, never from the fuzzer's own bytes. Values hold no slash
//! and spell no command, so that even a fault in quoting could touch nothing outside a temporary folder.

use super::Choices;
use crate::model::template::{Names, Template, Values};
use crate::model::{Command, InputKind};
use std::{os::unix::process::CommandExt, process, sync::LazyLock};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

const SHELLS: [&str; 2] = ["/bin/dash", "/bin/bash"];
const LETTERS: [char; 24] = [
    'x', ' ', '\t', '\n', '\'', '"', '\\', '$', '`', '(', ')', '{', '}', '[', ']', '*', '?', '~', '#', ';', '=', '-',
    '%', 'é',
];
/// These print nothing, and could mislead a reader of what follows.
const DISTRACTIONS: [&str; 19] = [
    "",
    "# it's \"\n",
    ": '\"' \"'\" \\' \\\"; ",
    ": $((1 + (2))); ",
    ": ${u:-x} ${#u} $# $$; ",
    ": ${u:-'}'}; ",
    ": ${u:-\"}\"} \"${u:-\"'\"}\"; ",
    ": \"${u:-'}\"; ",
    ": ${u:-{,} ${u:-${w:-x}}; ",
    ": ${u:-$(: '}')}; ",
    ": `: \"'\"`; ",
    ": <<'E'\n'\"$(\nE\n",
    ": <<-E\n\t'\n\tE\n",
    "case x in (y) ;; x) (:) ;; esac; ",
    "case x in esac; ",
    "case x in y) ;; case) ;; esac; ",
    ": case esac a#'\n'; ",
    "f() { :; }; set -- a b; ",
    ": \\\n 2>&1; ",
];
/// Each runs the commands that take the place of `@`, and prints what they print. `^` is a name of its own.
const FRAMES: [&str; 9] = [
    "@",
    "( @\n)",
    "{ @\n}",
    "if :; then @\nfi",
    "case x in x) @\n;; esac",
    "^() { @\n}; ^ a",
    "printf %s \"$( @\n)\"",
    "v=$( @\n); printf %s \"$v\"",
    "printf %s \"$(while IFS= read -r v; do printf '%s\\n' \"$v\"; done <<^\n$( @\n)\n^\n)\"",
];
/// Each prints the placeholder that takes the place of `@` as one text.
const USES: [&str; 9] = [
    "printf %s '<@>'",
    "printf %s \"<@>\"",
    "printf %s \\<@\\>",
    "printf '<%s>' ''@\"\"",
    "printf '<%s>' \"$u@\"",
    "v=@; printf '<%s>' \"$v\"",
    "export v=@; printf '<%s>' \"$v\"",
    "case @ in *) printf %s '<@>';; esac",
    ": <<^\n@\n^\nprintf %s '<@>'",
];

struct Writer<'a> {
    choices: Choices<'a>,
    placeholders: [(&'static str, Vec<String>); 3],
    names: usize,
    expected: String,
}

/// The bytes give the values, and then the shape of the script.
pub fn check(data: &[u8]) {
    let mut choices = Choices(data);
    let mut value = || (0..choices.below(6)).map(|_| choices.one_of(&LETTERS)).collect::<String>();
    let (item, list) = (value(), vec![value(), value()]);
    let params = serde_json::json!({"list": list}).to_string();
    let placeholders = [("{}", vec![item.clone()]), ("{list}", list), ("{absent}", Vec::new())];
    let mut writer = Writer { choices, placeholders, names: 0, expected: String::new() };
    let script = format!(": {{}}; {}", writer.commands(0));

    let names = Names { inputs: Some(&InputKind::Text), params: Some(vec!["list", "absent"]) };
    let template = Template::parse(&Command { shell: true, ..Command::new([&script]) }, &names).expect(&script);
    let values = Values { item: item.as_bytes(), params: params.as_bytes(), ..Values::default() };
    let arguments = template.render(&values).unwrap();
    // Bash 5.2 itself loses a semicolon that follows a here-document inside `$(…)`.
    let shells = if script.contains("<<") && script.contains("$( ") { &SHELLS[..1] } else { &SHELLS };
    let mut shell = process::Command::new(writer.choices.one_of(shells));
    shell.arg0("sh").args(&arguments[1..]).env_clear().env("PATH", FOLDER.path()).current_dir(FOLDER.path());
    let process::Output { stdout, stderr, .. } = shell.output().unwrap();
    let seen = [stdout, stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert_eq!(seen, [&*writer.expected, ""], "from:\n{script}\nas {arguments:?}");
}

impl Writer<'_> {
    fn commands(&mut self, depth: usize) -> String {
        let distraction = self.choices.one_of(&DISTRACTIONS);
        let commands = match self.choices.below(if depth < 4 { 4 } else { 2 }) {
            0 => {
                let (placeholder, values) = self.placeholder();
                self.expected += &format!("<{}>", values.join(" "));
                self.pattern(&USES).replace('@', placeholder)
            }
            1 => {
                let (placeholder, values) = self.placeholder();
                self.expected.extend(values.iter().map(|value| format!("<{value}>")).chain(["<end>".into()]));
                format!("printf '<%s>' {placeholder} end")
            }
            2 => self.pattern(&FRAMES).replace('@', &self.commands(depth + 1)),
            _ => format!("{}\n{}", self.commands(depth + 1), self.commands(depth + 1)),
        };
        distraction.to_owned() + &commands
    }

    fn placeholder(&mut self) -> (&'static str, Vec<String>) {
        self.placeholders[self.choices.below(self.placeholders.len())].clone()
    }

    fn pattern(&mut self, patterns: &[&str]) -> String {
        self.names += 1;
        self.choices.one_of(patterns).replace('^', &format!("name{}", self.names))
    }
}
