//! What one server lets its clients use up. `docs/limits.md` states these for users.

use std::time::Duration;

const CONNECTIONS: u64 = 20_000;
/// A connection may hold a file open too, and children need theirs.
pub(super) const DESCRIPTORS: u64 = 3 * CONNECTIONS;
/// Never given to connections, so that the store and children can always be served.
const DESCRIPTORS_KEPT_BACK: u64 = 768;
/// From one address, unless that is this machine's or a trusted proxy's.
pub(super) const CONNECTIONS_PER_PEER: usize = 1_000;
/// Each holds a thread.
pub(super) const UPLOADS: usize = 128;
/// Bodies that are read into memory at once, of those past `SMALL_BODY_BYTES`. Others wait their turn.
pub(super) const LARGE_BODIES: usize = 16;
pub(super) const SMALL_BODY_BYTES: u64 = 64 << 10;

/// A request's line and headers.
pub(super) const HEAD_BYTES: usize = 64 << 10;
pub(super) const JSON_BYTES: usize = 32 << 20;
/// In a request for a job, without its parameters and items, or in any other JSON body.
pub(super) const JSON_VALUES: usize = 250_000;
pub(super) const ITEMS_PER_REQUEST: usize = 1_000_000;
/// A form without its files, or an anonymous caller's JSON.
pub(super) const FORM_BYTES: usize = crate::model::bounds::PARAMS_BYTES;
pub(super) const FORM_FIELDS: usize = 10_000;
pub(super) const FORM_FILES: usize = 1_000;

/// For a TLS handshake, for a request's head, between requests, and for a body or an answer that does not move.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
/// What a body must average once `PATIENCE` has passed.
pub(super) const SLOWEST_BYTES_PER_SECOND: u32 = 1_000;
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How long requests that are under way may go on at shutdown.
pub(super) const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

pub(super) fn connections(descriptors: u64) -> usize {
    (descriptors - DESCRIPTORS_KEPT_BACK.min(descriptors / 2)).min(CONNECTIONS) as usize
}

/// Long polls and event streams must leave connections for other requests.
pub(super) fn waiters(connections: usize) -> usize {
    connections * 4 / 5
}
