//! Remembers for a moment whom each token stands for, so that few requests have to ask the store.

use crate::engine::Engine;
use crate::model::token::TokenDigest;
use crate::model::{Caller, Result};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// The longest that a revoked token goes on working.
const MEMORY: Duration = Duration::from_secs(1);

pub(super) struct Tokens {
    engine: Engine,
    /// Holds only tokens that the store has confirmed, so strangers cannot make it grow.
    confirmed: RwLock<FxHashMap<TokenDigest, (Caller, Instant)>>,
}

impl Tokens {
    pub fn new(engine: Engine) -> Self {
        Self { engine, confirmed: RwLock::default() }
    }

    /// Whom the token stands for, unless it is unknown or revoked.
    pub async fn holder(&self, digest: &TokenDigest) -> Result<Option<Caller>> {
        let now = Instant::now();
        if let Some((caller, _)) = self.confirmed.read().get(digest).filter(|(_, asked)| now < *asked + MEMORY) {
            return Ok(Some(caller.clone()));
        }
        let holder = Box::pin(self.engine.holder_of(*digest)).await?;
        match &holder {
            Some(caller) => self.confirmed.write().insert(*digest, (caller.clone(), now)),
            None => self.confirmed.write().remove(digest),
        };
        Ok(holder)
    }
}
