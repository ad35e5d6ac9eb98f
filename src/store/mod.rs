//! Where all state lives. This layer locks, loads and saves rows in batches, and decides nothing.

pub(crate) mod driver;
pub(crate) mod files;
mod gate;
mod location;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub(crate) use gate::between_transactions;
pub use location::Location;
pub(crate) use location::open;
