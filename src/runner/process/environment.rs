//! The variables that a child is given.

use crate::model::Command;
use crate::runner::Devices;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{collections::BTreeMap, env, fmt::Display, io::Write};

/// The ways to the store.
const WITHHELD: [&str; 4] = ["TOWPATH_STORE", "TOWPATH_TOKEN", "TOWPATH_SERVER", "PGPASSWORD"];
/// Never inherited, since a node may itself be running as an item.
const OF_THE_ATTEMPT: [&str; 8] = [
    "TOWPATH_JOB",
    "TOWPATH_ITEM",
    "TOWPATH_ATTEMPT",
    "TOWPATH_SLOT",
    "TOWPATH_FENCE",
    "TOWPATH_RESULTS",
    "TOWPATH_IDEMPOTENCY_KEY",
    "TOWPATH_CHANNEL",
];

/// What every child of a command gets.
pub(super) fn shared(command: &Command) -> BTreeMap<OsString, OsString> {
    let mut variables: BTreeMap<_, _> =
        env::vars_os().filter(|(name, _)| !WITHHELD.iter().any(|it| name == it)).collect();
    variables.extend(command.workdir().map(|folder| ("PWD".into(), folder.into())));
    variables.extend(command.env.iter().map(|(name, value)| (name.into(), OsStr::from_bytes(value).into())));
    variables.retain(|name, _| !OF_THE_ATTEMPT.iter().any(|it| name == it));
    // So that `towpath checkpoint` works when the node was started by its full path.
    let (own, folders) = (env::current_exe().ok().filter(|path| path.ends_with("towpath")), search_path(command));
    if let Some(own_folder) = own.as_deref().and_then(Path::parent)
        && !folders.iter().any(|folder| folder.join("towpath").is_file())
        && let Ok(path) = env::join_paths(folders.into_iter().chain([own_folder.into()]))
    {
        variables.insert("PATH".into(), path);
    }
    variables
}

pub(super) fn search_path(command: &Command) -> Vec<PathBuf> {
    let named = command.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| OsStr::from_bytes(path).into());
    let path = named.or_else(|| env::var_os("PATH")).unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).collect()
}

/// The variables that differ from child to child.
#[derive(Default)]
pub(super) struct Variables {
    /// Each is ended by a NUL.
    text: Vec<u8>,
    /// The `NAME=` of those that the shared ones may hold too.
    overriding: Vec<String>,
}

impl Variables {
    pub fn set(&mut self, name: &str, value: impl Display) -> &mut Self {
        let _ = write!(self.text, "{name}={value}\0");
        self
    }

    pub fn set_path(&mut self, name: &str, path: &Path) -> &mut Self {
        self.text.extend([name.as_bytes(), b"=", path.as_os_str().as_bytes(), b"\0"].concat());
        self
    }

    pub fn set_devices(&mut self, devices: &Devices) -> &mut Self {
        for (pool, held) in devices {
            let own = format!(
                "TOWPATH_RESOURCE_{}",
                pool.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            );
            for name in [Some(own.as_str()), (pool == "gpu").then_some("CUDA_VISIBLE_DEVICES")].into_iter().flatten() {
                self.set(name, held.join(",")).overriding.push(format!("{name}="));
            }
        }
        self
    }

    /// A child's whole environment.
    pub fn over<'a>(&'a self, shared: &'a [CString]) -> Vec<&'a CStr> {
        let is_kept = |text: &&CStr| !self.overriding.iter().any(|name| text.to_bytes().starts_with(name.as_bytes()));
        let own = self.text.split_inclusive(|byte| *byte == 0).filter_map(|text| CStr::from_bytes_with_nul(text).ok());
        shared.iter().map(CString::as_c_str).filter(is_kept).chain(own).collect()
    }
}
