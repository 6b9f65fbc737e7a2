//! The receipt: one subject's whole chain, tied to a signed checkpoint.

use serde::{Deserialize, Serialize};

use super::{Digest, PublicKey, Salt, SignedText};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub format: String,
    pub subject: String,
    pub public_key: PublicKey,
    pub entries: Vec<ReceiptEntry>,
    /// Proves the last entry; the chain binds the rest.
    pub inclusion: Inclusion,
    pub checkpoint: SignedText,
    pub seal: SignedText,
}

impl Receipt {
    pub const FORMAT: &str = "gemotd-receipt/1";
}

/// Has either `salt` and `payload`, or the reason why they are `withheld`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReceiptEntry {
    pub header: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub salt: Option<Salt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<String>,
}

/// An RFC 6962 audit path, leaf first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inclusion {
    pub index: u64,
    pub path: Vec<Digest>,
}
