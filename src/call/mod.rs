//! What every tool call has, on any transport: who calls, how to page, and the reply's shape.

mod caller;
mod page;
mod reply;
mod summary;

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use caller::{AgentName, Caller, Guest, KeyId};
pub use page::{Budget, Page, Window};
pub use reply::Reply;
pub use summary::Detail;

use crate::app::App;
use crate::error::Result;
use crate::store::{Snapshot, Tx};

/// The limit on free text that has none of its own.
pub const MAX_TEXT: usize = 50_000;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct NoArguments {}

#[derive(Clone)]
pub struct Call {
    pub app: Arc<App>,
    pub caller: Caller,
    /// Set when the caller no longer waits.
    pub cancelled: CancellationToken,
    /// Where a long call says how far it is, if the caller listens.
    pub progress: Option<mpsc::UnboundedSender<String>>,
}

impl Call {
    pub fn new(app: &Arc<App>, caller: Caller) -> Self {
        Self { app: app.clone(), caller, cancelled: CancellationToken::new(), progress: None }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshot, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.caller.clone();
        self.app.store.read(move |db| work(db, &caller)).await
    }

    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tx, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.caller.clone();
        self.app.store.write(move |tx| work(tx, &caller)).await
    }

    pub fn report(&self, message: &str) {
        if let Some(listener) = &self.progress {
            drop(listener.send(message.to_owned()));
        }
    }
}
