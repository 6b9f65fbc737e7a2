//! Principal credentials: someone's signed word that an agent speaks for them, and the issuers who
//! may give that word on their behalf.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::signed::{AgentKey, Message, Signature};
use crate::error::{Error, Result};
use crate::time::Timestamp;

const LOCAL: &str = "local";

#[derive(Serialize, Deserialize)]
pub struct Credential {
    pub principal: String,
    pub agent: String,
    pub agent_key: AgentKey,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub issuer: String,
    pub expires_at: Timestamp,
    pub signature: Signature,
}

impl Credential {
    pub fn is_well_formed(&self) -> bool {
        [&self.principal, &self.agent].iter().all(|name| (1..=256).contains(&name.len()))
            && self.scope.len() <= 320
            && self.issuer.len() <= 64
    }

    /// Who signed it, unless the principal did.
    pub fn outside_issuer(&self) -> Option<&str> {
        Some(self.issuer.as_str()).filter(|issuer| !["", LOCAL].contains(issuer))
    }

    /// Only whole seconds are signed, so only they count.
    fn expiry(&self) -> i64 {
        self.expires_at.0.div_euclid(1000)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        now.0.div_euclid(1000) >= self.expiry()
    }

    pub fn covers(&self, deliberation_id: &str, group_id: Option<&str>) -> bool {
        match self.scope.split_once(':') {
            Some(("delib", id)) => id == deliberation_id,
            Some(("group", id)) => Some(id) == group_id,
            _ => self.scope.is_empty(),
        }
    }

    pub fn is_signed_by(&self, key: AgentKey) -> bool {
        let grant = Message::new("principal-delegation").field(&self.principal).field(&self.agent);
        let terms = grant.field(self.agent_key.0).field(&self.scope).field(self.outside_issuer().unwrap_or(LOCAL));
        key.signed(&terms.number(self.expiry()), self.signature)
    }

    /// Base64 of its JSON, which is how a position shows it.
    pub fn encode(&self) -> Result<String> {
        Ok(BASE64_STANDARD.encode(serde_json::to_vec(self)?))
    }

    pub fn decode(text: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_STANDARD.decode(text).ok()?).ok()
    }
}

#[derive(Default)]
pub struct Issuers(Vec<Issuer>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Issuer {
    name: String,
    namespaces: Vec<String>,
    public_key: AgentKey,
    algo: Option<String>,
}

impl Issuers {
    pub fn parse(setting: Option<String>) -> Result<Self> {
        let bad = |problem: &dyn std::fmt::Display| {
            Error::new(
                "bad_setting",
                format!("GEMOT_TRUSTED_ISSUERS: {problem}"),
                "Give a JSON array of {name, namespaces, public_key}. Keys are fixed: `jwks_url` is not supported.",
            )
        };
        let issuers: Vec<Issuer> = serde_json::from_str(setting.as_deref().unwrap_or("[]")).map_err(|e| bad(&e))?;
        for (n, issuer) in issuers.iter().enumerate() {
            if let Some(fault) = issuer.fault(&issuers[..n]) {
                return Err(bad(&format_args!("the issuer `{}` {fault}", issuer.name)));
            }
        }
        Ok(Self(issuers))
    }

    /// The key of the issuer `name`, if it may vouch for `principal`.
    pub fn key(&self, name: &str, principal: &str) -> Option<AgentKey> {
        let issuer = self.0.iter().find(|issuer| issuer.name == name)?;
        issuer.namespaces.iter().any(|prefix| principal.starts_with(prefix)).then_some(issuer.public_key)
    }
}

impl Issuer {
    fn fault(&self, others: &[Self]) -> Option<&'static str> {
        let overlaps =
            |theirs: &String| self.namespaces.iter().any(|ours| ours.starts_with(theirs) || theirs.starts_with(ours));
        if ["", LOCAL].contains(&self.name.as_str()) || others.iter().any(|other| other.name == self.name) {
            Some("needs a name of its own, other than `local`")
        } else if self.namespaces.is_empty() || self.namespaces.iter().any(String::is_empty) {
            Some("needs namespaces, none of them empty")
        } else if others.iter().flat_map(|other| &other.namespaces).any(overlaps) {
            Some("has a namespace that overlaps another issuer's")
        } else if self.algo.as_ref().is_some_and(|algo| algo != "ed25519") || !self.public_key.is_sound() {
            Some("needs an ed25519 key")
        } else {
            None
        }
    }
}
