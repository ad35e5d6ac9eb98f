//! The private channel between `towpath checkpoint` and the slot that runs its item.
//!
//! It is a socket in the node's scratch folder. A request is a line of `VERB JOB ITEM FENCE LENGTH` and then that
//! many bytes; the answer is one byte of status, and then a value or a message.

use super::supervisor::{TICK, spare_for_store};
use super::{Attempt, Stop};
use crate::model::{Error, ErrorCode, Result, bounds};
use bstr::ByteSlice;
use bytes::Bytes;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{fs, thread};

const OK: u8 = b'+';
const LOST: u8 = b'?';
const FAILED: u8 = b'-';

/// The last saved value, which is empty if there is none.
#[cfg(feature = "cli")]
pub(crate) fn load() -> Result<Vec<u8>> {
    ask("load", b"")
}

/// Returns once the value is durable, along with the item's output and results so far.
#[cfg(feature = "cli")]
pub(crate) fn save(state: &[u8]) -> Result<()> {
    bounds::check_size("the checkpoint", state.len(), bounds::CHECKPOINT_BYTES)?;
    ask("save", state).map(drop)
}

#[cfg(feature = "cli")]
pub(crate) fn is_held() -> Result<bool> {
    match ask("held", b"") {
        Err(error) if error.code() == ErrorCode::LeaseLost => Ok(false),
        answer => answer.map(|_| true),
    }
}

#[cfg(feature = "cli")]
fn ask(verb: &str, value: &[u8]) -> Result<Vec<u8>> {
    let names = ["TOWPATH_CHANNEL", "TOWPATH_JOB", "TOWPATH_ITEM", "TOWPATH_FENCE"];
    let [Some(channel), Some(job), Some(item), Some(fence)] = names.map(std::env::var_os) else {
        return Err(Error::invalid(
            "checkpoints belong to a running item: call this from a command that Towpath started \
             (a warm program prints {\"checkpoint\":VALUE} instead)",
        ));
    };
    let head = format!("{verb} {} {} {} {}\n", job.display(), item.display(), fence.display(), value.len());
    let mut answer = Vec::new();
    let exchange = at_socket(Path::new(&channel), |path| UnixStream::connect(path)).and_then(|mut stream| {
        stream.write_all(&[head.as_bytes(), value].concat())?;
        stream.read_to_end(&mut answer)
    });
    match (exchange, answer.split_first()) {
        (Err(error), _) => Err(Error::failed(format!("cannot reach the node that runs this item: {error}"))),
        (_, Some((&OK, value))) => Ok(value.into()),
        (_, Some((&FAILED, message))) => Err(Error::failed(message.to_str_lossy())),
        _ => Err(lost()),
    }
}

pub(super) fn lost() -> Error {
    Error::new(ErrorCode::LeaseLost, "this attempt no longer holds its item, so nothing was saved")
}

/// A socket's address has room for about a hundred bytes, so a longer path is reached through its open folder.
fn at_socket<T>(path: &Path, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match (act(path), path.parent().zip(path.file_name())) {
        (Err(error), Some((folder, name))) if error.kind() == io::ErrorKind::InvalidInput => {
            let folder = fs::File::open(folder)?;
            act(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
        }
        (result, _) => result,
    }
}

pub(super) enum Request {
    Load,
    Save(Bytes),
    IsHeld,
}

/// A slot's end. It serves one caller at a time.
pub(super) struct Channel {
    pub path: PathBuf,
    listener: UnixListener,
    caller: Option<UnixStream>,
    received: Vec<u8>,
}

impl Channel {
    pub fn open(path: PathBuf) -> io::Result<Self> {
        let listener = at_socket(&path, |path| UnixListener::bind(path))?;
        let channel = Self { path, listener, caller: None, received: Vec::new() };
        spare_for_store(&channel.listener)?;
        channel.listener.set_nonblocking(true)?;
        Ok(channel)
    }

    /// Readable when `receive` has something to do.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.caller.as_ref().map_or(self.listener.as_fd(), AsFd::as_fd)
    }

    pub fn hang_up(&mut self) {
        (self.caller, self.received) = (None, Vec::new());
    }

    /// Takes one step, and gives the request once it is whole. One from an earlier attempt's straggler is refused.
    pub fn receive(&mut self, attempt: &Attempt) -> Option<Request> {
        const LONGEST_REQUEST: usize = bounds::CHECKPOINT_BYTES + 128;
        let Some(caller) = &mut self.caller else {
            match self.listener.accept() {
                Ok((caller, _)) => self.caller = Some(caller),
                // Out of descriptors, the caller stays in the queue until there is one.
                Err(_) => thread::sleep(TICK),
            }
            return None;
        };
        let mut buffer = vec![0; 64 * 1024];
        let count = caller.read(&mut buffer).unwrap_or(0);
        self.received.extend(buffer.iter().take(count));
        if count == 0 || self.received.len() > LONGEST_REQUEST {
            self.hang_up();
        }
        let (head, value) = self.received.split_once_str("\n")?;
        let head = head.strip_suffix(format!(" {}", value.len()).as_bytes())?;
        let own = format!(" {} {} {}", attempt.id.job, attempt.id.item, attempt.fence.0);
        match head.strip_suffix(own.as_bytes()) {
            Some(b"load") => return Some(Request::Load),
            Some(b"save") => return Some(Request::Save(Bytes::copy_from_slice(value))),
            Some(b"held") => return Some(Request::IsHeld),
            _ => self.hang_up(),
        }
        None
    }

    pub fn answer(&mut self, answer: Result<Bytes>, stop: &Stop) {
        let bytes = match answer {
            Ok(value) => [&[OK], &*value].concat(),
            Err(error) if error.code() == ErrorCode::LeaseLost => vec![LOST],
            Err(error) => [&[FAILED], error.to_string().as_bytes()].concat(),
        };
        let mut unsent = bytes.as_slice();
        if let Some(mut caller) = self.caller.take() {
            let _ = caller.set_nonblocking(false).and(caller.set_write_timeout(Some(TICK)));
            while !unsent.is_empty() {
                match caller.write(unsent) {
                    Ok(count) => unsent = unsent.get(count..).unwrap_or_default(),
                    Err(error) if error.kind() != io::ErrorKind::BrokenPipe && !stop.is_set() => {}
                    Err(_) => break,
                }
            }
        }
        self.hang_up();
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
