//! Bounds the work under way: a hundred requests run, more wait, and the rest are told to retry.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::Semaphore;

use super::Site;
use crate::api::limits::MAX_IN_FLIGHT;
use crate::error::{Error, Result};

const MAX_QUEUED: usize = 1000;
const MAX_QUEUE_TIME: Duration = Duration::from_secs(10);

pub struct Throttle {
    admitted: Semaphore,
    running: Semaphore,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { admitted: Semaphore::new(MAX_IN_FLIGHT + MAX_QUEUED), running: Semaphore::new(MAX_IN_FLIGHT) }
    }
}

pub async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Result<Response> {
    let overloaded = || {
        Error::new("overloaded", format!("over the limit of {MAX_IN_FLIGHT} requests in flight"), "Try again shortly.")
    };
    let _place = site.throttle.admitted.try_acquire().map_err(|_| overloaded())?;
    let _turn =
        tokio::time::timeout(MAX_QUEUE_TIME, site.throttle.running.acquire()).await.map_err(|_| overloaded())?;
    Ok(next.run(request).await)
}
