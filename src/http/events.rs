//! `GET /events`: what happens, as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Query, Request, State};
use axum::http::header;
use axum::response::sse::{Event, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use super::Site;
use crate::activity::Follower;
use crate::app::App;
use crate::call::Caller;
use crate::error::{Error, Result};
use crate::identity::api_keys;

const MAX_STREAMS: usize = 100;
const LOOK_EVERY: Duration = Duration::from_millis(250);
const PING_EVERY: Duration = Duration::from_secs(15);
/// A guest's token is checked only when it connects, so it has to connect again now and then.
const GUEST_TIME: Duration = Duration::from_secs(300);

static STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS);
/// Guests and anonymous callers together, so that they cannot shut out those with keys.
static STRANGERS_STREAMS: Semaphore = Semaphore::const_new(MAX_STREAMS / 2);

#[derive(Deserialize)]
pub struct Wanted {
    subject: Option<String>,
    deliberation_id: Option<String>,
    token: Option<String>,
    join_code: Option<String>,
}

/// A browser's `EventSource` cannot set a header. URLs end up in logs, so the admin's secret is not taken there.
pub async fn lift_token(Query(wanted): Query<Wanted>, mut request: Request) -> Result<Request> {
    let is_code = |code: &String| code.split('-').count() == 3;
    let given = wanted.token.is_some() || wanted.join_code.is_some();
    let token = wanted.token.filter(|token| token.starts_with(api_keys::PREFIX)).or(wanted.join_code.filter(is_code));
    match token.and_then(|token| format!("Bearer {token}").parse().ok()) {
        Some(value) => drop(request.headers_mut().insert(header::AUTHORIZATION, value)),
        None if given => {
            let remedy = "Send any other token as `Authorization: Bearer <token>`.";
            return Err(Error::new("invalid_api_key", "a URL takes only an API key or a join code", remedy));
        }
        None => {}
    }
    Ok(request)
}

struct Watch {
    app: Arc<App>,
    follower: Follower,
    ends: Option<Instant>,
    _place: (Option<SemaphorePermit<'static>>, SemaphorePermit<'static>),
}

pub async fn get(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
    Query(wanted): Query<Wanted>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>> {
    let full = |_| {
        Error::new(
            "overloaded",
            format!("over the limit of {MAX_STREAMS} event streams, of which half need a key"),
            "Try again shortly.",
        )
    };
    let is_stranger = matches!(caller, Caller::Guest(_) | Caller::Anonymous(_));
    let _place = (
        is_stranger.then(|| STRANGERS_STREAMS.try_acquire()).transpose().map_err(full)?,
        STREAMS.try_acquire().map_err(full)?,
    );
    let only = wanted.subject.or(wanted.deliberation_id.map(|id| format!("deliberation/{id}")));
    let ends = matches!(caller, Caller::Guest(_)).then(|| Instant::now() + GUEST_TIME);
    let follower = site.app.store.read(move |db| Follower::start(db, caller, only)).await?;
    let watch = Watch { app: site.app.clone(), follower, ends, _place };
    let news = stream::unfold(Some(watch), |watch| async { watch?.next().await }).flat_map(stream::iter);
    let events = stream::iter([json!({"type": "connected"})]).chain(news);
    Ok(Sse::new(events.map(|event| Ok(Event::default().data(event.to_string())))))
}

impl Watch {
    /// The next events, and the watch if it goes on.
    async fn next(mut self) -> Option<(Vec<Value>, Option<Self>)> {
        let ping = Instant::now() + PING_EVERY;
        while self.ends.is_none_or(|ends| Instant::now() < ends) {
            if tokio::time::timeout(LOOK_EVERY, self.app.stopping.cancelled()).await.is_ok() {
                return Some((vec![json!({"type": "server_shutdown"})], None));
            }
            let (news, mut follower);
            follower = self.follower;
            (news, self.follower) = self.app.store.read(move |db| Ok((follower.news(db)?, follower))).await.ok()?;
            if !news.is_empty() {
                return Some((news, Some(self)));
            }
            if Instant::now() >= ping {
                return Some((vec![json!({"type": "ping"})], Some(self)));
            }
        }
        None
    }
}
