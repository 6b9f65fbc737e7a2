//! Commitments.

use crate::store::log::Replay;

pub const EVENTS: &[Replay] = &[];
