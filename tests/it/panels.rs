//! Expert panels and their follow-ups, against a stand-in model and with none.

use std::sync::{Arc, RwLock};

use serde_json::{Value, json};

use crate::harness::models::{Asked, fails, says};
use crate::harness::stand_in::{Response, StandIn};
use crate::harness::{Client, Home, Room, column, eventually, items, key_id, merged, text};

/// Plays the experts, and leaves the analysis to the votes.
pub fn experts(asked: &Asked) -> Response {
    let Some(brief) = asked.rows("brief").pop() else { return fails(400, "experts only") };
    if asked.wants("position") {
        return says(json!({"position": format!("{} objects. Ask ops@example.com.", text(&brief["name"]))}));
    }
    let mut votes = json!({"C99": {"value": 2, "reason": "Invented."}});
    for row in asked.rows("colleagues") {
        let value = if text(&row["text"]).starts_with("devils") { -1 } else { 2 };
        votes[text(&row["id"])] = json!({"value": value, "reason": "As cto@example.com says."});
    }
    says(votes)
}

fn panel(more: Value) -> Value {
    merged(json!({"action": "expert_panel", "document": "Move to one database."}), more)
}

fn convene(client: &dyn Client, more: Value) -> (Room<'_>, Value) {
    let room = Room { client, id: text(&client.call("analyze", panel(more))["deliberation_id"]).to_owned() };
    let result = room.call("analyze get_result", json!({"wait_seconds": 50}));
    (room, result)
}

fn positions(room: &Room, round: u64) -> Value {
    room.call("participate get_positions", json!({"round": round, "shuffle": false}))["items"].take()
}

#[test]
fn a_keys_experts_are_each_heard_and_only_it_follows_up() {
    let model = StandIn::model(experts);
    let home = Home::new().with_model(&model).with("GEMOT_API_SECRET", "secret");
    let keys = ["owner", "other"].map(|label| home.api_key(label));
    let server = home.http(&[]);
    let [owner, other] = keys.each_ref().map(|key| server.with_token(key));
    let (room, result) = convene(&owner, json!({"source_type": "code_review", "depth": "quick"}));
    let ids =
        ["security-reviewer", "reliability-eng", "devils-advocate"].map(|it| format!("{}:{it}", key_id(&keys[0])));
    let first = positions(&room, 1);
    assert_eq!(column(&first, "agent_id"), json!(ids));
    assert_eq!(first[0]["content"], "security-reviewer objects. Ask [EMAIL].");
    assert_eq!(result["vote_count"], 6);
    assert!(!result["integrity_warnings"].to_string().contains("VOTE_DOMINATION"), "{result}");

    let operator = server.with_token("secret");
    for outsider in [&other, &operator] {
        assert_eq!(room.through(outsider).refusal("analyze follow_up", json!({}))["code"], "no_speakers");
    }
    assert_eq!(room.call("analyze follow_up", json!({}))["expert_count"], 3);
    let result = room.call("analyze get_result", json!({"wait_seconds": 50}));
    assert_eq!([&result["round_number"], &result["vote_count"]], [2, 12]);
    assert_eq!(column(&positions(&room, 2), "agent_id"), json!(ids));
    let answers = model.asked().into_iter().filter(|asked| asked.wants("position") && !asked.rows("own").is_empty());
    assert_eq!(answers.filter(|asked| !asked.rows("evidence").is_empty()).count(), 3);

    let receipt = home.receipt(&room.id);
    assert!(!room.call("deliberation export", json!({})).to_string().contains("@example.com"));
    home.verify(&receipt, &[]).succeeds();
    home.audit();
}

#[test]
fn a_follow_up_speaks_for_no_other_keys_agent_and_never_past_a_signature_policy() {
    let model = StandIn::model(experts);
    let home = Home::new().with_model(&model).with("GEMOT_API_SECRET", "secret");
    let keys = ["owner", "other"].map(|label| home.api_key(label));
    let server = home.http(&[]);
    let [owner, other] = keys.each_ref().map(|key| server.with_token(key));
    let analysed = |policy: &str| {
        let room = Room::create(&owner, json!({"signature_policy": policy}));
        room.submit("mine", "Use SQLite.");
        room.through(&other).submit("theirs", "Use Postgres.");
        room.call("analyze run", json!({"wait_seconds": 50, "model": "none"}));
        room
    };
    assert_eq!(analysed("required").refusal("analyze follow_up", json!({}))["code"], "follow_up_not_allowed");
    assert!(model.asked().is_empty());
    let room = analysed("none");
    room.call("analyze follow_up", json!({}));
    assert_eq!(column(&positions(&room, 2), "agent_id"), json!([format!("{}:mine", key_id(&keys[0]))]));
}

