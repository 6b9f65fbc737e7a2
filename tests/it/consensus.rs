//! The review loop, with the caller or a model as arbiter. A stand-in plays the models.

use std::sync::Barrier;

use serde_json::{Value, json};

use crate::council::seats;
use crate::harness::models::{Asked, ends, fails, says};
use crate::harness::stand_in::{Response, StandIn};
use crate::harness::{Client, Home, column, items, merged, text};

pub const APPROVE: &str = "VERDICT: APPROVE";
const PLAN: &str = "Drop the old table.";

/// Each of `members` is a model of that name on `server`.
pub fn council(server: &StandIn, members: &[&str], more: Value) -> Home {
    let record = |name: &&str| {
        let record = json!({"provider": "local", "model": name, "apiBase": format!("{}/v1", server.url)});
        ((*name).to_owned(), merged(record, json!({"context": if *name == "small" { 1024 } else { 32_000 }})))
    };
    let home = Home::new();
    home.configure(&merged(json!({"models": members.iter().map(record).collect::<Value>()}), more));
    home
}

pub fn who(asked: &Asked) -> &str {
    text(&asked.body["model"])
}

fn judged(server: &StandIn) -> Home {
    council(server, &["judge", "a", "b"], json!({"consensus": {"arbiter": {"model": "judge"}, "maxRounds": 3}}))
}

fn step(id: &Value, action: &str, more: Value) -> Value {
    merged(json!({"action": action, "sessionId": id}), more)
}

/// A loop that waits for `dispatch_peers`.
fn begin(client: &impl Client) -> Value {
    let id = client.call("consensus-step", json!({"action": "init", "prompt": PLAN}))["sessionId"].take();
    client.call("consensus-step", step(&id, "record_blind", json!({"blindVerdict": "My own view."})));
    id
}

/// `a` wants a backup, and `b` always has a quibble.
fn peer(asked: &Asked) -> Response {
    match who(asked) {
        "a" if !asked.data("text")[0].contains("backup") => says("1. [ops] No way back\nVERDICT: REQUEST_CHANGES"),
        "a" => says(APPROVE),
        _ => says("- [scope] Rename it too\nVERDICT: APPROVE"),
    }
}

