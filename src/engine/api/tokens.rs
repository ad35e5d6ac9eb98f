//! Making, listing and revoking the tokens by which HTTP callers are known.

use super::random_bytes;
use crate::engine::{Engine, Ledger};
use crate::model::token::{TokenDigest, TokenInfo};
use crate::model::{Error, Result, bounds, suggestion};

/// The kinds of record that are named by a token's hash.
pub(super) const TOKEN: &str = "token";
pub(super) const SIGN_INS: &str = "sign_ins";
#[cfg(all(feature = "cli", feature = "http"))]
const FIRST_TOKEN: &str = "first_token";
/// Lets a scanner for leaked secrets know one.
const PREFIX: &str = "towpath_";

impl Engine {
    /// Makes a token for the owner `name`. Only its hash is stored, so it cannot be shown again.
    pub async fn create_token(&self, name: &str, admin: bool) -> Result<String> {
        self.may_manage_tokens()?;
        bounds::check_name("the token's name", name)?;
        let (token, name) = (new_token()?, name.to_owned());
        let digest = TokenDigest::of(&token);
        self.call(move |ledger| save(ledger, digest, &name, admin)).await.map(|()| token)
    }

    /// Makes a token for `admin`, unless this has been done for the store before, even if that one was revoked.
    #[cfg(all(feature = "cli", feature = "http"))]
    pub(crate) async fn create_first_token(&self) -> Result<Option<String>> {
        let token = new_token()?;
        let digest = TokenDigest::of(&token);
        let is_first = self.call(move |ledger| {
            if ledger.store.load_record::<bool>(FIRST_TOKEN, "")?.is_some() {
                return Ok(false);
            }
            ledger.save_record(FIRST_TOKEN, "", Some(&true))?;
            save(ledger, digest, "admin", true).map(|()| true)
        });
        Ok(is_first.await?.then_some(token))
    }

    #[cfg(all(feature = "cli", feature = "http"))]
    pub(crate) async fn has_had_first_token(&self) -> Result<bool> {
        self.snapshot(|snapshot| Ok(snapshot.store.load_record::<bool>(FIRST_TOKEN, "")?.is_some())).await
    }

    /// Lists the tokens, the oldest first.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.may_manage_tokens()?;
        let records = self.snapshot(|snapshot| snapshot.store.load_records::<TokenInfo>(TOKEN)).await?;
        let mut tokens: Vec<_> = records.into_iter().map(|(_, token)| token).collect();
        tokens.sort_by_key(|token| token.created);
        Ok(tokens)
    }

    /// Revokes the token that has this id, or all that have this name, and gives them. Their jobs are left as they are.
    pub async fn revoke_tokens(&self, id_or_name: &str) -> Result<Vec<TokenInfo>> {
        self.may_manage_tokens()?;
        let wanted = id_or_name.to_owned();
        self.call(move |ledger| {
            let records = ledger.store.load_records::<TokenInfo>(TOKEN)?;
            let (revoked, others): (Vec<_>, Vec<_>) =
                records.into_iter().partition(|(_, token)| token.id == wanted || token.name == wanted);
            if revoked.is_empty() {
                let hint = suggestion(&wanted, others.iter().map(|(_, token)| &token.name));
                return Err(Error::not_found(format!("no token has the name or id {wanted:?}{hint}")));
            }
            let delete = |(hash, token): (String, _)| {
                [TOKEN, SIGN_INS]
                    .iter()
                    .try_for_each(|kind| ledger.save_record(kind, &hash, None::<&()>))
                    .map(|()| token)
            };
            revoked.into_iter().map(delete).collect()
        })
        .await
    }

    /// Whom a token stands for, unless it is unknown or revoked.
    #[cfg(feature = "http")]
    pub(crate) async fn holder_of(&self, digest: TokenDigest) -> Result<Option<crate::Caller>> {
        let found = self.snapshot(move |snapshot| snapshot.store.load_record(TOKEN, &digest.to_hex())).await?;
        Ok(found.as_ref().map(TokenInfo::caller))
    }

    fn may_manage_tokens(&self) -> Result<()> {
        if self.caller.sees_all() { Ok(()) } else { Err(Error::forbidden("only an admin may manage tokens")) }
    }
}

fn new_token() -> Result<String> {
    Ok(format!("{PREFIX}{}", hex::encode(random_bytes::<32>()?)))
}

fn save(ledger: &mut Ledger, digest: TokenDigest, name: &str, admin: bool) -> Result<()> {
    let token = TokenInfo { id: digest.id(), name: name.into(), admin, created: ledger.now };
    ledger.save_record(TOKEN, &digest.to_hex(), Some(&token))
}
