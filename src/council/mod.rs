//! The council: second opinions from other models. `docs/council.md` is its manual.
//!
//! The ways of asking are `asking`, `review` and `conclave`. Each seats a `panel` of `member`s, puts a
//! `question` to them side by side, and logs the `run`: digests and verdicts, never texts. Those are in
//! `keeping`, and only while a run waits for its caller or if the configuration asks. A council only advises.

pub mod asking;
pub mod conclave;
mod experts;
mod files;
mod journal;
mod keeping;
mod member;
mod panel;
mod programs;
mod question;
mod recall;
pub mod review;
mod run;
mod said;
pub mod sessions;
mod settings;
pub mod usage;

pub use experts::Expert;
pub use run::EVENTS;
