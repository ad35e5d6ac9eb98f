//! Keeps a store on a network file system to one host at a time.
//!
//! Locks may not reach from host to host there, so each process keeps rewriting a file of its own in `STORE.hosts/`.
//! A newcomer writes its file first and then looks for other hosts' files, so two can never both miss each other.
//! Ages are differences between those files' times, which the file server sets: no two clocks are compared.

use super::beside;
use crate::model::{Error, Result};
use crate::store::files::create_private_folder;
use parking_lot::Mutex;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};
use std::{collections::HashMap, io, io::Write, thread};

const BEAT: Duration = Duration::from_secs(1);
/// A process whose last beat is older than this claims the store afresh before it touches it.
const TRUSTED_FOR: Duration = Duration::from_secs(4);
const GONE_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Claim {
    store: PathBuf,
    folder: PathBuf,
    host: String,
    own: PathBuf,
    /// By the wall clock, which unlike the monotonic one goes on while the machine sleeps.
    last_beat: Mutex<SystemTime>,
}

impl Claim {
    /// The folder, once there, binds every host: also the file server, to which the store looks local.
    pub fn take_if_shared(store: &Path) -> Result<Option<Arc<Self>>> {
        let folder = beside(store, ".hosts");
        if !is_on_network(store) && !folder.is_dir() {
            return Ok(None);
        }
        let host = rustix::system::uname().nodename().to_string_lossy().replace('/', "-");
        let own = folder.join(format!("{host}@{:016x}", fastrand::u64(..)));
        let last_beat = Mutex::new(SystemTime::UNIX_EPOCH);
        let claim = Arc::new(Self { store: store.to_owned(), folder, host, own, last_beat });
        claim.confirm()?;
        let weak = Arc::downgrade(&claim);
        let beating = thread::Builder::new().name("towpath-host".into()).spawn(move || keep_beating(&weak));
        beating.map_err(|error| claim.failed(error))?;
        Ok(Some(claim))
    }

    /// Succeeds if no other host can be using the store for the next few seconds.
    pub fn confirm(&self) -> Result<()> {
        let mut last_beat = self.last_beat.lock();
        let is_within = |length| last_beat.elapsed().is_ok_and(|age| age < length);
        if is_within(BEAT) {
            return Ok(());
        }
        let now = SystemTime::now();
        self.beat().map_err(|error| self.failed(error))?;
        if is_within(TRUSTED_FOR) {
            *last_beat = now;
            return Ok(());
        }
        if let Some(rival) = self.live_rival().map_err(|error| self.failed(error))? {
            let _ = fs::remove_file(&self.own);
            return Err(Error::unavailable(format!(
                "the store {} is on a network file system and in use on the host {rival}; wait until that is done, \
                 or use PostgreSQL (--store postgres://…) to work from several hosts at once",
                self.store.display()
            )));
        }
        *last_beat = SystemTime::now();
        Ok(())
    }

    /// Returns the file server's time.
    fn beat(&self) -> io::Result<SystemTime> {
        create_private_folder(&self.folder)?;
        let mut file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.own)?;
        file.write_all(b"\n")?;
        file.sync_all()?;
        file.metadata()?.modified()
    }

    /// Watches other hosts' files until one of them beats, or all are old enough to delete.
    fn live_rival(&self) -> io::Result<Option<String>> {
        let mut first_seen = HashMap::new();
        loop {
            let (now, mut undecided) = (self.beat()?, false);
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                let Some((host, _)) = name.rsplit_once('@') else { continue };
                // Opening a file makes the client ask the server, where a plain stat may answer from its cache.
                let beat = match File::open(entry.path()).and_then(|file| file.metadata()?.modified()) {
                    Err(error) if !entry.path().exists() || error.kind() == io::ErrorKind::NotFound => continue,
                    other => other?,
                };
                if now.duration_since(beat).is_ok_and(|age| age > GONE_AFTER) {
                    let _ = fs::remove_file(entry.path());
                } else if host != self.host {
                    let (first_beat, watched_from) = *first_seen.entry(name.clone()).or_insert((beat, now));
                    if first_beat != beat {
                        return Ok(Some(host.to_owned()));
                    }
                    undecided |= now.duration_since(watched_from).unwrap_or_default() <= GONE_AFTER;
                }
            }
            if !undecided {
                return Ok(None);
            }
            thread::sleep(BEAT / 4);
        }
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::unavailable(format!("cannot claim the store for this host in {}: {error}", self.folder.display()))
    }
}

fn keep_beating(claim: &Weak<Claim>) {
    loop {
        thread::sleep(BEAT);
        let Some(claim) = claim.upgrade() else { return };
        // The next transaction reports a failure.
        let _ = claim.confirm();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.own);
    }
}

#[cfg(target_os = "linux")]
fn is_on_network(path: &Path) -> bool {
    const NETWORK_FILE_SYSTEMS: &[u32] = &[
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xfe53_4d42, // SMB2
        0xff53_4d42, // CIFS
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x1983_0326, // BeeGFS
        0x00c3_6400, // Ceph
        0xaad7_aaea, // PanFS
        0x1803_1977, // WekaFS
        0x5346_414f, // OpenAFS
        0x6b41_4653, // kAFS
        0x0102_1997, // 9P
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
        0x6573_5546, // FUSE, which hides whether it is sshfs, GlusterFS or something local
    ];
    rustix::fs::statfs(path).is_ok_and(|system| NETWORK_FILE_SYSTEMS.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_on_network(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|system| system.f_flags as u64 & libc::MNT_LOCAL as u64 == 0)
}
