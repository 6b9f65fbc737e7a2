//! The style sheet, the script and the icon, from inside the binary.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::error::{Error, Result};

#[derive(rust_embed::Embed)]
#[folder = "assets/static"]
struct Files;

pub async fn file(Path(name): Path<String>, headers: HeaderMap) -> Result<Response> {
    let file = Files::get(&name).ok_or_else(|| Error::new("not_found", "no such file", "Reload the page."))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..8]));
    let caching = [(header::ETAG, tag.as_str()), (header::CACHE_CONTROL, "no-cache")];
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return Ok((StatusCode::NOT_MODIFIED, caching).into_response());
    }
    Ok((caching, [(header::CONTENT_TYPE, file.metadata.mimetype())], file.data).into_response())
}
