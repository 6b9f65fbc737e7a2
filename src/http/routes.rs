//! The routes that are not MCP.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::{Value, json};

use super::{API_VERSION, Site};
use crate::call::{Call, Caller};
use crate::error::Result;
use crate::evidence;
use crate::record::{PublishedCheckpoint, Receipt};
use crate::store::tree;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn health(State(site): State<Arc<Site>>) -> (StatusCode, Json<Value>) {
    let readable = site.app.store.read(|db| tree::latest(db)).await.is_ok();
    let (code, status) = if readable { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, "down") };
    (code, Json(json!({"status": status, "service": "gemotd", "version": VERSION})))
}

pub async fn info(State(site): State<Arc<Site>>) -> Result<Json<Value>> {
    Ok(Json(json!({
        "service": "gemotd",
        "version": VERSION,
        "api_version": API_VERSION,
        "description": env!("CARGO_PKG_DESCRIPTION"),
        "mcp": "/mcp",
        "tools": site.toolbox.names(),
        "authentication": if super::auth::is_on(&site.app) { "bearer" } else { "none" },
        "public_key": site.app.store.read(|db| tree::public_key(db)).await?,
    })))
}

pub async fn receipt(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Receipt>> {
    evidence::current_receipt(&Call::new(&site.app, caller), id).await.map(Json)
}

pub async fn checkpoint(State(site): State<Arc<Site>>) -> Result<Json<PublishedCheckpoint>> {
    site.app.store.read(|db| tree::published(db)).await.map(Json)
}
