//! Where all state lives. This layer locks, loads and saves rows in batches, and decides nothing.

pub(crate) mod driver;
pub(crate) mod files;
