//! What gemotd adds to the time that models take.

use std::time::Duration;

use serde_json::json;

use super::{medians, seconds};
use crate::harness::models::says;
use crate::harness::stand_in::StandIn;
use crate::harness::{Home, Room};
use crate::words::{POSITIONS, honest_answer};

#[test]
#[ignore = "a benchmark"]
fn analysis_of_thirty_positions() {
    const LATENCY: Duration = Duration::from_millis(500);
    const SLOTS: usize = 7;
    let [taken, path] = medians(|| {
        let model = StandIn::model(|asked| {
            std::thread::sleep(LATENCY);
            says(honest_answer(asked))
        });
        let home = Home::new().with_model(&model).with("GEMOT_LLM_CONTEXT", "32000");
        let server = home.stdio();
        let room = Room::create(&server, json!({}));
        for n in 0..30 {
            room.submit(&format!("agent{n}"), &format!("{} ({n})", POSITIONS[n % 5].1));
        }
        let taken = seconds(|| assert_eq!(room.analyze()["engine"], "text"));
        let asked = model.asked();
        let calls = |field| asked.iter().filter(|asked| asked.wants(field)).count();
        // Each stage needs the one before. Summaries need only the claims, so the path leaves them out.
        let stages = ["topics", "claims", "groups", "stances"].map(calls);
        let compromise = asked.len() - stages.iter().sum::<usize>() - calls("summary");
        let waves: usize = stages.into_iter().chain([compromise]).map(|calls| calls.div_ceil(SLOTS)).sum();
        room.analyze();
        assert_eq!(model.asked().iter().filter(|asked| asked.wants("claims")).count(), 30, "no claim is read twice");
        [taken, LATENCY.as_secs_f64() * waves as f64]
    });
    println!("analysis of 30 positions: {taken:.2} s; critical path {path:.2} s; ratio {:.2}", taken / path);
}
