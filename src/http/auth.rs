//! Finds out who is calling.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use super::Site;
use crate::call::Caller;
use crate::error::{Error, Result};
use crate::record::Digest;

pub async fn identify(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Result<Response> {
    let caller = caller(&site, request.headers())?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

fn caller(site: &Site, headers: &HeaderMap) -> Result<Caller> {
    let secret = site.app.config.api_secret.as_deref();
    let remedy = match secret {
        Some(_) => "Send `Authorization: Bearer <token>`, with a token from this server's operator.",
        None => "This server has no secret: send no Authorization header.",
    };
    let Some(authorization) = headers.get(header::AUTHORIZATION) else {
        return secret
            .map_or(Ok(Caller::Admin), |_| Err(Error::new("missing_api_key", "a bearer token is required", remedy)));
    };
    match bearer(authorization.as_bytes()).zip(secret) {
        Some((token, secret)) if same(token, secret.as_bytes()) => Ok(Caller::Admin),
        _ => Err(Error::new("invalid_api_key", "this server does not know that token", remedy)),
    }
}

fn bearer(authorization: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = authorization.split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
}

/// Compares hashes, so that the time taken tells nothing of the secret, not even its length.
fn same(token: &[u8], secret: &[u8]) -> bool {
    Digest::of(&[token]).0.ct_eq(&Digest::of(&[secret]).0).into()
}
