//! The rules that govern a deliberation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rules {
    /// Approval that a resolution needs, up to 1. Default 0.67
    #[schemars(range(min = 0.01, max = 1))]
    pub threshold: Option<f64>,
    /// The caller's own notes: stored, with no effect.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}
