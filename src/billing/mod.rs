//! Metering, which is off without `GEMOT_METERING`. `docs/metering.md` is its manual.
//!
//! A paid action checks its request, then calls [`reserve`]. The dispatcher runs it inside [`metered`],
//! which settles or refunds the hold once. A background job takes the hold over, and a hold that
//! nobody looks after is refunded by [`upkeep`].

pub mod checkout;
mod gate;
pub mod holds;
pub mod ledger;
pub mod mpp;
pub mod prices;
mod stripe;
pub mod x402;

use std::sync::Arc;

pub use gate::{is_due, metered, reserve, reserve_for};

use crate::app::App;

/// The work that no call asks for.
pub async fn upkeep(app: &Arc<App>) {
    if let Err(error) = x402::reconcile(app).await {
        tracing::debug!("cannot reconcile x402 payments: {}", error.message);
    }
    if let Err(error) = holds::tidy(app).await {
        tracing::debug!("cannot refund: {}", error.message);
    }
    if let Err(error) = mpp::refunds::start_due(app).await {
        tracing::debug!("cannot refund through Stripe: {}", error.message);
    }
}
