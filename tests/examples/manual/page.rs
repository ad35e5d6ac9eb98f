//! Finds the pages of the manual, and the fenced blocks of each.

use std::{fs, path::Path};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FRAMES: &str = "tests/examples/frames";

pub struct Page {
    pub path: String,
    /// With those of its frame around them.
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// Its file and line.
    pub place: String,
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Console,
    Shell,
    Python,
    Sql,
    Toml,
    Json,
    Rust,
    UnrunShell,
    Text,
}

/// What must be installed for a page to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Tools,
    Python,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let names = |folder: &str| {
            let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).filter(|name| name.ends_with(".md"))
        };
        let paths: Vec<_> = names("docs").map(|name| format!("docs/{name}")).chain(["README.md".into()]).collect();
        for frame in names(FRAMES) {
            assert!(paths.iter().any(|path| path.ends_with(&frame)), "the frame {frame} has no page");
        }
        paths.into_iter().map(Self::read).collect()
    }

    fn read(path: String) -> Self {
        let frame = format!("{FRAMES}/{}", path.trim_start_matches("docs/"));
        let has_frame = Path::new(ROOT).join(&frame).exists();
        Self { blocks: blocks(if has_frame { &frame } else { &path }, &path), path }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.blocks.iter().any(|block| block.kind == kind)
    }

    /// `None` if it has nothing to run.
    pub fn needs(&self) -> Option<Needs> {
        let scripts = || self.blocks.iter().filter(|block| matches!(block.kind, Kind::Console | Kind::Shell));
        let calls = |program: &str| scripts().any(|block| block.text.contains(program));
        if self.has(Kind::Python) || calls("python ") {
            Some(Needs::Python)
        } else if self.has(Kind::Sql) || calls("curl ") {
            Some(Needs::Tools)
        } else {
            scripts().next().map(|_| Needs::Nothing)
        }
    }
}

/// The blocks of `file`. If that is a frame, those of its `page` are among them.
fn blocks(file: &str, page: &str) -> Vec<Block> {
    let text = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
    assert!(file == page || text.lines().any(|line| line == "PAGE"), "{file} has no line PAGE");
    let (mut lines, mut found) = (text.lines().zip(1..), Vec::new());
    while let Some((line, number)) = lines.next() {
        if line == "PAGE" && file != page {
            found.extend(blocks(page, page));
        } else if let Some(language) = line.trim_start().strip_prefix("```") {
            let inside = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
            let (text, place) = (inside.flat_map(|line| [line, "\n"]).collect(), format!("{file}:{number}"));
            found.push(Block { kind: kind(language, &place), text, place });
        }
    }
    found
}

fn kind(language: &str, place: &str) -> Kind {
    match language {
        "console" => Kind::Console,
        "sh" => Kind::Shell,
        "python" => Kind::Python,
        "sql" => Kind::Sql,
        "toml" => Kind::Toml,
        "json" => Kind::Json,
        "rust" | "rust,no_run" => Kind::Rust,
        "sh,no_run" => Kind::UnrunShell,
        "text" | "ini" | "yaml" => Kind::Text,
        _ => panic!("{place}: {language:?} is not among the languages that tests/examples/manual/mod.rs lists"),
    }
}

impl Block {
    /// The name that it is saved under, if it is a file.
    pub fn file_name(&self) -> Option<&str> {
        let name = self.text.lines().next()?.strip_prefix("# ")?;
        let is_name = [".toml", ".py", ".sh"].iter().any(|end| name.ends_with(end)) && !name.contains(' ');
        is_name.then_some(name).filter(|_| matches!(self.kind, Kind::Toml | Kind::Python | Kind::Shell))
    }
}
