//! The files and folders that the user names, with a suggestion when one is mistyped.

use crate::model::{Error, Result, suggestion};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// More names than this in one folder are not searched for a likeness.
const NAMES_COMPARED: usize = 20_000;

pub(super) fn cannot_read(path: &Path, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::invalid(format!("cannot read {}: {error}", path.display()));
    }
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(NAMES_COMPARED);
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let typed = path.file_name().unwrap_or_default().to_string_lossy();
    Error::not_found(format!("{} does not exist{}", path.display(), suggestion(&typed, names)))
}

/// The absolute path of a folder that exists.
pub(super) fn folder(path: &Path) -> Result<PathBuf> {
    let folder = path.canonicalize().map_err(|error| cannot_read(path, &error))?;
    if !folder.is_dir() {
        return Err(Error::invalid(format!("{} is not a folder", path.display())));
    }
    Ok(folder)
}

pub(super) fn default_store() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let data = chosen.or_else(|| Some(env::home_dir()?.join(".local/share")));
    let data = data.ok_or_else(|| Error::invalid("there is no home folder to keep the store in; give --store PATH"))?;
    Ok(data.join("towpath/towpath.db"))
}
