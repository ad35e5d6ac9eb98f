//! The sizes past which input is refused. `docs/limits.md` states them for users.

use super::{Error, Result};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub(crate) const ITEM_BYTES: usize = 4 * MIB;
pub(crate) const PARAMS_BYTES: usize = 4 * MIB;
pub(crate) const COMMAND_BYTES: usize = 2 * MIB;
pub(crate) const INBOX_ROW_BYTES: usize = 4 * MIB;
pub(crate) const CHECKPOINT_BYTES: usize = 4 * MIB;
pub(crate) const PROTOCOL_LINE_BYTES: usize = 64 * MIB;
/// Of arrays and objects. It leaves room for the reports that hold a value, within the 128 that their readers take.
const JSON_LEVELS: usize = 100;
/// In one value. Parsed, each takes up to a hundred times the memory of its text.
const JSON_OBJECTS: usize = 100_000;
const JSON_ARRAYS: usize = 500_000;
/// Task, job, owner and session names, and keys.
pub(crate) const NAME_BYTES: usize = 512;
pub(crate) const ITEMS_PER_JOB: u64 = 1_000_000_000;
pub(crate) const RESULTS_PER_ITEM: usize = 10_000;
pub(crate) const DEPENDENCIES_PER_JOB: usize = 10_000;
/// What one call may submit, since it is committed whole.
pub(crate) const JOBS_PER_CALL: usize = 100_000;
pub(crate) const BYTES_PER_CALL: usize = 256 * MIB;
pub(crate) const TASKS: usize = 1_000;
/// The most files that a `multiple` parameter takes from one earlier step.
pub(crate) const FILES_PER_LINK: usize = 10_000;
pub(crate) const FILES_PER_STEP: usize = 1_000;
pub(crate) const STEPS: usize = 1_000;
pub(crate) const PARAMS_PER_TASK: usize = 1_000;
/// A configuration or pipeline file.
pub(crate) const CONFIG_BYTES: usize = 16 * MIB;
pub(crate) const SLOTS: usize = 4_096;
/// The most jobs or items in one page of a listing.
pub(crate) const PAGE_ROWS: usize = 10_000;

/// Output up to this size is kept in its item's row; more goes to the result store.
pub(crate) const INLINE_BYTES: usize = 32 * KIB;
/// How much of all an item's result files is kept in its row.
pub(crate) const INLINE_RESULTS_BYTES: usize = 256 * KIB;
pub(crate) const WARM_BATCH_ITEMS: usize = 4_096;
/// Past this, a slot retires the warm process that it used longest ago.
pub(crate) const WARM_PROCESSES_PER_SLOT: usize = 4;
/// How much of a failure's own text is kept. The item's log has the rest.
pub(crate) const FAILURE_DETAIL_BYTES: usize = 4 * KIB;

pub(crate) fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Error::invalid(format!("{what} is {bytes} bytes long, and the limit is {limit}")));
    }
    Ok(())
}

pub(crate) fn check_count(what: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::invalid(format!("there are {count} {what}, and the limit is {limit}")));
    }
    Ok(())
}

/// JSON is kept as its text, so no parser has counted its levels, or what it would take to hold it parsed.
pub(crate) fn check_nesting(what: &str, json: &[u8]) -> Result<()> {
    // The plain count is much quicker, and nearly always enough.
    if json.iter().filter(|byte| matches!(byte, b'[' | b'{')).count() <= JSON_LEVELS {
        return Ok(());
    }
    let (mut levels, mut objects, mut arrays) = (0usize, 0, 0);
    for byte in outside_strings(json) {
        match byte {
            b'{' => (levels, objects) = (levels + 1, objects + 1),
            b'[' => (levels, arrays) = (levels + 1, arrays + 1),
            b'}' | b']' => levels = levels.saturating_sub(1),
            _ => {}
        }
        if levels > JSON_LEVELS {
            return Err(Error::invalid(format!("{what} is nested deeper than the limit of {JSON_LEVELS} levels")));
        }
    }
    if objects > JSON_OBJECTS || arrays > JSON_ARRAYS {
        return Err(Error::invalid(format!(
            "{what} has more than the limit of {JSON_OBJECTS} objects or {JSON_ARRAYS} arrays; pass it as a file"
        )));
    }
    Ok(())
}

/// Roughly the most memory that JSON takes once it is parsed.
pub(crate) fn parsed_bytes(json: &[u8]) -> usize {
    let cost = |byte: &u8| match byte {
        b'{' => 640,
        b'[' => 160,
        b',' => 64,
        _ => 1,
    };
    json.iter().map(cost).sum()
}

pub(crate) fn outside_strings(json: &[u8]) -> impl Iterator<Item = u8> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    json.iter().copied().filter(move |byte| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_quoted
    })
}

/// Names are shown on terminals and indexed by both stores, and PostgreSQL cannot hold a NUL.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    check_size(what, name.len(), NAME_BYTES)?;
    if name.is_empty() || name.contains(char::is_control) {
        return Err(Error::invalid(format!("{what} {name:?} is empty or holds a control character")));
    }
    Ok(())
}
