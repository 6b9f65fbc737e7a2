//! gemotd's internals. They are not a public interface: see `docs/architecture.md`.
#![doc(hidden)]

// Edge: transports, which hold no rule.
mod api;
mod auth;
pub mod cli;
mod http;
mod mcp;
mod web;

// Services: each has its events, rules and SQL.
mod access;
mod activity;
mod assembly;
mod billing;
mod call;
mod commitment;
mod coordination;
mod council;
mod decisions;
mod evidence;
mod identity;
mod import;
mod membership;
mod moderation;
mod proposal;
mod signing;
mod telemetry;

// Base.
mod app;
mod config;
mod llm;
mod memory;
mod net;
mod quotas;
mod store;

// Rules: values in, values out.
mod clean;
mod error;
mod json;
mod opinion;
mod record;
mod tally;
mod text;
mod time;
mod trust;

#[cfg(test)]
mod fuzz;
