//! What can go wrong with PostgreSQL, and what each fault means for a transaction.

use super::Server;
use crate::model::Error;
use crate::store::shortage;
use std::{io, time::Duration};
use tokio_postgres::error::{DbError, Severity, SqlState};

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("{}", chain(.0))]
    Postgres(#[from] tokio_postgres::Error),
    #[error("no answer within {} s", .0.as_secs())]
    Silent(Duration),
    #[error(transparent)]
    Machine(#[from] io::Error),
    /// The caller's own, passed through.
    #[error(transparent)]
    Caller(#[from] Error),
}

impl Fault {
    pub fn not_connected() -> Self {
        Self::Machine(io::ErrorKind::NotConnected.into())
    }

    fn report(&self) -> Option<&DbError> {
        match self {
            Self::Postgres(error) => error.as_db_error(),
            _ => None,
        }
    }

    pub fn is(&self, state: &SqlState) -> bool {
        self.report().is_some_and(|report| report.code() == state)
    }

    /// Whether the server refused a statement and is still there, so that the transaction has certainly failed.
    /// A cancellation can also land just after a commit.
    pub fn is_refusal(&self) -> bool {
        self.report().is_some_and(|report| report.parsed_severity() == Some(Severity::Error))
            && !self.is(&SqlState::QUERY_CANCELED)
    }

    /// Whether the server was never reached, as opposed to being reached and saying no.
    pub fn is_unreachable(&self) -> bool {
        match self {
            // `InvalidData` is how rustls reports a bad certificate.
            Self::Postgres(error) => {
                error.is_closed() || self.cause().is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData)
            }
            Self::Silent(_) | Self::Machine(_) => true,
            Self::Caller(_) => false,
        }
    }

    fn cause(&self) -> Option<&io::Error> {
        match self {
            Self::Postgres(error) => std::error::Error::source(error)?.downcast_ref(),
            Self::Machine(error) => Some(error),
            Self::Silent(_) | Self::Caller(_) => None,
        }
    }

    fn is_passing(&self) -> bool {
        // Lost connections, deadlocks, the transaction's state, shortages, locks, and shutdowns.
        const CLASSES: [&str; 6] = ["08", "40", "25", "53", "55P03", "57"];
        let state = self.report().map_or("", |report| report.code().code());
        self.is_unreachable() || CLASSES.iter().any(|class| state.starts_with(class))
    }
}

/// The client library's own words are generic, and the cause is in the errors behind them.
pub(super) fn chain(error: &tokio_postgres::Error) -> String {
    if let Some(report) = error.as_db_error() {
        return report.message().to_owned();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Server {
    pub(super) fn explain(&self, fault: Fault) -> Error {
        let store = &self.address.shown;
        match fault {
            Fault::Caller(error) => error,
            _ if fault.is(&SqlState::LOCK_NOT_AVAILABLE) => {
                Error::unavailable(format!("the store {store} is locked by another node; try again"))
            }
            _ if fault.is(&SqlState::INVALID_CATALOG_NAME) => {
                Error::failed(format!("cannot open the store {store}: {fault}; create it with createdb"))
            }
            // This is how a standby refuses to begin a write. During a failover it is soon promoted or passed over.
            _ if fault.is(&SqlState::FEATURE_NOT_SUPPORTED) => Error::unavailable(format!(
                "cannot write to the store {store}: {fault}; if that server is a standby, name the primary"
            )),
            _ if fault.is_unreachable() => {
                let remedy = fault.cause().and_then(shortage::remedy);
                let remedy = remedy.unwrap_or("check that PostgreSQL is running and the address is right");
                Error::unavailable(format!("cannot reach the store {store}: {fault}; {remedy}"))
            }
            _ if fault.is_passing() => Error::unavailable(format!("the store {store} is not available: {fault}")),
            _ => Error::failed(format!("cannot use the store {store}: {fault}")),
        }
    }
}
