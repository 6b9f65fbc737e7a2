//! Which requests must be signed, and which issuers may vouch for a principal.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::record::credential::LOCAL;
use crate::record::signed::AgentKey;

/// Which requests over HTTP must come in a signed envelope.
#[derive(Default, Clone, Copy)]
pub enum EnvelopeMode {
    Off,
    /// Only those that claim to.
    #[default]
    Advisory,
    Required,
}

impl EnvelopeMode {
    pub fn parse(setting: Option<String>) -> Result<Self> {
        match setting.map(|mode| mode.to_lowercase()).as_deref() {
            Some("off") => Ok(Self::Off),
            Some("advisory") | None => Ok(Self::Advisory),
            Some("required") => Ok(Self::Required),
            Some(other) => Err(Error::bad_setting(
                format!("GEMOT_ENVELOPE_MODE is `{other}`"),
                "Set it to off, advisory or required.",
            )),
        }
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
            Error::bad_setting(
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
