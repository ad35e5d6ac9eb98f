//! Reads `--glob`: the paths that match a pattern, sorted within each folder.
//!
//! As in a shell, wildcards pass over names that start with a dot, and `**` does not follow links. Only the folders
//! that the pattern can reach are listed.

use crate::model::{Error, Result};
use bytes::Bytes;
use globset::{Glob, GlobMatcher};
use std::os::unix::ffi::OsStringExt;
use std::{ffi::OsString, fs, io, path::PathBuf};

/// What lies between two slashes of a pattern.
enum Step {
    Name(OsString),
    Wildcard { matcher: GlobMatcher, takes_hidden: bool },
    AnyDepth,
}

struct Walk {
    steps: Vec<Step>,
    /// Paths still to visit, the next one last, each with the number of steps that it has matched.
    pending: Vec<(PathBuf, usize)>,
}

pub(super) fn matches(pattern: &str) -> Result<impl Iterator<Item = Result<Bytes>> + use<>> {
    let (root, rest) = match (pattern.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => (home, rest),
        _ => pattern.strip_prefix('/').map_or((PathBuf::new(), pattern), |rest| ("/".into(), rest)),
    };
    let mut steps = rest.split('/').map(step).collect::<Result<Vec<_>>>()?;
    steps.dedup_by(|a, b| matches!((a, b), (Step::AnyDepth, Step::AnyDepth)));
    if matches!(steps.last(), Some(Step::AnyDepth)) {
        steps.push(step("*")?);
    }
    let mut paths = Walk { steps, pending: vec![(root, 0)] }.peekable();
    if paths.peek().is_none() {
        let hint = if pattern.contains("**") { "" } else { "; `*` stays in one folder, and `**/` goes into all below" };
        return Err(Error::invalid(format!("nothing matches {pattern:?}{hint}")));
    }
    Ok(paths.map(|path| {
        // A name such as `-rf` must not reach a command as an option.
        let is_like_option = path.as_os_str().as_encoded_bytes().starts_with(b"-");
        let path = if is_like_option { PathBuf::from(".").join(path) } else { path };
        Ok(path.into_os_string().into_vec().into())
    }))
}

fn step(text: &str) -> Result<Step> {
    Ok(match text {
        "**" => Step::AnyDepth,
        _ if !text.contains(['*', '?', '[', '{', '\\']) => Step::Name(text.into()),
        _ => {
            let glob = Glob::new(text).map_err(|error| Error::invalid(error.to_string()))?;
            Step::Wildcard { matcher: glob.compile_matcher(), takes_hidden: text.starts_with('.') }
        }
    })
}

impl Iterator for Walk {
    type Item = PathBuf;

    fn next(&mut self) -> Option<PathBuf> {
        loop {
            let (path, matched) = self.pending.pop()?;
            match self.steps.get(matched) {
                None if path.symlink_metadata().is_ok() => return Some(path),
                None => {}
                Some(Step::Name(name)) => self.pending.push((path.join(name), matched + 1)),
                Some(Step::Wildcard { matcher, takes_hidden }) => {
                    let names = list(&path, *takes_hidden, |entry| matcher.is_match(entry.file_name()));
                    self.pending.extend(names.map(|name| (path.join(name), matched + 1)));
                }
                Some(Step::AnyDepth) => {
                    let folders = list(&path, false, |entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                    self.pending.extend(folders.map(|name| (path.join(name), matched)));
                    self.pending.push((path, matched + 1));
                }
            }
        }
    }
}

/// The chosen names in a folder, in descending order.
fn list(
    folder: &std::path::Path,
    takes_hidden: bool,
    is_chosen: impl Fn(&fs::DirEntry) -> bool,
) -> impl Iterator<Item = OsString> {
    let mut names = Vec::new();
    let listed = fs::read_dir(PathBuf::from(".").join(folder)).and_then(|mut entries| {
        entries.try_for_each(|entry| {
            let entry = entry?;
            let name = entry.file_name();
            if (takes_hidden || !name.as_encoded_bytes().starts_with(b".")) && is_chosen(&entry) {
                names.push(name);
            }
            Ok(())
        })
    });
    if let Err(error) = listed
        && !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    {
        tracing::warn!("--glob passes over {}, which cannot be listed: {error}", folder.display());
    }
    names.sort_unstable();
    names.into_iter().rev()
}
