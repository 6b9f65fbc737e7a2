//! Tests of the real binary on real files. They are one program, because linking many is slow.

mod analysis;
mod assembly;
mod audit;
mod cli;
mod harness;
mod http;
mod polis;
mod processes;
mod proposals;
mod receipts;
mod stdio;
mod telemetry;
