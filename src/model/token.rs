//! Tokens: what the store keeps of one, and whom it stands for.

use super::{Caller, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A token as it is listed. The token itself is not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TokenInfo {
    /// The start of its hash, which tells apart tokens of one name.
    pub id: String,
    /// The owner of the jobs that are submitted with it.
    pub name: String,
    /// Whether it sees and controls every job.
    pub admin: bool,
    /// When it was made.
    pub created: Timestamp,
}

impl TokenInfo {
    pub(crate) fn caller(&self) -> Caller {
        let name = self.name.as_str().into();
        if self.admin { Caller::Admin(name) } else { Caller::Owner(name) }
    }
}

/// A token is 256 random bits, so a plain hash is enough, and the time that a look-up takes gives nothing away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TokenDigest([u8; 32]);

impl TokenDigest {
    const ID_BYTES: usize = 6;

    pub fn of(token: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(token).into())
    }

    pub fn to_hex(self) -> String {
        hex::encode(self.0)
    }

    pub fn id(self) -> String {
        hex::encode(&self.0[..Self::ID_BYTES])
    }
}
