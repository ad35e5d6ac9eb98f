//! What the integration tests share: a folder and store for each test, the binary, and waiting.

#[cfg(feature = "cli")]
mod binary;
pub mod postgres;
#[cfg(all(feature = "cli", feature = "http"))]
pub mod server;
#[cfg(all(feature = "cli", feature = "http"))]
pub mod wire;

#[cfg(feature = "cli")]
pub use binary::{Finished, Process};
pub use rustix::process::Signal;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Long enough for a loaded machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A working folder and a store that belong to one test, and go when it ends.
pub struct Sandbox {
    root: tempfile::TempDir,
    folder: PathBuf,
    store: String,
    _database: Option<postgres::Database>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// An empty folder, and a store that does not exist yet: on the server `TOWPATH_TEST_POSTGRES`, if that is set.
    pub fn new() -> Self {
        match std::env::var("TOWPATH_TEST_POSTGRES") {
            Ok(server) => Self::on_postgres(&server),
            Err(_) => Self::on_sqlite(),
        }
    }

    /// As [`Self::new`], with the store in a new database on `server`.
    pub fn on_postgres(server: &str) -> Self {
        let database = postgres::Database::create(server);
        Self { store: database.url.clone(), _database: Some(database), ..Self::on_sqlite() }
    }

    /// As [`Self::new`], for a test that is about the SQLite file itself.
    pub fn on_sqlite() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().canonicalize().unwrap().join("work");
        fs::create_dir(&folder).unwrap();
        let store = root.path().join("store/towpath.db").to_str().unwrap().to_owned();
        Self { root, folder, store, _database: None }
    }

    /// The store, as `--store` takes it.
    pub fn store(&self) -> &str {
        &self.store
    }

    /// The folder that commands start in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The home folder that commands are given.
    pub fn home(&self) -> &Path {
        self.root.path()
    }

    /// A path in the working folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file's text, which is empty if there is no such file yet.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits until a file exists.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(&format!("{name} exists"), || self.path(name).exists());
    }
}

/// Waits until `holds`, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Waits until `look` finds something, and fails the test if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Whether a process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    let Some(id) = rustix::process::Pid::from_raw(pid as i32) else { return false };
    let is_zombie = fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    !is_zombie && rustix::process::test_kill_process(id).is_ok()
}

/// Whether a signal has stopped a process.
pub fn is_stopped(pid: u32) -> bool {
    const STOP: u64 = 1 << (rustix::process::Signal::STOP.as_raw() - 1);
    let Ok(status) = fs::read_to_string(format!("/proc/{pid}/status")) else { return false };
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    let is_stop_pending = u64::from_str_radix(field("ShdPnd:"), 16).unwrap() & STOP != 0;
    // A shell caught in `vfork` waits in the kernel for its stopped child, and takes its own stop before it runs again.
    field("State:").starts_with('T') || (field("State:").starts_with('D') && is_stop_pending)
}
