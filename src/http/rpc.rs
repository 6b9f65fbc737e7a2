//! MCP over HTTP. rmcp runs stateless, with JSON replies; in front of it this adds the limits,
//! batches, and enough headers that a bare `curl` works.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::{Site, envelope};
use crate::api::Toolbox;
use crate::api::limits::{self, MAX_REQUEST_BYTES};
use crate::app::App;
use crate::call::Caller;
use crate::error::{Error, Result};
use crate::mcp::framing::{self, Frame};
use crate::mcp::{Server, Visitor};

const BODY_TIME: Duration = Duration::from_secs(30);
const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub type Service = StreamableHttpService<Server, NeverSessionManager>;

pub fn service(app: &Arc<App>, toolbox: &Arc<Toolbox>) -> Service {
    let server = Server { app: app.clone(), toolbox: toolbox.clone(), visitor: None };
    // `hosts` checks Host and Origin, for every route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    Service::new(move || Ok(server.clone()), Arc::default(), config)
}

pub async fn post(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
    mut parts: Parts,
    body: Body,
) -> Result<Response> {
    let session = site.sse.find(&caller, &parts)?;
    let Some(body) = read(body).await? else {
        return Ok((StatusCode::PAYLOAD_TOO_LARGE, Json(framing::refusal(limits::too_large()))).into_response());
    };
    let frame = match framing::split(&body) {
        Ok(frame) => frame,
        Err(refusal) => return Ok((StatusCode::BAD_REQUEST, Json(refusal)).into_response()),
    };
    if let Err(error) = envelope::check(&site.app, &caller, &parts, &body).await {
        return Ok(envelope::refusal(error));
    }
    let accepted =
        parts.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let takes_stream = session.is_some()
        || accepted.is_some_and(|types| types.to_str().is_ok_and(|types| types.contains("text/event-stream")));
    parts.headers.insert(header::CONTENT_TYPE, JSON);
    if let Frame::Batch(messages) = &frame {
        // The request itself has paid for the first.
        messages.iter().skip(1).try_for_each(|_| site.app.quotas.spend_call(caller.quota_name()))?;
    }
    parts.extensions.insert(Visitor { caller, streams: takes_stream && matches!(frame, Frame::Single(_)) });

    let room = limits::room_for(&body).await;
    let answer = answer(site, parts, &frame).inspect(|_| drop(room)).boxed();
    match session {
        Some(session) => session.accept(&frame, answer).map(|()| StatusCode::ACCEPTED.into_response()),
        None => answer.await,
    }
}

/// The work owns its messages, since on the old transport it outlives the request.
fn answer(site: Arc<Site>, parts: Parts, frame: &Frame) -> BoxFuture<'static, Result<Response>> {
    match frame {
        Frame::Single(message) => {
            let message = message.get().to_owned();
            Box::pin(async move { Ok(forward(&site, parts, &message).await) })
        }
        Frame::Batch(messages) => {
            Box::pin(answer_batch(site, parts, messages.iter().map(|message| message.get().to_owned()).collect()))
        }
    }
}

async fn answer_batch(site: Arc<Site>, parts: Parts, messages: Vec<String>) -> Result<Response> {
    let mut answers = Vec::new();
    for message in messages {
        let response = forward(&site, parts.clone(), &message).await;
        if response.status() != StatusCode::ACCEPTED {
            answers.push(axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(Error::internal)?);
        }
    }
    if answers.is_empty() {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    Ok(([(header::CONTENT_TYPE, JSON)], [b"[", &*answers.join(&b","[..]), b"]"].concat()).into_response())
}

/// The body, unless it is over the limit.
pub async fn read(body: Body) -> Result<Option<Bytes>> {
    let broken = |cause: &dyn std::fmt::Display| {
        Error::new("request_timeout", format!("the request did not arrive whole: {cause}"), "Send it again.")
    };
    let collect = async {
        let (mut chunks, mut bytes, mut length) = (body.into_data_stream(), Vec::new(), 0);
        // Some of the excess is read and dropped: a client that is cut off mid-send sees no answer.
        while length <= 4 * MAX_REQUEST_BYTES
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|error| broken(&error))?;
            length += chunk.len();
            if length <= MAX_REQUEST_BYTES {
                bytes.extend_from_slice(&chunk);
            }
        }
        Ok((length <= MAX_REQUEST_BYTES).then(|| bytes.into()))
    };
    tokio::time::timeout(BODY_TIME, collect).await.map_err(|elapsed| broken(&elapsed))?
}

/// rmcp refuses some requests in plain text; those become JSON-RPC errors like the rest.
async fn forward(site: &Site, parts: Parts, message: &str) -> Response {
    let response = site.mcp.handle(Request::from_parts(parts, Body::from(message.to_owned()))).await.map(Body::new);
    if response.status().is_success() || response.headers().get(header::CONTENT_TYPE) == Some(&JSON) {
        return response;
    }
    let status = if response.status() == StatusCode::UNSUPPORTED_MEDIA_TYPE {
        StatusCode::BAD_REQUEST
    } else {
        response.status()
    };
    let cause = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    (status, Json(framing::invalid(message, &String::from_utf8_lossy(&cause)))).into_response()
}
