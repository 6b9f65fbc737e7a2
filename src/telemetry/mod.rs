//! Spans, sent by exporters that follow the log. No write waits for them, and with nothing
//! configured nothing leaves the machine.

pub mod account;
pub mod clock;
mod exporter;
mod feed;
mod sink;
mod span;
mod wire;

pub use exporter::export;
