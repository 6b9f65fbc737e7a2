//! Finds out who is calling, and counts the call against their quota.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;

use super::Site;
use crate::app::App;
use crate::call::Caller;
use crate::error::{Error, Result};
use crate::identity::api_keys;
use crate::membership::join_codes;
use crate::proposal::ownership;
use crate::record::{Digest, Hex};
use crate::store::Snapshot;

/// While it is off, a caller with no token is the admin.
pub fn is_on(app: &App) -> bool {
    app.config.api_secret.is_some() || app.config.public
}

pub async fn identify(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let app = &site.app;
    let remedy = "Send `Authorization: Bearer <token>`, with a token from this server's operator.";
    let caller = match request.headers().get(header::AUTHORIZATION) {
        None if !is_on(app) => Caller::Admin,
        None if app.config.public => app.store.read(move |db| anonymous(db, peer.ip())).await?,
        None => return Err(Error::new("missing_api_key", "a bearer token is required", remedy)),
        Some(authorization) => {
            let token = bearer(authorization.as_bytes()).unwrap_or_default();
            let known = match &app.config.api_secret {
                Some(secret) if same(&token, secret) => Some(Caller::Admin),
                _ => holder(app, token, peer.ip()).await?,
            };
            known.ok_or_else(|| Error::new("invalid_api_key", "this server does not know that token", remedy))?
        }
    };
    app.quotas.spend_call(caller.quota_name())?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn holder(app: &App, token: String, address: IpAddr) -> Result<Option<Caller>> {
    if token.starts_with(api_keys::PREFIX) {
        return Ok(app.store.read(move |db| api_keys::authenticate(db, &token)).await?.map(Caller::Key));
    }
    if token.starts_with(ownership::TOKEN_PREFIX) {
        return Ok(app.store.read(move |db| ownership::guest(db, &token)).await?.map(Caller::Guest));
    }
    let network = network_of(address);
    if token.split('-').count() != 3 || !app.quotas.may_try_code(&network) {
        return Ok(None);
    }
    let guest = app.store.read(move |db| join_codes::guest(db, &token)).await?;
    if guest.is_none() {
        app.quotas.note_wrong_code(&network);
    }
    Ok(guest.map(Caller::Guest))
}

/// One machine can use a whole IPv6 /64, so that counts as one address.
fn network_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => hex::encode(&address.octets()[..8]),
    }
}

fn anonymous(db: &Snapshot, address: IpAddr) -> Result<Caller> {
    Ok(Caller::Anonymous(Hex(*db.keys()?.derive("anonymous", &[], network_of(address).as_bytes()))))
}

fn bearer(authorization: &[u8]) -> Option<String> {
    let (scheme, token) = authorization.split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| String::from_utf8_lossy(token.trim_ascii()).into_owned())
}

/// Compares hashes, so that the time taken tells nothing of the secret, not even its length.
fn same(token: &str, secret: &str) -> bool {
    Digest::of(&[token.as_bytes()]).0.ct_eq(&Digest::of(&[secret.as_bytes()]).0).into()
}
