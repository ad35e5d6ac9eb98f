//! Where all state lives. This layer locks, loads and saves rows in batches, and decides nothing.

mod codec;
pub(crate) mod driver;
mod inbox;
mod items;
mod jobs;
mod keys;
mod queue;
mod requests;
mod search;
mod transaction;
mod turns;

pub(crate) mod files;
mod gate;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
pub(crate) mod shortage;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use gate::between_transactions;
pub use location::Location;
pub(crate) use location::open;
pub(crate) use {inbox::Letter, items::Chunk, search::Search, transaction::Store, turns::News};
