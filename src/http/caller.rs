//! Finds out who sent a request, and which tasks and jobs its addresses mean for them.

use super::connection::Peer;
use super::problem::{Answer, Problem};
use super::{App, State};
use crate::engine::Engine;
use crate::model::task::Declaration;
use crate::model::token::TokenDigest;
use crate::model::{Caller, Error, ErrorCode, JobId, JobInfo, Result, bounds};
use axum::extract::FromRequestParts;
use axum::http::{HeaderMap, header::AUTHORIZATION, request::Parts};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bstr::ByteSlice;
use std::sync::Arc;

const HANDLE_LENGTH: usize = 32;

/// The engine, acting for whoever sent the request.
pub(super) struct Acting(pub Engine);

impl FromRequestParts<App> for Acting {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Answer<Self> {
        Ok(Self(app.engine.acting_as(identify(app, parts).await?)))
    }
}

impl Acting {
    pub fn is_anonymous(&self) -> bool {
        matches!(self.0.caller(), Caller::Anonymous(_))
    }

    /// The engine, unless the caller is anonymous.
    pub fn identified(self) -> Result<Engine> {
        self.require_token().map(|()| self.0)
    }

    pub fn require_token(&self) -> Result<()> {
        if self.is_anonymous() { Err(needs_token()) } else { Ok(()) }
    }

    /// The tasks that the caller may submit to.
    pub fn tasks(&self) -> impl Iterator<Item = &Arc<Declaration>> {
        self.0.tasks().filter(|task| task.is_public || !self.is_anonymous())
    }

    /// An anonymous caller is not told whether a task is private or does not exist.
    pub fn task(&self, name: &str) -> Result<Arc<Declaration>> {
        let task = self.0.declaration(name);
        if !task.as_ref().is_ok_and(|task| task.is_public) {
            self.require_token()?;
        }
        task.cloned().map_err(|error| Error::not_found(error.to_string()))
    }

    /// The job that an id or a handle stands for, and the engine through which the caller reaches it.
    pub async fn job(self, address: &str) -> Result<(Engine, JobId)> {
        if address.len() != HANDLE_LENGTH || !address.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let engine = self.identified()?;
            // The stores count in signed numbers.
            let id = address.parse::<i64>().ok().and_then(|id| id.try_into().ok());
            return Ok((engine, JobId(id.ok_or_else(|| Error::not_found("a job is addressed by its id or handle"))?)));
        }
        let engine =
            if self.0.caller().sees_all() { self.0 } else { self.0.acting_as(Caller::Anonymous(Some(address.into()))) };
        let job = engine.with_handle(address).await?;
        Ok((engine, job.ok_or_else(|| Error::not_found(format!("there is no job {address}")))?))
    }
}

/// What stands for the job in links.
pub(super) fn address_of(job: &JobInfo) -> String {
    job.handle.clone().unwrap_or_else(|| job.id.to_string())
}

/// Has one of the engine's messages call an anonymous job by its handle.
pub(super) fn conceal(message: &str, job: JobId, handle: &str) -> String {
    let replace = |message: String, word| message.replace(&format!("{word} {job}"), &format!("{word} {handle}"));
    ["job", "resume", "retry"].into_iter().fold(message.into(), replace)
}

/// A token that is wrong is refused, and never taken to mean an anonymous caller.
pub(super) async fn identify(app: &State, request: &Parts) -> Result<Caller> {
    if let Some(owner) = vouched_owner(app, request)? {
        // A proxy may pass on the password that it has checked itself.
        if bearer(&request.headers).is_none() {
            return Ok(Caller::Owner(owner.into()));
        }
    }
    if request.headers.contains_key(AUTHORIZATION) {
        let digest = bearer(&request.headers).map(TokenDigest::of).or_else(|| basic_password(&request.headers));
        let digest = digest.ok_or_else(needs_token)?;
        let unknown = || Error::new(ErrorCode::Unauthenticated, "the token is unknown, or has been revoked");
        return app.tokens.holder(&digest).await?.ok_or_else(unknown);
    }
    Ok(Caller::Anonymous(None))
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    credentials(headers, "Bearer")
}

fn basic_password(headers: &HeaderMap) -> Option<TokenDigest> {
    let pair = BASE64_STANDARD.decode(credentials(headers, "Basic")?).ok()?;
    pair.rsplit_once_str(":").map(|(_user, password)| TokenDigest::of(password))
}

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (named, credentials) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    named.eq_ignore_ascii_case(scheme).then(|| credentials.trim())
}

/// The owner that a trusted proxy names.
fn vouched_owner<'a>(app: &State, request: &'a Parts) -> Result<Option<&'a str>> {
    let is_from_proxy = || request.extensions.get::<Peer>().is_some_and(|peer| peer.is_trusted_proxy);
    let Some(header) = app.settings.owner_header.as_ref().filter(|_| is_from_proxy()) else { return Ok(None) };
    let mut values = request.headers.get_all(header).iter();
    match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
        (None | Some(Ok("")), None) => Ok(None),
        (Some(Ok(owner)), None) => bounds::check_name("the owner", owner).map(|()| Some(owner)),
        _ => {
            Err(Error::invalid(format!("the proxy must send {header} once, in UTF-8, in place of any from its client")))
        }
    }
}

fn needs_token() -> Error {
    Error::new(ErrorCode::Unauthenticated, "this needs a token: send it as Bearer, or as the password of Basic")
}