#[test]
fn every_expert_reads_all_of_a_long_document() {
    let model = StandIn::model(experts);
    let home = Home::new().with_model(&model).with("GEMOT_LLM_CONTEXT", "4096");
    let document: String = (0..2000).map(|n| format!("Line {n} of the plan.\n")).collect();
    let chosen = json!([{"id": "a", "role": "Auditor"}, {"id": "b"}]).to_string();
    let server = home.stdio();
    let (room, _) = convene(&server, json!({"document": document, "experts": chosen}));
    assert_eq!(column(&positions(&room, 1), "agent_id"), json!(["a", "b"]));
    let asked = model.asked();
    for name in ["a", "b"] {
        let own = || asked.iter().filter(|it| it.rows("brief").iter().any(|brief| brief["name"] == name));
        let mut pieces: Vec<&str> = own().flat_map(|it| it.data("document")).collect();
        pieces.sort_by_key(|piece| document.find(piece));
        assert_eq!(pieces.concat().trim(), document.trim());
        assert!(own().any(|it| it.rows("notes").len() > 1));
    }
    assert!(asked.iter().all(|asked| asked.system().len() + asked.prompt().len() <= 3 * 3072));
}

#[test]
fn a_failed_panel_leaves_nothing() {
    let model = StandIn::model(|asked| match asked.wants("position") {
        true => experts(asked),
        false => says(json!({"C1": {"value": 7}})),
    });
    let home = Home::new().with_model(&model);
    let server = home.stdio();
    for bad in [json!([{"id": "a"}, {"id": "a"}]), json!("[{"), json!([{"role": "Nameless"}])] {
        assert_eq!(server.refusal("analyze", panel(json!({"experts": bad})))["code"], "invalid_experts");
    }
    assert!(model.asked().is_empty());
    let two = json!({"experts": [{"id": "a"}, {"id": "b"}]});
    assert_eq!(server.refusal("analyze", panel(two))["code"], "model_failed");
    assert_eq!(server.call("deliberation", json!({"action": "list"}))["total"], 0);
}

#[test]
fn a_panel_reports_progress_and_can_be_cancelled() {
    let gate = Arc::new(RwLock::new(()));
    let (_closed, waiting) = (gate.write().unwrap(), gate.clone());
    let model = StandIn::model(move |asked| {
        if !asked.wants("position") {
            drop(waiting.read());
        }
        experts(asked)
    });
    let home = Home::new().with_model(&model);
    let server = home.stdio();
    let params = json!({"name": "analyze", "arguments": panel(json!({})), "_meta": {"progressToken": 1}});
    server.send(json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}).to_string());
    for stage in ["reviewing", "voting"] {
        assert_eq!(server.receive()["params"]["message"], stage);
    }
    eventually("a vote is asked for", || model.asked().iter().any(|asked| asked.wants("C1")));
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}).to_string());
    assert!(server.finish().0.success());
    assert_eq!(home.stdio().call("deliberation", json!({"action": "list"}))["total"], 0);
}

#[test]
fn without_a_model_the_caller_plays_the_panel() {
    let home = Home::new();
    let server = home.stdio();
    for (source_type, first) in [
        ("experiment", "methodologist"),
        ("code_review", "security-reviewer"),
        ("architecture", "scalability"),
        ("proposal", "feasibility"),
    ] {
        let reply = server.call("analyze", panel(json!({"source_type": source_type})));
        let names = column(&reply["evidence"], "name");
        assert_eq!((items(&names).len(), text(&names[0]), text(&names[4])), (5, first, "devils-advocate"));
        assert!(reply["needs_caller"] == true && text(&reply["prompt"]).contains("Move to one database."));
    }
    assert_eq!(server.call("deliberation", json!({"action": "list"}))["total"], 0);
}
