//! What the council's calls took, without their texts.

use serde_json::Value;

use super::member::Said;
use crate::call::Call;

/// Notes one call to one member. A failure to do so is only logged.
pub async fn note(_call: &Call, _tool: &str, _said: &Said) {}

/// Adds a line such as `dispatch_start` or `round` to the debug log, if that is on.
pub fn debug(_call: &Call, _event: &str, _fields: Value) {}
