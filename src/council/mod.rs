//! The council: second opinions from other models. `docs/council.md` is its manual.
//!
//! Every way of asking seats a `panel` of `member`s, puts a question to them side by side, and logs
//! the `run`: digests and verdicts, never texts. Those are in `sessions`, and only while a run waits
//! for its caller or if the configuration asks. A council only advises.

pub mod asking;
pub mod conclave;
mod experts;
mod files;
mod member;
mod panel;
mod programs;
pub mod review;
mod run;
pub mod sessions;
mod settings;
pub mod usage;

pub use experts::Expert;
pub use run::EVENTS;
