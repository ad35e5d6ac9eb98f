//! Tells what the machine is short of for now from what is wrong for good.

use std::io::{self, ErrorKind::*};

/// What to do about `error`, if it is a shortage.
pub(crate) fn remedy(error: &io::Error) -> Option<&'static str> {
    // Libraries that add a path or a cause to an error keep its number only in the message.
    let is = |errno| error.to_string().contains(&format!("(os error {errno})"));
    match error.kind() {
        StorageFull | QuotaExceeded => Some("free some space there"),
        WouldBlock => Some("end some processes, or raise ulimit -u"),
        OutOfMemory => Some("free some memory"),
        _ if is(libc::EMFILE) || is(libc::ENFILE) => Some("use fewer slots, or raise ulimit -n"),
        _ => None,
    }
}
