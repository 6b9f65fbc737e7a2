//! The report on the council's calls, and the advice that its figures give.

mod advice;
mod report;

pub use report::report;
