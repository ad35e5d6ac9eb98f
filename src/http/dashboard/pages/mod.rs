//! The handlers that read, a file for each page.

pub(super) mod item;
pub(super) mod job;
pub(super) mod jobs;
pub(super) mod overview;
pub(super) mod tasks;