#[test]
fn a_loop_outlives_its_server_and_converges_only_past_its_guards() {
    let server = StandIn::model(peer);
    let home = council(&server, &["a", "b"], json!({"sessions": {"persist": true}}));
    let first = home.stdio();
    let id = first.call("consensus-step", json!({"action": "init", "prompt": PLAN}))["sessionId"].take();
    let early = first.result("consensus-step", step(&id, "dispatch_peers", json!({})));
    assert!(text(&early["content"][0]["text"]).contains(r#""error":"unexpected-action-for-status""#), "{early}");
    first.refusal("consensus-step", step(&id, "record_blind", json!({"blindVerdict": " "})));
    assert!(server.requests().is_empty());
    first.call("consensus-step", step(&id, "record_blind", json!({"blindVerdict": "My own view."})));
    drop(first);

    let client = home.stdio();
    let listed = &client.call("session-list", json!({}))["items"][0];
    assert_eq!((&listed["sessionId"], text(&listed["status"])), (&id, "await_peers"));
    let take = |action, more| client.call("consensus-step", step(&id, action, more));
    let refuse = |decisions| {
        let arguments = step(&id, "submit_adjudication", json!({"verdict": "APPROVE", "decisions": decisions}));
        text(&client.refusal("consensus-step", arguments)["message"]).to_owned()
    };
    assert_eq!(
        column(&take("dispatch_peers", json!({}))["opinions"], "verdict"),
        json!(["REQUEST_CHANGES", "APPROVE"])
    );
    let by_words = json!({"source": "b", "description": "rename it too", "action": "dismiss", "reason": "Not now."});
    assert_eq!(refuse(json!([by_words])), "no decision on: r1-1 from a, `No way back`");
    assert!(refuse(json!([by_words, {"id": "r1-1", "action": "dismis", "reason": "r"}])).contains("must be one of"));
    assert!(refuse(json!([by_words, {"id": "r1-1", "action": "defer"}])).contains("no reason"));
    assert!(refuse(json!([by_words, {"id": "r1-9", "action": "accept"}])).contains("names no issue"));
    let all_aside = json!([by_words, {"id": "r1-1", "action": "dismiss", "reason": "Brave."}]);
    let alone = take("submit_adjudication", json!({"verdict": "APPROVE", "decisions": all_aside}));
    assert_eq!(alone["status"], "await_revision");

    let revised = "Make a backup, then drop it.";
    let next = take("submit_revision", json!({"revisedPlan": revised, "diffSummary": "Added a copy."}));
    assert!(next["round"] == 2 && text(&next["blindPrompt"]).contains(revised));
    take("record_blind", json!({"blindVerdict": "My own view."}));
    take("dispatch_peers", json!({}));
    let deferred = json!([{"id": "r2-1", "action": "defer", "reason": "Next week."}]);
    let end = take("submit_adjudication", json!({"verdict": "APPROVE", "decisions": deferred}));
    let outcome = ["status", "verdict", "confidence", "rounds", "finalPlan"].map(|field| &end[field]);
    assert_eq!(json!(outcome), json!(["converged", "APPROVE", "medium", 2, revised]));
    assert_eq!(column(&end["dismissals"], "reason"), json!(["Not now.", "Brave.", "Next week."]));
    assert_eq!(end["disagreement"]["b"], json!({"a": 1, "(arbiter)": 0}));
    assert!(text(&end["finalReport"]).contains("Next week."));
    let session = &client.call("session-get", json!({"sessionId": end["sessionId"]}))["session"];
    assert_eq!((&session["history"], &session["finalPlan"]), (&end["history"], &end["finalPlan"]));

    for asked in server.asked() {
        let seen = asked.body.to_string();
        assert!(
            ["My own view", "No way back", "Rename it", "Brave"].iter().all(|words| !seen.contains(words)),
            "{seen}"
        );
    }
    assert_eq!(server.asked()[3].data("changes"), ["Added a copy."]);
    assert_eq!(client.refusal("consensus-step", step(&id, "submit_revision", json!({})))["code"], "session_not_found");
    let receipt = home.receipt(text(&id));
    home.verify(&receipt, &["--outcome", "APPROVE", "--input", &home.write("plan", revised)]).succeeds();
    assert_eq!(home.verify(&receipt, &["--input", &home.write("plan", PLAN)]).error()["code"], "unexpected");
    home.audit();
}

#[test]
fn of_two_steps_at_once_only_one_applies_and_no_other_key_can_step() {
    let both_asked = Barrier::new(2);
    let server = StandIn::model(move |_| {
        both_asked.wait();
        says(APPROVE)
    });
    let home = council(&server, &["a"], json!({}));
    let [mine, theirs] = ["me", "them"].map(|label| home.api_key(label));
    let daemon = home.http(&[]);
    let client = daemon.with_token(&mine);
    let id = begin(&client);
    let dispatch = || step(&id, "dispatch_peers", json!({}));
    assert_eq!(daemon.with_token(&theirs).refusal("consensus-step", dispatch())["code"], "session_not_found");
    let results = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| client.result("consensus-step", dispatch()))).map(|call| call.join().unwrap())
    });
    assert_eq!(results.iter().filter(|result| result["isError"] == true).count(), 1, "{results:?}");
    assert_eq!(items(&home.receipt(text(&id))["entries"]).len(), 2);
    let end = client.call("consensus-step", step(&id, "submit_adjudication", json!({"verdict": "APPROVE"})));
    assert_eq!((text(&end["status"]), text(&end["confidence"])), ("converged", "medium"));
    let held: u32 = home.database().query_row("SELECT count(*) FROM council_sessions", [], |row| row.get(0)).unwrap();
    assert_eq!(held, 0);
}

#[test]
fn a_model_arbitrates_with_its_blind_view_and_returns_the_revised_plan() {
    let server = StandIn::model(|asked| match who(asked) {
        "judge" if !asked.data("ruling").is_empty() => says("CHANGES: Added a copy.\nMake a backup first."),
        "judge" if asked.data("view").is_empty() => says("My own view."),
        "judge" => says("r1-2: dismiss\n- **r2-1**: DEFER - Next week.\nVERDICT: APPROVE"),
        _ => peer(asked),
    });
    let home = judged(&server);
    let end = home.stdio().call("consensus", json!({"prompt": PLAN}));
    let outcome = ["converged", "verdict", "rounds", "finalPlan", "error"].map(|field| &end[field]);
    assert_eq!(json!(outcome), json!([true, "APPROVE", 2, "Make a backup first.", null]));
    assert_eq!(column(&end["opinions"], "source"), json!(["a", "b"]));
    assert_eq!(column(&end["history"][0]["decisions"], "action"), json!(["accept", "accept"]));
    assert_eq!(column(&end["dismissals"], "reason"), json!(["Next week."]));
    assert_eq!(server.asked().iter().filter(|asked| asked.data("view") == ["My own view."]).count(), 2);
    home.verify(&home.receipt(text(&end["receipt_id"])), &["--outcome", "APPROVE"]).succeeds();
}

