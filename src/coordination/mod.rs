//! Delegation, invitations, disputes and membership.

use crate::store::log::Replay;

pub const EVENTS: &[Replay] = &[];
