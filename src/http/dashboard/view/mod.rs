//! Turns reports into markup. Nothing here reads the store, and maud escapes every value.

pub(super) mod chart;
pub(super) mod form;
pub(super) mod graph;
pub(super) mod item;
pub(super) mod job;
pub(super) mod link;
pub(super) mod load;
pub(super) mod parts;