#[test]
fn confidence_is_high_only_for_a_first_round_with_every_peer_and_attachment() {
    let server = StandIn::model(|asked| match who(asked) {
        "b" if asked.prompt().contains("cut") => ends(APPROVE, "length"),
        _ => says(APPROVE),
    });
    let home = judged(&server);
    let client = home.stdio();
    let whole = client.call("consensus", json!({"prompt": PLAN}));
    assert_eq!((&whole["rounds"], text(&whole["confidence"])), (&json!(1), "high"));
    assert_eq!(client.call("consensus", json!({"prompt": "To be cut."}))["confidence"], "medium");
    home.write("blob.bin", [0; 9]);
    let short = client.call("consensus", json!({"prompt": PLAN, "files": [{"path": "blob.bin"}]}));
    assert_eq!(short["confidence"], "medium");
    assert!(text(&short["opinions"][0]["omittedFiles"][0]["path"]).ends_with("blob.bin"));
}

#[test]
fn when_every_peer_fails_there_is_no_verdict_and_no_further_round() {
    let server = StandIn::model(|asked| match who(asked) {
        "a" => fails(401, "bad key"),
        "b" => fails(404, "no such model"),
        _ => says(APPROVE),
    });
    let home = judged(&server);
    let by_model = home.stdio().call("consensus", json!({"prompt": PLAN}));
    assert_eq!(server.requests().len(), 3);
    let home = council(&server, &["a", "b"], json!({}));
    let client = home.stdio();
    let by_caller = client.call("consensus-step", step(&begin(&client), "dispatch_peers", json!({})));
    for end in [by_model, by_caller] {
        let outcome = ["verdict", "converged", "rounds", "error"].map(|field| &end[field]);
        assert_eq!(json!(outcome), json!([null, false, 1, "all-providers-failed"]));
        assert!(["bad key", "no such model"].iter().all(|cause| text(&end["detail"]).contains(cause)), "{end}");
    }
}

#[test]
fn an_arbiter_that_is_turned_away_says_why_and_the_opinions_are_kept() {
    const KEY: &str = "sk-ant-api03-abcdefghijklmnopqrstuvwxyz0123456789";
    for status in [401, 402, 404] {
        let server = StandIn::model(move |asked| match who(asked) {
            "judge" => fails(status, &format!("no entry for {KEY}")),
            _ => says(APPROVE),
        });
        let home = judged(&server);
        for synthesize in [false, true] {
            let end = home.stdio().call("consensus", json!({"prompt": PLAN, "synthesizeAlways": synthesize}));
            assert_eq!((text(&end["error"]), &end["verdict"]), ("arbiter-failed", &Value::Null));
            assert!(text(&end["detail"]).contains(&format!("judge (local): HTTP {status}: no entry")), "{end}");
            assert!(!end.to_string().contains(KEY));
            assert_eq!(column(&end["opinions"], "isError"), json!([false, false]));
        }
    }
}

#[test]
fn an_unreadable_peer_blocks_until_the_rounds_or_the_time_run_out() {
    let server = StandIn::model(|asked| says(if who(asked) == "a" { "Hm." } else { APPROVE }));
    let end = judged(&server).stdio().call("consensus", json!({"prompt": PLAN, "maxRounds": 2}));
    let outcome = ["verdict", "converged", "confidence", "rounds", "finalPlan"].map(|field| &end[field]);
    assert_eq!(json!(outcome), json!([null, false, "none", 2, PLAN]));
    let hurried = council(&server, &["judge", "a"], json!({"consensus": {"maxWallMs": 1}}));
    let end = hurried.stdio().call("consensus", json!({"prompt": PLAN}));
    assert_eq!((text(&end["stopReason"]), &end["rounds"]), ("budget-exhausted", &json!(1)));
    assert!(text(&end["warnings"][0]).contains("judge was picked"));
}

#[test]
fn a_model_cannot_arbitrate_alone_or_in_place_of_the_host() {
    let server = StandIn::model(|_| says(APPROVE));
    let code = |home: Home| home.stdio().refusal("consensus", json!({"prompt": PLAN}))["code"].take();
    assert_eq!(code(council(&server, &["a"], json!({}))), "insufficient_peers");
    assert_eq!(code(council(&server, &["a", "b"], json!({})).with("CLAUDECODE", "1")), "arbiter_is_host");
    assert!(server.requests().is_empty());
}

#[test]
fn a_synthesis_is_made_of_anonymous_answers() {
    let server = StandIn::model(|asked| match asked.data("answer").as_slice() {
        [] => says(format!("Use {}.", who(asked).len())),
        answers => says(format!("{} then {}", asked.data("view").concat(), answers.join(" "))),
    });
    let home = council(&server, &["judge", "a", "bb"], json!({"consensus": {"arbiter": "judge", "blindVote": true}}));
    let end = home.stdio().call("consensus", json!({"prompt": "Which?", "synthesizeAlways": true}));
    let outcome = ["synthesis", "blindVerdict", "verdict", "rounds"].map(|field| &end[field]);
    assert_eq!(json!(outcome), json!(["Use 5. then Use 1. Use 2.", "Use 5.", null, 1]));
}

