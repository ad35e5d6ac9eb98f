//! Managing tokens, for admins.

use super::extract::{Identified, JsonBody, Path};
use super::wire::{NewToken, TokenRequest};
use crate::http::{App, problem::Answer};
use crate::model::TokenInfo;
use axum::extract::{Request, State};
use axum::{Json, http::StatusCode};
use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_tokens, create_token)).routes(routes!(revoke_tokens))
}

/// List the tokens
#[utoipa::path(get, path = "/api/v1/tokens", tag = "tokens",
    responses((status = 200, description = "The tokens, the oldest first.", body = Vec<TokenInfo>)),
)]
async fn list_tokens(Identified(engine): Identified) -> Answer<Json<Vec<TokenInfo>>> {
    Ok(Json(engine.tokens().await?))
}

/// Make a token
#[utoipa::path(post, path = "/api/v1/tokens", tag = "tokens", request_body = TokenRequest,
    responses((status = 201, description = "The token.", body = NewToken)),
)]
async fn create_token(
    State(app): State<App>,
    Identified(engine): Identified,
    request: Request,
) -> Answer<(StatusCode, Json<NewToken>)> {
    let TokenRequest { name, admin } = JsonBody::read(&app, engine.caller(), request).await?.parse()?;
    Ok((StatusCode::CREATED, Json(NewToken { token: engine.create_token(&name, admin).await? })))
}

/// Revoke a token, or all of one name
#[utoipa::path(delete, path = "/api/v1/tokens/{token}", tag = "tokens",
    params(("token" = String, Path, description = "An id from the list, or a name.")),
    responses((status = 200, description = "The tokens that were revoked.", body = Vec<TokenInfo>)),
)]
async fn revoke_tokens(Identified(engine): Identified, Path(which): Path<String>) -> Answer<Json<Vec<TokenInfo>>> {
    Ok(Json(engine.revoke_tokens(&which).await?))
}
