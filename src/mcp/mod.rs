//! MCP, through rmcp. This layer translates and holds no rule.

pub mod framing;
mod resources;
mod server;
pub mod stdio;

pub use server::{Server, Visitor};
