//! Tests of the real binary on real files. They are one program, because linking many is slow.

mod access;
mod analysis;
mod assembly;
mod audit;
mod benchmarks;
mod cli;
mod colleagues;
mod commitments;
mod coordination;
mod governance;
mod harness;
mod http;
mod llama;
mod model_setup;
mod motions;
mod polis;
mod processes;
mod proposals;
mod providers;
mod receipts;
mod signatures;
mod stdio;
mod t3c;
mod telemetry;
mod trust;
mod words;
