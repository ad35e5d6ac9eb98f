//! The options that say where items come from.

use crate::cli::input::{Format, Range, Source};
use std::path::PathBuf;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputArgs {
    /// One item on each line of FILE; - is standard input
    #[arg(long, value_name = "FILE", group = "source")]
    items: Option<PathBuf>,
    /// Items are separated by NULs, as `find -print0` writes them
    #[arg(short = '0', long, conflicts_with_all = ["range", "glob", "csv", "jsonl"])]
    null: bool,
    /// Whole numbers, such as 1-1000, 001-100 or 10-1
    #[arg(long, value_name = "FIRST-LAST", group = "source", allow_hyphen_values = true)]
    range: Option<Range>,
    /// The paths that match, such as 'scans/**/*.pdf'
    #[arg(long, value_name = "PATTERN", group = "source")]
    glob: Option<String>,
    /// One item in each row of a table, whose columns are {name} or {1}, {2}, …
    #[arg(long, value_name = "FILE", group = "source")]
    csv: Option<PathBuf>,
    /// The first row of --csv is data
    #[arg(long, requires = "csv")]
    no_header: bool,
    /// One JSON value on each line of FILE
    #[arg(long, value_name = "FILE", group = "source")]
    jsonl: Option<PathBuf>,
}

impl InputArgs {
    /// The source that was asked for, if any.
    pub fn source(&self) -> Option<Source> {
        let file = |path: &Option<PathBuf>, format| path.clone().map(|path| Source::File(path, format));
        file(&self.items, if self.null { Format::NulSeparated } else { Format::Lines })
            .or_else(|| file(&self.csv, Format::Csv { has_header: !self.no_header }))
            .or_else(|| file(&self.jsonl, Format::JsonLines))
            .or_else(|| self.range.map(Source::Range))
            .or_else(|| self.glob.clone().map(Source::Glob))
            .or_else(|| self.null.then(|| Source::File("-".into(), Format::NulSeparated)))
    }

    pub fn source_or_stdin(&self) -> Source {
        self.source().unwrap_or_else(|| Source::File("-".into(), Format::Lines))
    }
}

impl Source {
    /// The options that would read it again. A pipe, which would be gone by then, is spelled `-`.
    pub fn spelled(&self) -> String {
        let (option, value) = match self {
            Self::Range(_) => ("--range", self.to_string()),
            Self::Glob(_) => ("--glob", self.to_string()),
            Self::File(path, format) => {
                let option = match format {
                    Format::Lines => "--items",
                    Format::NulSeparated => "-0 --items",
                    Format::JsonLines => "--jsonl",
                    Format::Csv { has_header: true } => "--csv",
                    Format::Csv { has_header: false } => "--no-header --csv",
                };
                (option, if path.is_file() { path.display().to_string() } else { "-".into() })
            }
        };
        format!("{option} {}", crate::cli::print::quoted(&value))
    }
}
