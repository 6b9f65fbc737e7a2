//! Agents' keys and signatures.

use crate::store::log::Replay;

pub const EVENTS: &[Replay] = &[];