#[test]
fn a_peer_that_times_out_twice_running_is_no_longer_asked() {
    let server = StandIn::model(|asked| match who(asked) {
        "judge" if !asked.data("ruling").is_empty() => says("CHANGES: None.\nThe same plan."),
        "a" if !asked.prompt().contains("round 3 of") => says("VERDICT: REQUEST_CHANGES"),
        _ => says(APPROVE),
    });
    let (stalling, _) = StandIn::stalling();
    let mut file = seats(&server, &["judge", "a", "slow"], json!({"consensus": {"arbiter": "judge"}}));
    file["models"]["slow"] = json!({"provider": "local", "model": "slow", "apiBase": stalling.url, "timeout": 50});
    let home = Home::new();
    home.configure(&file);
    let end = home.stdio().call("consensus", json!({"prompt": PLAN}));
    let each_round = |field| items(&end["history"]).iter().map(|it| column(&it["opinions"], field)).collect::<Value>();
    assert_eq!(each_round("source"), json!([["a", "slow"], ["a", "slow"], ["a"]]));
    assert_eq!(each_round("errorKind"), json!([[null, "timeout"], [null, "timeout"], [null]]));
    assert_eq!(end["warnings"], json!(["slow timed out twice running and is no longer asked"]));
    // A third round with every peer would be `medium`.
    assert_eq!((text(&end["verdict"]), text(&end["confidence"])), ("APPROVE", "low"));
    home.verify(&home.receipt(text(&end["receipt_id"])), &["--outcome", "APPROVE"]).succeeds();
}

#[test]
fn a_loop_of_steps_ends_unresolved_at_its_last_round() {
    let server = StandIn::model(|asked| says(if who(asked) == "a" { "VERDICT: REJECT" } else { APPROVE }));
    let home = council(&server, &["a", "b"], json!({"consensus": {"maxRounds": 2}}));
    let client = home.stdio();
    let id = begin(&client);
    let take = |action, more| client.call("consensus-step", step(&id, action, more));
    let finish_round = |plan| {
        take("dispatch_peers", json!({}));
        assert_eq!(take("submit_adjudication", json!({"verdict": "REJECT"}))["status"], "await_revision");
        take("submit_revision", json!({"revisedPlan": plan}))
    };
    assert_eq!(finish_round("Second plan.")["round"], 2);
    take("record_blind", json!({"blindVerdict": "My own view."}));
    let end = finish_round("Third plan.");
    let outcome = ["status", "converged", "verdict", "confidence", "rounds", "finalPlan"].map(|field| &end[field]);
    assert_eq!(json!(outcome), json!(["unresolved", false, "REJECT", "none", 2, "Third plan."]));
    assert!(end["blindPrompt"].is_null() && server.requests().len() == 4);

    let late = step(&id, "record_blind", json!({"blindVerdict": "Once more."}));
    assert_eq!(client.refusal("consensus-step", late)["code"], "session_not_found");
    assert_eq!(client.call("session-list", json!({}))["items"][0]["status"], "unresolved");
    let receipt = home.receipt(text(&id));
    home.verify(&receipt, &[]).succeeds();
    assert_eq!(home.verify(&receipt, &["--outcome", "APPROVE"]).error()["code"], "unexpected");
    let agreement = client.call("analyze", json!({}))["agreement"].take();
    let counts = ["provider", "votes", "agreed"].map(|field| column(&agreement, field));
    assert_eq!(json!(counts), json!([["b", "a"], [1, 1], [0, 1]]));
    home.audit();
}

#[test]
fn a_small_fallback_takes_no_room_from_a_review_that_never_asks_it() {
    let long = "A step. ".repeat(1000);
    let answer = format!("{long}\n{APPROVE}");
    let server = StandIn::model(move |_| says(&answer));
    let record = |name, more| merged(json!({"provider": "local", "model": name, "apiBase": server.url}), more);
    let large = |name| record(name, json!({"context": 32_000, "fallbackModel": "small"}));
    let small = record("small", json!({"context": 1024, "consensus": false}));
    let home = Home::new();
    let models = json!({"judge": large("judge"), "a": large("a"), "small": small});
    home.configure(&json!({"models": models, "consensus": {"arbiter": "judge"}}));
    let client = home.stdio();
    assert_eq!(client.call("consensus", json!({"prompt": long, "minApprovals": 2}))["verdict"], "APPROVE");
    let end = client.call("consensus", json!({"prompt": PLAN, "synthesizeAlways": true}));
    assert_eq!((&end["error"], &end["warnings"]), (&Value::Null, &json!([])));
}
