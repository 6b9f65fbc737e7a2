//! Tests of the real binary on real files. They are one program, because linking many is slow.

mod access;
mod analysis;
mod assembly;
mod audit;
mod cli;
mod colleagues;
mod commitments;
mod compromise;
mod coordination;
mod governance;
mod harness;
mod http;
mod motions;
mod panels;
mod polis;
mod processes;
mod proposals;
mod receipts;
mod signatures;
mod stdio;
mod telemetry;
mod trust;
