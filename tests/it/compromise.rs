//! Compromises and reframing, against a stand-in model and with none.

use serde_json::{Value, json};

use crate::harness::models::{Asked, fails, says};
use crate::harness::stand_in::{Response, StandIn};
use crate::harness::{Client, Home, Room, column, items, text};

const PROPOSE: &str = "analyze propose_compromise";

/// The first draft has the most support in all, and the second the highest floor.
fn mediator(asked: &Asked) -> Response {
    if asked.wants("proposal") {
        let angle =
            ["Start from the common", "least heard", "a trade"].iter().position(|it| asked.prompt().contains(it));
        let (proposal, option) = [("SQLite now.", "O1"), ("Both.", "O2"), ("Postgres now.", "MongoDB")][angle.unwrap()];
        return says(json!({"proposal": proposal, "option": option}));
    }
    let likes_sqlite = asked.rows("evidence").iter().any(|row| row["text"] == "Use SQLite." && row["members_for"] == 3);
    let support = |proposal: &Value| match (text(proposal), likes_sqlite) {
        ("SQLite now.", true) => 100,
        ("SQLite now.", false) => 40,
        ("Both.", true) => 70,
        ("Both.", false) => 55,
        (_, true) => 5,
        (_, false) => 90,
    };
    let mut answer = json!({"cluster_9": {"support": 1, "objection": "Invented."}});
    for row in asked.rows("proposals") {
        answer[text(&row["id"])] = json!({"support": support(&row["text"]), "objection": "Two systems."});
    }
    says(answer)
}

fn divided(client: &dyn Client) -> (Room<'_>, Vec<String>) {
    let room = Room::create(client, json!({}));
    let positions = room.fill_with_two_camps();
    room.call("analyze run", json!({"wait_seconds": 50, "model": "none"}));
    (room, positions)
}

fn checkpoint(client: &dyn Client) -> Value {
    client.call("admin", json!({"action": "get_checkpoint"}))
}

#[test]
fn the_least_convinced_group_picks_the_winner() {
    let model = StandIn::model(mediator);
    let home = Home::new().with_model(&model);
    let server = home.stdio();
    let (room, _) = divided(&server);
    let before = checkpoint(&server);
    let found = room.call(PROPOSE, json!({}));
    assert_eq!([&found["compromise_proposal"], &found["selected_option"]], ["Both.", ""]);
    assert_eq!(column(&found["group_estimates"], "cluster_id"), json!([0, 1]));
    assert_eq!(column(&found["minority_report"], "estimated_support"), json!([0.55]));
    assert_eq!(column(&found["other_candidates"], "lowest_estimated_support"), json!([0.4, 0.05]));
    assert!(!found.to_string().contains("Invented"));
    assert_eq!((room.call(PROPOSE, json!({})), model.asked().len()), (found, 5));
    assert_eq!(checkpoint(&server), before);
}

#[test]
fn only_an_offered_option_is_chosen() {
    let model = StandIn::model(mediator);
    let home = Home::new().with_model(&model);
    let server = home.stdio();
    let (room, _) = divided(&server);
    for (bad, code) in [
        (json!({"options": ["a", "a"]}), "invalid_options"),
        (json!({"options": ["a"], "option_votes": {"b": 1}}), "invalid_option_votes"),
        (json!({"options": ["a"], "option_votes": {"a": -1}}), "invalid_option_votes"),
    ] {
        assert_eq!(room.refusal(PROPOSE, bad)["code"], code);
    }
    assert!(model.asked().is_empty());
    let found = room.call(PROPOSE, json!({"options": ["one", "two"], "option_votes": {"one": 4}}));
    assert_eq!(found["selected_option"], "two");
    assert_eq!(column(&found["other_candidates"], "option"), json!(["one"]));
    assert!(text(&found["notes"][0]).starts_with("SOFT_FAIL"));
    assert_eq!(model.asked()[0].rows("options")[0]["votes"], 4);
}

