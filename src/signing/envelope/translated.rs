//! Envelopes on requests that are not MCP. `Envelope::verify` looks for the acting agents where MCP
//! has them, so another protocol also shows the call that it made of the request.

use serde_json::{Value, json};

use super::{actors, refused};
use crate::call::Caller;
use crate::error::Result;
use crate::signing::keys;
use crate::text::quoted;

pub fn require_only_signer_acts(caller: &Caller, signer: &str, arguments: &Value) -> Result<()> {
    let stored = |name: &str| caller.own_id(name, keys::SUBJECT);
    for actor in actors(&json!({"arguments": arguments})) {
        if stored(&actor)? != stored(signer)? {
            return Err(refused(format_args!("{} signed, but {} acts", quoted(signer), quoted(&actor))));
        }
    }
    Ok(())
}
