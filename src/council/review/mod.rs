//! Reviews that never approve by accident. `docs/review.md` is the manual.
//!
//! `machine` is the loop and its guards, and `reading` makes verdicts of answers; both are pure.
//! The caller drives the loop in `step`, and a model does in `consensus`. `gate` is one hearing of
//! the `peers` with no arbiter, and `synthesis` merges answers that give no verdicts.

mod arbiter;
mod consensus;
mod ending;
#[cfg(test)]
mod fuzz;
mod gate;
mod machine;
mod peers;
mod reading;
mod report;
mod step;
mod synthesis;
#[cfg(test)]
mod tests;

pub use consensus::consensus;
pub use step::step;
