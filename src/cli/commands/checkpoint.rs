//! `checkpoint`: an item's state, through the private channel to its node. The store is never opened.

use crate::cli::{Exit, print};
use crate::model::{Error, Result, bounds};
use crate::runner::checkpoint;
use std::io::{self, Read};
use std::{ffi::OsString, os::unix::ffi::OsStringExt};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Checkpoint {
    /// Print the last saved value, or nothing
    Load,
    /// Save a value, with the output and results so far; exits with 0 only once that is durable
    Save {
        /// [default: all of standard input]
        #[arg(allow_hyphen_values = true)]
        value: Option<OsString>,
    },
    /// Exit with 0 if this attempt still holds its item, and with 1 if not
    Held,
}

impl Checkpoint {
    pub fn execute(self) -> Result<Exit> {
        match self {
            Self::Load => drop(print::report(checkpoint::load()?)?),
            Self::Save { value } => checkpoint::save(&value.map(OsString::into_vec).map_or_else(read_value, Ok)?)?,
            Self::Held if checkpoint::is_held()? => {}
            Self::Held => return Ok(Exit::FAILED),
        }
        Ok(Exit::SUCCESS)
    }
}

/// One byte past the limit is enough to have it refused.
fn read_value() -> Result<Vec<u8>> {
    let mut value = Vec::new();
    let read = io::stdin().take(bounds::CHECKPOINT_BYTES as u64 + 1).read_to_end(&mut value);
    read.map(|_| value).map_err(|error| Error::failed(format!("cannot read the value from standard input: {error}")))
}
