//! Runs against a real model server, which `GEMOT_TEST_LLM_URL` names. `docs/models.md` says how to start one.

use serde_json::json;

use crate::harness::{Home, items};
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
