//! The HTTP server: MCP, and a few plain routes.

mod a2a;
pub mod auth;
mod balance;
mod discovery;
mod envelope;
mod events;
mod failure;
mod hosts;
mod metrics;
mod routes;
mod rpc;
mod session;
mod sse;
mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::HeaderValue;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

pub use discovery::base_url;
pub use routes::info;
pub use session::Sessions;

use crate::api::Toolbox;
use crate::app::App;
use crate::error::{Error, Result};
use crate::web;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
/// The version of Gemot's interface that this one includes.
const API_VERSION: &str = "2026-08-25";

#[derive(Default, clap::Args)]
pub struct Options {
    /// Serve a network address without GEMOT_API_SECRET: everyone who can reach it is an admin
    #[arg(long, conflicts_with = "public")]
    no_auth: bool,
    /// Serve callers with no token too: they see open decisions only, within quotas
    #[arg(long)]
    pub public: bool,
    /// A further name under which clients reach this server, such as a proxy's; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

/// What every route shares.
pub struct Site {
    pub app: Arc<App>,
    toolbox: Arc<Toolbox>,
    hosts: hosts::Hosts,
    throttle: throttle::Throttle,
    mcp: rpc::Service,
    sse: sse::Sessions,
}

pub struct Listening {
    listener: TcpListener,
    pub address: SocketAddr,
    site: Arc<Site>,
}

/// `address` is `HOST:PORT`, or `:PORT` for every interface.
pub async fn listen(app: &Arc<App>, toolbox: &Arc<Toolbox>, address: &str, options: &Options) -> Result<Listening> {
    let unusable = |error| {
        Error::new(
            "bad_address",
            format!("cannot listen on {address}: {error}"),
            "Give a free HOST:PORT of this machine; port 0 picks one.",
        )
    };
    let wanted = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    let candidates: Vec<SocketAddr> = tokio::net::lookup_host(&wanted).await.map_err(unusable)?.collect();
    if candidates.iter().any(|candidate| !candidate.ip().is_loopback()) && !auth::is_on(app) && !options.no_auth {
        return Err(Error::new(
            "secret_required",
            format!("{address} can be reached from other machines, and no secret is set"),
            "Set GEMOT_API_SECRET, or pass --no-auth to make everyone on the network an admin.",
        ));
    }
    let listener = TcpListener::bind(&*candidates).await.map_err(unusable)?;
    let site = Site {
        app: app.clone(),
        toolbox: toolbox.clone(),
        hosts: hosts::Hosts::new(options.allow_host.iter().chain([&wanted])),
        throttle: throttle::Throttle::default(),
        mcp: rpc::service(app, toolbox),
        sse: sse::Sessions::default(),
    };
    Ok(Listening { address: listener.local_addr().map_err(unusable)?, listener, site: Arc::new(site) })
}

impl Listening {
    /// Serves until the process is told to stop.
    pub async fn serve(self) {
        let app = self.site.app.clone();
        let listener = self.listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let served = axum::serve(listener, router(self.site).into_make_service_with_connect_info::<SocketAddr>())
            .with_graceful_shutdown(app.stopping.clone().cancelled_owned());
        tokio::select! {
            _ = served => {}
            () = app.out_of_patience() => tracing::warn!("stopped with requests still open"),
        }
    }
}

fn router(site: Arc<Site>) -> Router {
    let metered =
        if site.app.config.metering { Router::new().route("/balance", get(balance::get)) } else { Router::new() };
    let guarded = metered
        .route("/", post(rpc::post))
        .route("/mcp", post(rpc::post).get(sse::open_for_old_clients))
        .route("/mcp/sse", post(rpc::post).get(sse::open))
        .route("/a2a", post(a2a::post))
        .route("/receipts/{*id}", get(routes::receipt))
        .route("/checkpoint", get(routes::checkpoint))
        .route("/export", get(routes::export))
        .route("/metrics", get(metrics::get))
        .route_layer(from_fn_with_state(site.clone(), throttle::admit))
        .route_layer(from_fn_with_state(site.clone(), auth::identify))
        .route_layer(from_fn_with_state(site.clone(), a2a::door));
    let live = Router::new()
        .route("/events", get(events::get))
        .route_layer(from_fn_with_state(site.clone(), auth::identify))
        .route_layer(axum::middleware::map_request(events::lift_token));
    let public = Router::new()
        .route("/.well-known/agent-card.json", get(discovery::agent_card))
        .route("/.well-known/agent.json", get(discovery::agent_card))
        .route("/.well-known/oauth-protected-resource", get(discovery::protected_resource))
        .route("/.well-known/mcp.json", get(discovery::mcp))
        .route("/llms.txt", get(discovery::llms))
        .route("/v1/info", get(routes::info))
        .route("/health", get(routes::health));
    guarded
        .merge(live)
        .merge(public)
        .merge(
            web::router()
                .merge(web::checkout::router(&site.app.config))
                .route_layer(from_fn_with_state(site.clone(), throttle::admit)),
        )
        .fallback(failure::no_such_route)
        .method_not_allowed_fallback(failure::no_such_method)
        .layer(from_fn_with_state(site.clone(), hosts::check))
        .layer(from_fn_with_state(site.clone(), web::show_errors))
        .layer(map_response(mark))
        .with_state(site)
}

async fn mark(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert("gemot-version", HeaderValue::from_static(API_VERSION));
    headers.insert("x-content-type-options", HeaderValue::from_static("nosniff"));
    response
}
