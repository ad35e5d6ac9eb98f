//! Opens a file or standard input, and tells its true end from a cut.

use crate::cli::{paths, signals};
use crate::model::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek, SeekFrom};
use std::{fs::File, os::fd::AsFd, path::Path, thread, time::Duration};

const BUFFER_BYTES: usize = 64 * 1024;

/// A signal sent to a whole pipeline may end the producer before it reaches this process.
const SIGNAL_LAG: Duration = Duration::from_millis(25);

pub(super) type Reader = Box<dyn BufRead + Send>;

pub(super) struct Stream {
    file: File,
    /// Whether another process writes it, and so could die before its end.
    has_producer: bool,
    has_ended: bool,
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub(super) fn unreadable(error: io::Error) -> Error {
    Error::invalid(error.to_string())
}

impl Stream {
    pub fn open(path: &Path) -> Result<Self> {
        let opened =
            if is_stdin(path) { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let file = opened.map_err(|error| paths::cannot_read(path, &error))?;
        let kind = file.metadata().map_err(unreadable)?.file_type();
        if kind.is_dir() {
            let folder = path.display();
            return Err(Error::invalid(format!("{folder} is a folder; for the files in it, use --glob '{folder}/*'")));
        }
        if file.is_terminal() {
            tracing::warn!("reading items from the terminal, one on each line; Ctrl-D ends them");
        }
        Ok(Self { file, has_producer: !kind.is_file(), has_ended: false })
    }

    /// Lets `check` read all of a regular file, and then goes back. Other streams can be read only once.
    pub fn rehearse(&self, check: impl FnOnce(Self) -> Result<()>) -> Result<()> {
        if self.has_producer {
            return Ok(());
        }
        let start = (&self.file).stream_position().map_err(unreadable)?;
        check(Self { file: self.file.try_clone().map_err(unreadable)?, ..*self })?;
        (&self.file).seek(SeekFrom::Start(start)).map(drop).map_err(unreadable)
    }

    pub fn bytes(self) -> Reader {
        Box::new(BufReader::with_capacity(BUFFER_BYTES, self))
    }

    /// Without a byte-order mark, and turned from UTF-16 if the mark says so. All other bytes pass as they are.
    pub fn text(self) -> Result<Reader> {
        let mut bytes = self.bytes();
        // The decoder waits for three bytes, which would hold up a first line as short as `1`.
        if bytes.fill_buf().map_err(unreadable)?.first().is_none_or(u8::is_ascii) {
            return Ok(bytes);
        }
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, decoder)))
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_ended || buffer.is_empty() {
            return Ok(0);
        }
        let count = self.file.read(buffer)?;
        if count == 0 && self.has_producer {
            thread::sleep(SIGNAL_LAG);
            if signals::received().is_some() {
                return Err(io::Error::other("it was cut off by a signal"));
            }
        }
        self.has_ended = count == 0;
        Ok(count)
    }
}
