//! Decides whether a browser's secret still signs it in.

use super::Timestamp;
use super::token::TokenDigest;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub(crate) const SIGN_IN_LIFE: Duration = Duration::from_secs(7 * 86_400);
/// The link is printed, and what is printed may be kept.
pub(crate) const LINK_LIFE: Duration = Duration::from_secs(15 * 60);
const SIGN_INS_PER_TOKEN: usize = 50;

/// The hash of a secret, and when it stops working.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    hash: String,
    expires: Timestamp,
}

impl Grant {
    pub fn new(secret: &str, expires: Timestamp) -> Self {
        Self { hash: TokenDigest::of(secret).to_hex(), expires }
    }

    pub fn is_for(&self, secret: &str) -> bool {
        self.hash == TokenDigest::of(secret).to_hex()
    }

    pub fn admits(&self, secret: &str, now: Timestamp) -> bool {
        now < self.expires && self.is_for(secret)
    }
}

/// The browsers that have signed in with one token, the oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SignIns(Vec<Grant>);

impl SignIns {
    pub fn admit(&self, secret: &str, now: Timestamp) -> bool {
        self.0.iter().any(|grant| grant.admits(secret, now))
    }

    /// The oldest makes way once there are too many.
    pub fn add(&mut self, secret: &str, now: Timestamp) {
        self.0.push(Grant::new(secret, now + SIGN_IN_LIFE));
        self.0.drain(..self.0.len().saturating_sub(SIGN_INS_PER_TOKEN));
    }

    pub fn remove(&mut self, secret: &str) {
        self.0.retain(|grant| !grant.is_for(secret));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sign_in_ends_with_its_life() {
        let (mut sign_ins, start) = (SignIns::default(), Timestamp::default());
        sign_ins.add("secret", start);
        assert!(sign_ins.admit("secret", start + (SIGN_IN_LIFE - Duration::from_millis(1))));
        assert!(!sign_ins.admit("secret", start + SIGN_IN_LIFE));
        assert!(!sign_ins.admit("another", start));
    }

    #[test]
    fn one_sign_in_too_many_ends_the_oldest() {
        let (mut sign_ins, now) = (SignIns::default(), Timestamp::default());
        (0..=SIGN_INS_PER_TOKEN).for_each(|number| sign_ins.add(&number.to_string(), now));
        assert_eq!(["0", "1"].map(|secret| sign_ins.admit(secret, now)), [false, true]);
    }
}
