//! Who looks at a page, and what their request says.

use std::net::SocketAddr;
use std::sync::Arc;

use askama::Template;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::frame::{Account, Frame};
use crate::api::Toolbox;
use crate::call::{Call, Caller};
use crate::error::{Error, Result};
use crate::http::{Site, auth};

pub struct Viewer {
    pub call: Call,
    path: String,
}

impl FromRequestParts<Arc<Site>> for Viewer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self> {
        let ConnectInfo(peer) =
            ConnectInfo::<SocketAddr>::from_request_parts(parts, site).await.map_err(Error::internal)?;
        let caller = auth::caller(&site.app, &parts.method, &parts.headers, peer.ip()).await?;
        site.app.quotas.spend_view(caller.quota_name())?;
        Ok(Self { call: Call::new(&site.app, caller), path: parts.uri.path().to_owned() })
    }
}

impl Viewer {
    /// `--tools` chooses what clients are offered, and does not bind the pages.
    pub async fn ask<T: DeserializeOwned>(&self, tool: &str, arguments: Value) -> Result<T> {
        Ok(serde_json::from_value(Toolbox::all().call(self.call.clone(), tool, arguments).await?.into_value())?)
    }

    /// A page that follows the events of `subject`, or all of them.
    pub fn show(&self, title: &str, subject: Option<String>, content: &impl Template) -> Result<Response> {
        let account = match self.call.caller {
            _ if !auth::is_on(&self.call.app) => Account::Unneeded,
            Caller::Anonymous(_) | Caller::Guest(_) => Account::sign_in(&self.path),
            _ => Account::SignOut,
        };
        let filter = subject.map(|subject| format!("?subject={}", super::parts::encoded(&subject)));
        Frame { title, account, events: Some(format!("/events{}", filter.unwrap_or_default())) }.around(content)
    }
}

pub fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).is_some_and(|value| value.contains(media_type))
}

/// This server's URL as the browser knows it. `Host` has been checked by now.
pub fn origin(headers: &HeaderMap) -> String {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let secure = text("x-forwarded-proto") == "https" || text("origin").starts_with("https:");
    format!("{}://{}", if secure { "https" } else { "http" }, text("host"))
}
