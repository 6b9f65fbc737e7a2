//! The pages. Apart from buying credits they only read, and only what their viewer could read with the tools.

pub mod checkout;
mod council;
mod deliberation;
mod files;
mod findings;
mod frame;
mod join;
mod login;
mod parts;
mod proposal;
mod status;
mod viewer;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

pub use frame::show_errors;

use crate::http::Site;

pub fn router() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(status::page))
        .route("/deliberations/{id}", get(deliberation::page))
        .route("/proposals/{*id}", get(proposal::page))
        .route("/council/{id}", get(council::page))
        .route("/join/{code}", get(join::page))
        .route("/login", get(login::page).post(login::sign_in))
        .route("/logout", post(login::sign_out))
        .route("/static/{name}", get(files::file))
}
