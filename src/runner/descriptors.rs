//! Raises this process's limit on open files, and remembers the one that children are to get.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::OnceLock;

static ORIGINAL: OnceLock<Rlimit> = OnceLock::new();

/// Raises the limit to `wanted`, as far as the hard limit allows, and gives what it then is.
pub(crate) fn raise_limit(wanted: u64) -> u64 {
    let limit = getrlimit(Resource::Nofile);
    let (current, raised) = (limit.current.unwrap_or(u64::MAX), wanted.min(limit.maximum.unwrap_or(u64::MAX)));
    if current >= raised {
        return current;
    }
    ORIGINAL.get_or_init(|| limit);
    setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit }).map_or(current, |()| raised)
}

/// The limit before it was raised. A high one breaks programs that use `select` or close every possible descriptor.
pub(super) fn original_limit() -> Option<Rlimit> {
    ORIGINAL.get().copied()
}
