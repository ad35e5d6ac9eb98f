//! Raises the limit on open files for as long as many connections need it.
//!
//! Children inherit the limit, and a high one breaks programs that use `select` or close every possible descriptor.
//! So it is raised only under load, only by the number of connections allowed, and put back afterwards.

use super::bounds::CONNECTIONS;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Never given to connections, so that the store and children can always be served.
const KEPT_BACK: u64 = 768;

pub(super) struct Descriptors {
    usual: u64,
    raised: u64,
    is_raised: bool,
}

impl Descriptors {
    pub fn new() -> Self {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let usual = current.unwrap_or(u64::MAX);
        let wanted = if usual >= 2 * CONNECTIONS as u64 { usual } else { usual + CONNECTIONS as u64 };
        Self { usual, raised: wanted.min(maximum.unwrap_or(u64::MAX)), is_raised: false }
    }

    /// How many connections there are descriptors for.
    pub fn connections(&self) -> usize {
        (self.raised - KEPT_BACK.min(self.raised / 2)).min(CONNECTIONS as u64) as usize
    }

    pub fn fit(&mut self, connections: usize) {
        // The two marks lie apart, so that a steady load does not have the limit go back and forth.
        let is_needed = connections as u64 > self.usual / if self.is_raised { 8 } else { 4 };
        if is_needed != self.is_raised && self.raised > self.usual {
            let current = Some(if is_needed { self.raised } else { self.usual });
            if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, ..getrlimit(Resource::Nofile) }) {
                tracing::warn!("cannot change the limit on open files: {error}");
            }
            self.is_raised = is_needed;
        }
    }
}
