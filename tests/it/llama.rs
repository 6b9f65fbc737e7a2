//! Runs against a real model server, which `GEMOT_TEST_LLM_URL` names. `docs/models.md` says how to start one.

use serde_json::json;

use crate::harness::{Home, column, items};
use crate::words::{assert_grounded, five_agents};

fn url() -> String {
    std::env::var("GEMOT_TEST_LLM_URL").expect("GEMOT_TEST_LLM_URL is set")
}

#[test]
#[ignore = "needs a model server"]
fn five_agents_get_a_grounded_analysis() {
    let home = Home::new();
    home.run(&["setup", "model", "--url", &url(), "--model", "smollm2", "--context", "4096", "--parallel", "1"])
        .succeeds();
    let server = home.stdio();
    let (room, _) = five_agents(&server, true);
    let mut analysis = room.analyze();
    while analysis["status"] == "pending" {
        analysis = room.call("analyze get_result", json!({"wait_seconds": 50}));
    }
    println!("{analysis:#}\n{}", room.get()["model_usage"]);
    assert_eq!(analysis["engine"], "text");
    assert!(!items(&analysis["extracted_claims"]).is_empty());
    assert_grounded(&room, &analysis);
    home.audit();
}

#[test]
#[ignore = "needs a model server"]
fn three_personas_answer_and_vote() {
    let home = Home::new();
    let seat = |persona| json!({"provider": "local", "model": "smollm2", "apiBase": url(), "context": 4096, "maxTokens": 400, "parallel": 1, "persona": persona});
    let personas =
        ["You care about cost. Be brief.", "You care about safety. Be brief.", "You care about speed. Be brief."];
    home.configure(
        &json!({"models": {"cost": seat(personas[0]), "safety": seat(personas[1]), "speed": seat(personas[2])}}),
    );
    let question = "SQLite or Postgres for a small tool? Answer in one sentence.";
    let asked = home.run(&["call", "ask-all", &json!({"prompt": question}).to_string()]).succeeds().json();
    let voted = home.run(&["conclave", question, "--vote", "--raw"]).succeeds().json();
    println!("{asked:#}\n{voted:#}");
    assert_eq!(column(&asked["results"], "isError"), json!([false, false, false]));
    assert_eq!(asked["sharedModels"]["smollm2"], json!(["cost", "safety", "speed"]));
    assert!(items(&voted["vote_results"]).iter().filter(|ballot| ballot["votes"].is_object()).count() >= 2);
    home.audit();
}
