//! What surrounds every page, and errors as pages.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use super::parts::encoded;
use super::{login, viewer};
use crate::error::{Error, Result};
use crate::http::{Site, auth};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub enum Account {
    Unneeded,
    SignIn(String),
    SignOut,
}

impl Account {
    pub fn sign_in(then: &str) -> Self {
        Self::SignIn(format!("/login?next={}", encoded(then)))
    }
}

pub struct Frame<'a> {
    pub title: &'a str,
    pub account: Account,
    /// The stream that says when to refresh.
    pub events: Option<String>,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Document<'a> {
    frame: Frame<'a>,
    content: String,
}

impl<'a> Frame<'a> {
    pub fn plain(title: &'a str) -> Self {
        Self { title, account: Account::Unneeded, events: None }
    }

    pub fn around(self, content: &impl Template) -> Result<Response> {
        let document = Document { frame: self, content: content.render().map_err(Error::internal)? };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, Html(document.render().map_err(Error::internal)?)).into_response())
    }
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    title: &'a str,
    error: &'a Error,
    may_be_private: bool,
}

/// Gives a browser a page in place of an error's JSON, under the same status.
pub async fn show_errors(State(site): State<Arc<Site>>, request: Request, next: Next) -> Result<Response> {
    let is_browser = request.method() == Method::GET && viewer::accepts(request.headers(), "text/html");
    let path = request.uri().path().to_owned();
    let mut response = next.run(request).await;
    let Some(error) = response.extensions_mut().remove::<Error>().filter(|_| is_browser) else { return Ok(response) };
    let status = response.status();
    let page = if status == StatusCode::UNAUTHORIZED {
        login::form(&path, None)?
    } else {
        let title = status.canonical_reason().unwrap_or("Error");
        let may_be_private = status == StatusCode::NOT_FOUND && auth::is_on(&site.app) && !path.starts_with("/join/");
        let account = if may_be_private { Account::sign_in(&path) } else { Account::Unneeded };
        Frame { title, account, events: None }.around(&ErrorPage { title, error: &error, may_be_private })?
    };
    let (mut head, (page_head, body)) = (response.into_parts().0, page.into_parts());
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.extend(page_head.headers);
    Ok(Response::from_parts(head, body))
}