#[test]
fn an_estimate_out_of_range_gives_no_result() {
    let model = StandIn::model(|_| says(json!({"proposal": "Both.", "P1": {"support": 140, "objection": ""}})));
    let home = Home::new().with_model(&model);
    assert_eq!(divided(&home.stdio()).0.refusal(PROPOSE, json!({}))["code"], "model_failed");
}

#[test]
fn long_positions_fit_a_small_model() {
    let model = StandIn::model(|asked| match asked.data("position").first() {
        Some(piece) => says(json!({"reframed": piece.to_uppercase()})),
        None => mediator(asked),
    });
    let home = Home::new().with_model(&model).with("GEMOT_LLM_CONTEXT", "4096");
    let server = home.stdio();
    let room = Room::create(&server, json!({"description": "Background. ".repeat(400)}));
    let long = |n| format!("Point {n}. {}The end.", "More words here. ".repeat(700));
    let positions: Vec<String> = (0..4).map(|n| room.submit(&format!("a{n}"), &long(n))).collect();
    let reframed = room.call("analyze reframe", json!({"position_id": positions[0]}));
    assert!(text(&reframed["reframed"]).split_whitespace().eq(long(0).to_uppercase().split_whitespace()));
    for n in 0..3 {
        room.vote_all(&format!("a{n}"), &positions, &[1, -1, 1, -1]);
        room.vote_all(&format!("b{n}"), &positions, &[-1, 1, -1, 1]);
    }
    room.call("analyze run", json!({"wait_seconds": 50, "model": "none"}));
    assert!(text(&room.call(PROPOSE, json!({}))["notes"][0]).contains("shortened"));
    assert!(model.asked().iter().all(|asked| asked.system().len() + asked.prompt().len() <= 3 * 3072));
}

#[test]
fn without_a_model_the_caller_gets_the_prompt() {
    let home = Home::new();
    let server = home.stdio();
    assert_eq!(Room::create(&server, json!({})).refusal(PROPOSE, json!({}))["code"], "no_analysis");
    let (room, positions) = divided(&server);
    room.call("participate get_context", json!({"agent_id": "a1"}));
    let draft = room.call("participate submit_position", json!({"agent_id": "a1", "content": "Hush.", "draft": true}));
    let before = checkpoint(&server);
    for (method, more) in [
        (PROPOSE, json!({"options": ["one", "two"]})),
        ("analyze reframe", json!({"position_id": positions[0]})),
        ("analyze follow_up", json!({})),
    ] {
        let reply = room.call(method, more);
        let prompt = text(&reply["prompt"]);
        assert!(prompt.contains("Use SQLite.") && prompt.contains("Use Postgres.") && !prompt.contains("Hush."));
        assert!(reply["needs_caller"] == true && !items(&reply["evidence"]).is_empty());
        assert!(text(&reply["next"]).contains("submit_position"));
    }
    let hidden = room.refusal("analyze reframe", json!({"position_id": draft["position_id"]}));
    assert_eq!((&hidden["code"], checkpoint(&server)), (&json!("position_not_found"), before));
}

#[test]
fn an_analysis_in_words_carries_a_draft_or_says_why_not() {
    for drafts in [true, false] {
        let model = StandIn::model(move |asked| {
            if asked.wants("proposal") {
                return if drafts { says(json!({"proposal": "Both."})) } else { fails(400, "no credit") };
            }
            says(crate::words::honest_answer(asked))
        });
        let home = Home::new().with_model(&model);
        let server = home.stdio();
        let room = Room::create(&server, json!({}));
        room.fill_with_two_camps();
        let found = room.analyze();
        assert_eq!(found["engine"], "text", "{found}");
        assert_eq!(found["compromise_proposal"].as_str(), drafts.then_some("Both."));
        assert_eq!(found["recommended_action"] == "vote_on_compromise", drafts);
        assert_eq!(found["integrity_warnings"].to_string().contains("drafting a compromise failed"), !drafts);
    }
}
