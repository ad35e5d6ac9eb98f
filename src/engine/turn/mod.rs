//! What can be done within a turn. Each step loads through the ledger, asks the model, and changes the ledger.

pub(super) mod chores;
pub(super) mod claim;
mod control;
mod dependents;
mod feeds;
pub(super) mod inbox;
mod nodes;
pub(super) mod report;
pub(super) mod schedules;
pub(super) mod submit;
