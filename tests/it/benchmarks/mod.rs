//! Benchmarks, each beside its baseline. They print figures, and assert only that the work was done.
//!
//! `benches/run models` runs them.

mod models;

use std::time::Instant;

const RUNS: usize = 5;

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// `round` measures each side once, so the sides are interleaved. Gives each side's median.
fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..RUNS).map(|_| round()).collect();
    std::array::from_fn(|side| {
        let mut figures: Vec<f64> = rounds.iter().map(|round| round[side]).collect();
        figures.sort_by(f64::total_cmp);
        figures[RUNS / 2]
    })
}
