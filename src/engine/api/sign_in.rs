//! Signing browsers in. A browser holds a secret of its own that stands for a token, and never the token itself.

use super::random_bytes;
use super::tokens::{SIGN_INS, TOKEN};
use crate::engine::{Engine, Ledger};
use crate::model::sign_in::{Grant, LINK_LIFE, SignIns};
use crate::model::token::{TokenDigest, TokenInfo};
use crate::model::{Caller, Error, ErrorCode, Result};

/// The one record of the latest link, with the hash of the token that it stands for.
const LINK: &str = "sign_in_link";

/// A cookie's value is its token's hash, which finds the record, and then its own secret.
const SEPARATOR: char = '.';

impl Engine {
    /// Gives the value of a cookie that stands for the token.
    pub(crate) async fn sign_in(&self, token: &str) -> Result<String> {
        let digest = TokenDigest::of(token);
        let unknown = || Error::new(ErrorCode::Unauthenticated, "that token is unknown, or has been revoked");
        self.holder_of(digest).await?.ok_or_else(unknown)?;
        let secret = new_secret()?;
        self.call(move |ledger| admit(ledger, &digest.to_hex(), &secret)).await
    }

    /// Makes a code that signs in once as `admin`, in place of any earlier code, if there is such a token.
    #[cfg(feature = "cli")]
    pub(crate) async fn create_sign_in_code(&self) -> Result<Option<String>> {
        let code = new_secret()?;
        self.call(move |ledger| {
            let tokens = ledger.store.load_records::<TokenInfo>(TOKEN)?;
            let Some((hash, _)) = tokens.iter().find(|(_, token)| token.admin && token.name == "admin") else {
                return Ok(None);
            };
            ledger.save_record(LINK, "", Some(&(hash, Grant::new(&code, ledger.now + LINK_LIFE))))?;
            Ok(Some(code.clone()))
        })
        .await
    }

    /// Spends the code, and gives the value of a cookie.
    pub(crate) async fn sign_in_by_code(&self, code: &str) -> Result<String> {
        let spent = || {
            let minutes = LINK_LIFE.as_secs() / 60;
            let message = format!("that link has been used, or is over {minutes} minutes old; sign in with a token");
            Error::new(ErrorCode::Unauthenticated, message)
        };
        // A stranger's guess must not take the store's write lock.
        let link = self.snapshot(|snapshot| snapshot.store.load_record::<(String, Grant)>(LINK, "")).await?;
        link.filter(|(_, grant)| grant.is_for(code)).ok_or_else(spent)?;
        let (code, secret) = (code.to_owned(), new_secret()?);
        self.call(move |ledger| {
            let link = ledger.store.load_record::<(String, Grant)>(LINK, "")?;
            let (hash, _) = link.filter(|(_, grant)| grant.admits(&code, ledger.now)).ok_or_else(spent)?;
            ledger.save_record(LINK, "", None::<&()>)?;
            admit(ledger, &hash, &secret)
        })
        .await
    }

    /// Whom a cookie stands for, unless it is made up, has expired, or was signed out or revoked.
    pub(crate) async fn signed_in(&self, cookie: &str) -> Result<Option<Caller>> {
        let Some((hash, secret)) = halves(cookie) else { return Ok(None) };
        self.snapshot(move |snapshot| {
            let sign_ins = snapshot.store.load_record::<SignIns>(SIGN_INS, &hash)?.unwrap_or_default();
            if !sign_ins.admit(&secret, crate::words::now()) {
                return Ok(None);
            }
            Ok(snapshot.store.load_record(TOKEN, &hash)?.as_ref().map(TokenInfo::caller))
        })
        .await
    }

    /// Makes a cookie worthless on every server.
    pub(crate) async fn sign_out(&self, cookie: &str) -> Result<()> {
        let Some((hash, secret)) = halves(cookie) else { return Ok(()) };
        self.call(move |ledger| edit(ledger, &hash, |sign_ins| sign_ins.remove(&secret))).await
    }
}

fn new_secret() -> Result<String> {
    random_bytes::<16>().map(hex::encode)
}

fn halves(cookie: &str) -> Option<(String, String)> {
    cookie.split_once(SEPARATOR).map(|(hash, secret)| (hash.into(), secret.into()))
}

fn admit(ledger: &mut Ledger, hash: &str, secret: &str) -> Result<String> {
    let now = ledger.now;
    edit(ledger, hash, |sign_ins| sign_ins.add(secret, now)).map(|()| format!("{hash}{SEPARATOR}{secret}"))
}

fn edit(ledger: &mut Ledger, hash: &str, change: impl FnOnce(&mut SignIns)) -> Result<()> {
    let mut sign_ins = ledger.store.load_record::<SignIns>(SIGN_INS, hash)?.unwrap_or_default();
    change(&mut sign_ins);
    ledger.save_record(SIGN_INS, hash, Some(&sign_ins).filter(|sign_ins| !sign_ins.is_empty()))
}
