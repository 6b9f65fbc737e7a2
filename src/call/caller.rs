//! Who is calling, and which agents they speak as.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::Result;

#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    /// stdio and the shell.
    Local,
    /// The holder of the secret, or any HTTP caller while authentication is off.
    Admin,
}

/// An agent's name as a caller sent it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(description = "An agent's name. Choose one and keep to it")]
pub struct AgentName(#[schemars(length(max = 200))] String);

impl AgentName {
    pub fn as_sent(&self) -> &str {
        &self.0
    }
}

impl Caller {
    /// The caller's name in the log.
    pub fn actor(&self) -> String {
        match self {
            Self::Local => "local".into(),
            Self::Admin => "admin".into(),
        }
    }

    /// The stored id of the caller's agent `name`. A colon is kept for marking whose agent it is.
    pub fn agent(&self, name: &AgentName) -> Result<String> {
        Ok(name.0.replace(':', "_"))
    }
}
