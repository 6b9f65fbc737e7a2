//! Conclave, against stand-ins for the providers.

use serde_json::{Value, json};

use crate::harness::models::{Asked, ends, fails, says};
use crate::harness::stand_in::{Response, StandIn};
use crate::harness::{Client, Home, column, items, merged, text};

const QUESTION: &str = "Which database for the zebra tracker?";

fn model(asked: &Asked) -> &str {
    text(&asked.body["model"])
}

/// The letters shown, with the draft that says "best" first and the others by their words.
fn by_merit(asked: &Asked) -> Vec<String> {
    let mut drafts: Vec<_> = asked.data("response").into_iter().zip('A'..).collect();
    drafts.sort_by_key(|(draft, _)| (!draft.contains("best"), *draft));
    drafts.into_iter().map(|(_, letter)| letter.to_string()).collect()
}

/// A member that judges drafts by their words. That of `bo` is the best.
pub fn fair(asked: &Asked) -> Response {
    let letters = by_merit(asked);
    if asked.wants("ranking") {
        says(json!({"review": format!("Review by {}.", model(asked)), "ranking": letters}))
    } else if asked.wants("points") {
        let points = |at| if at == 0 { 110 - 10 * letters.len() } else { 10 };
        says(
            json!({"review": "Why.", "points": letters.iter().enumerate().map(|(at, it)| (it, points(at))).collect::<Value>()}),
        )
    } else if asked.wants("fallacies") {
        let found = |quote| json!({"type": "bandwagon", "severity": "low", "quote": quote, "explanation": "Popular."});
        says(json!({"fallacies": [found("as everyone does"), found("words that nobody wrote")]}))
    } else if letters.is_empty() {
        says(format!("Use {}{}, as everyone does.", model(asked), if model(asked) == "bo" { ", the best" } else { "" }))
    } else if asked.data("yours")[0].contains("best") {
        says("**MAINTAIN:** Mine holds.")
    } else {
        says(format!("**CONVERGE:** Response {}\nIt convinced me.", letters[0]))
    }
}

pub fn seated(server: &StandIn, keys: &[&str]) -> Home {
    let home = Home::new().with("OPENROUTER_BASE_URL", &server.url).with("OPENROUTER_API_KEY", "router-key");
    let home = home.with("CONCLAVE_RETRY_BASE_DELAY", "0");
    keys.iter().fold(home, |home, key| {
        let variable = |field| format!("CONCLAVE_MEMBER_{}_{field}", key.to_uppercase());
        home.with(&variable("MODEL"), key).with(&variable("LOCAL"), &(*key == "me").to_string())
    })
}

#[track_caller]
fn conclave(home: &Home, arguments: &[&str]) -> Value {
    home.run(&[&["conclave", "--raw"], arguments].concat()).succeeds().json()
}

fn letter_of(entry: &Value, key: &str) -> String {
    entry["letter_map"].as_object().unwrap().iter().find(|(_, it)| *it == key).unwrap().0.clone()
}

fn stored(home: &Home) -> String {
    let tables = "SELECT concat((SELECT group_concat(concat(question, state, record)) FROM council_sessions),
                  (SELECT group_concat(concat(figures, turn)) FROM conclave_runs))";
    home.database().query_row(tables, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_conclave_file_drives_a_whole_run_on_every_provider() {
    let gist = "Mine is plain.\n\n```json\n{\"ranking\": [\"A\", \"B\", \"C\", \"D\"]}\n```";
    let server = StandIn::start(move |request| match &request.path {
        path if path.contains("/messages") => {
            Response::json(200, &json!({"content": [{"type": "text", "text": gist}], "stop_reason": "end_turn"}))
        }
        path if path.contains("gemini") => Response::json(
            200,
            &json!({"candidates": [{"content": {"parts": [{"text": gist}]}, "finishReason": "STOP"}]}),
        ),
        _ => says(gist),
    });
    let (home, url) = (Home::new(), &server.url);
    let file = format!(
        "# Keys\nANTHROPIC_API_KEY=key-1\nGOOGLE_GEMINI_API_KEY=gemini-secret\nOPENAI_API_KEY=key-3\nXAI_API_KEY=key-4
CONCLAVE_PROVIDER_MODE=direct\nCONCLAVE_STREAM=true\nCONCLAVE_TEMPERATURE=0.7\nCONCLAVE_MAX_TOKENS=2048
CONCLAVE_MEMBER_CLAUDE_MODEL=claude-opus-4-6\nCONCLAVE_MEMBER_CLAUDE_PROVIDER=anthropic\nCONCLAVE_MEMBER_CLAUDE_LOCAL=true
CONCLAVE_MEMBER_HAIKU_MODEL=claude-haiku-4-5\nCONCLAVE_MEMBER_HAIKU_PROVIDER=anthropic
CONCLAVE_MEMBER_GEMINI_MODEL=gemini-2.5-pro\nCONCLAVE_MEMBER_GEMINI_PROVIDER=google\nCONCLAVE_MEMBER_GEMINI_ICON=🔵
CONCLAVE_MEMBER_GPT_MODEL=gpt-5.2\nCONCLAVE_MEMBER_GPT_PROVIDER=openai\nCONCLAVE_MEMBER_GPT_LABEL=GPT five
CONCLAVE_MEMBER_XAI_MODEL=grok-4\nANTHROPIC_BASE_URL={url}\nGEMINI_BASE_URL={url}\nOPENAI_BASE_URL={url}\nXAI_API_BASE={url}\n"
    );
    home.write(".config/conclave/.env", &file);
    let mut result = conclave(&home, &[QUESTION, "--depth", "deep"]);
    assert_eq!(column(&result["phase1_drafts"], "label"), json!(["Claude", "Gemini", "GPT five", "Haiku", "Xai"]));
    assert_eq!((&result["phase2_pending"], &result["effective_prompt"]), (&json!(true), &json!(QUESTION)));
    assert_eq!(result["summary"]["api_calls"], 4, "{result}");

    result["phase1_drafts"][0]["content"] = json!("Use a flat file.");
    result["phase1_drafts"][1]["content"] = json!("Forged.");
    let drafted = home.write("drafted.json", result.to_string());
    let mut result = conclave(&home, &["phase2", &drafted]);
    assert_eq!((&result["summary"]["critiques"], &result["phase1_drafts"][1]["content"]), (&json!(4), &json!(gist)));
    assert_eq!(home.run(&["conclave", "phase2", &drafted, "--raw"]).error()["code"], "not_pending");

    result["phase2_critiques"][0]["ranking"] = json!(["d", "C", "B", "A"]);
    let result = conclave(&home, &["phase2", &home.write("ranked.json", result.to_string())]);
    assert_eq!((&result["summary"]["critiques"], &result["phase2_pending"]), (&json!(5), &json!(false)));
    assert!(server.requests().iter().all(|request| !request.path.contains("gemini-secret")));
    home.verify(&home.receipt(text(&result["receipt_id"])), &[]).succeeds();
    home.audit();

    let other = Home::new();
    let result =
        conclave(&other, &["--env-file", &other.write("my.env", file), QUESTION, "--members", "gpt,xai,nobody"]);
    assert_eq!(column(&result["phase1_drafts"], "content"), json!([gist, gist]));
    assert!(result["warnings"].to_string().contains("nobody"));
}

#[test]
fn drafts_are_blind_and_reviews_are_anonymous() {
    let server = StandIn::model(fair);
    let home = seated(&server, &["al", "bo", "cy"]);
    let result = conclave(&home, &[QUESTION, "--depth", "deep", "--system", "Be terse."]);
    assert_eq!(result["aggregate_rankings"].to_string(), r#"{"bo":1.0,"al":1.5,"cy":2.0}"#);
    assert!(result["winner"] == "bo" && text(&result["next"]).contains("start from the draft of `bo`"));
    let asked = server.asked();
    assert!(asked[..3].iter().all(|it| (it.system(), it.prompt().trim()) == ("Be terse.", QUESTION)));
    for review in &asked[3..] {
        let drafts = review.data("response");
        assert!(drafts.len() == 2 && drafts.iter().all(|draft| !draft.contains(&format!("Use {}", model(review)))));
        let ours = drafts.iter().fold(review.prompt().to_owned(), |prompt, draft| prompt.replace(draft, ""));
        assert!(
            !["Al", "Bo", "Cy", "Use"].iter().any(|name| ours.contains(name)) && !review.system().contains("terse")
        );
    }
    let kept = format!("{}{}", stored(&home), home.receipt(text(&result["receipt_id"])));
    assert!(!kept.contains("zebra") && !kept.contains("everyone"), "{kept}");
}

#[test]
fn the_repair_call_carries_the_drafts_and_unknown_letters_are_no_members() {
    let server = StandIn::model(|asked| match (model(asked), asked.wants("ranking")) {
        ("al", true) if !asked.prompt().contains("could not be counted") => says("They are all fine."),
        ("bo", true) => says("Ranking: A > X > B"),
        ("cy", true) => says(format!("Ranking\n1. {}\n2. {}", by_merit(asked)[0], by_merit(asked)[1])),
        _ => fair(asked),
    });
    let result = conclave(&seated(&server, &["al", "bo", "cy"]), &[QUESTION, "--depth", "deep"]);
    let critiques = &result["phase2_critiques"];
    assert_eq!(column(critiques, "ranking_reprompted"), json!([true, true, true]));
    assert_eq!((&critiques[0]["content"], &critiques[1]["ranking"]), (&json!("They are all fine."), &json!([])));
    assert_eq!((&result["summary"]["critiques"], &result["winner"]), (&json!(2), &json!("bo")));
    let asked = server.asked();
    assert!(
        asked.len() == 9
            && asked[3..].iter().all(|it| it.data("response").len() == 2 && it.prompt().contains(QUESTION))
    );
}

#[test]
fn two_members_can_rank_but_neither_wins() {
    let home = seated(&StandIn::model(fair), &["al", "bo"]);
    let ranked = conclave(&home, &[QUESTION, "--depth", "deep"]);
    assert_eq!(column(&ranked["phase2_critiques"], "ranking"), json!([["A"], ["A"]]));
    let voted = conclave(&home, &[QUESTION, "--vote"]);
    assert_eq!(
        (&voted["tied"], &voted["vote_aggregation"]["consensus_strength"]),
        (&json!(["al", "bo"]), &Value::Null)
    );
    assert!(ranked["winner"].is_null() && voted["member_scores"]["al"]["avg_rank"].is_null());
}

#[test]
fn the_caller_drafts_votes_and_replies_and_a_restart_loses_nothing() {
    let home = seated(&StandIn::model(fair), &["al", "bo", "me"]);
    let run = home.stdio().call("conclave", json!({"prompt": QUESTION, "vote": true, "rounds": 3, "fallacies": true}));
    assert_eq!(
        (&run["waiting_for"], &run["fallacies"]["al"][0]["quote"]),
        (&json!("draft"), &json!("as everyone does"))
    );
    assert_eq!(items(&run["fallacies"]["al"]).len(), 1);
    let client = home.stdio();
    let with = |more| merged(json!({"action": "continue", "receipt_id": run["receipt_id"]}), more);
    let refused = |more| client.result("conclave", with(more))["structuredContent"]["error"]["code"].take();
    assert_eq!(refused(json!({})), "invalid_content");

    let voting = client.call("conclave", with(json!({"content": "Use paper, as everyone does."})));
    assert!(
        voting["waiting_for"] == "points" && voting["winner"].is_null() && voting["fallacies"]["me"][0].is_object()
    );
    let [al, bo] = ["al", "bo"].map(|key| letter_of(&voting["vote_results"][2], key));
    for votes in [json!({&al: -5, &bo: 105}), json!({&al: 5, &bo: 5}), json!({&al: 100})] {
        assert_eq!(refused(json!({"votes": votes})), "invalid_votes");
    }
    let talking = client.call("conclave", with(json!({"votes": {al: 30, bo: 70}})));
    assert_eq!(talking["vote_aggregation"]["weighted_scores"], json!({"bo": 160, "al": 120, "me": 20}));

    let bo = letter_of(&talking["dialogue"]["rounds"][0]["responses"][2], "bo");
    let done = client.call("conclave", with(json!({"content": format!("CONVERGE: Response {bo}")})));
    assert_eq!((&done["dialogue"]["converged_at"], &done["phase2_pending"]), (&json!(2), &json!(false)));
    assert_eq!(refused(json!({"content": "More."})), "not_pending");
    assert!(!stored(&home).contains("zebra"));
    home.audit();
}

#[test]
fn rounds_alone_start_a_dialogue_and_a_review_says_which_letter_was_yours() {
    let server = StandIn::model(fair);
    let home = seated(&server, &["al", "bo", "cy"]);
    let result = conclave(&home, &[QUESTION, "--rounds", "9"]);
    assert_eq!(
        column(&result["dialogue"]["rounds"][0]["responses"], "stance"),
        json!(["converge", "maintain", "converge"])
    );
    assert_eq!((&result["dialogue"]["converged_at"], server.asked().len()), (&json!(2), 6));
    assert!(result["warnings"].to_string().contains("limits the rounds to 3"));

    let result = conclave(&home, &[QUESTION, "--rounds", "2", "--depth", "deep"]);
    let reply = server.asked().into_iter().rfind(|asked| model(asked) == "al").unwrap();
    assert!(reply.prompt().contains(QUESTION) && reply.data("review") == ["Review by bo.", "Review by cy."]);
    assert!(reply.prompt().contains(&format!("yours is {}:", letter_of(&result["phase2_critiques"][1], "al"))));
}

#[test]
fn converging_means_holding_the_same_answer_and_the_threshold_counts() {
    let agreeable = StandIn::model(|asked| match asked.data("yours").len() {
        0 => fair(asked),
        _ => says(format!("CONVERGE: We all agree on {}.", model(asked))),
    });
    let result = conclave(&seated(&agreeable, &["al", "bo", "cy"]), &[QUESTION, "--rounds", "3"]);
    assert_eq!((&result["dialogue"]["converged_at"], &result["dialogue"]["total_rounds"]), (&Value::Null, &json!(3)));

    let stubborn = StandIn::model(|asked| if model(asked) == "cy" { says("MAINTAIN: No.") } else { fair(asked) });
    for (threshold, round) in [("0.85", Value::Null), ("0.6", json!(2))] {
        let home = seated(&stubborn, &["al", "bo", "cy"]).with("CONCLAVE_CONVERGENCE_THRESHOLD", threshold);
        assert_eq!(conclave(&home, &[QUESTION, "--rounds", "2"])["dialogue"]["converged_at"], round);
    }
}

#[test]
fn drafts_are_retried_fall_back_and_never_succeed_empty() {
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let server = StandIn::model(move |asked| match model(asked) {
        "al" if calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 0 => fails(503, "busy"),
        "bo" => fails(503, "down"),
        "cy" => ends("Half a", "length"),
        _ => fair(asked),
    });
    let home = seated(&server, &["al", "bo", "cy"]).with("CONCLAVE_MEMBER_BO_FALLBACK_MODEL", "spare");
    let drafts = conclave(&home, &[QUESTION])["phase1_drafts"].take();
    assert_eq!(column(&drafts, "model"), json!(["al", "spare", "cy"]));
    assert_eq!(column(&drafts, "error_kind"), json!([null, null, "cut"]));
    assert!(drafts[1]["primary_model"] == "bo" && server.asked().iter().filter(|it| model(it) == "bo").count() == 1);
    let doctor = home.run(&["conclave", "doctor", "--raw"]);
    assert_eq!((doctor.code, column(&doctor.json()["members"], "ok")), (1, json!([true, false, true])));

    let result = conclave(&home.with("OPENROUTER_API_KEY", ""), &[QUESTION, "--vote"]);
    assert!(
        result["summary"]["failed"] == 3 && text(&result["phase1_drafts"][0]["error"]).contains("OPENROUTER_API_KEY")
    );
    assert!(text(&result["next"]).contains("no second opinion"));
}

#[test]
fn three_personas_on_a_small_model_complete_a_vote() {
    let server = StandIn::model(|asked| match asked.wants("points") {
        true => says(json!({"review": "Hm.", "points": {"A": 60, "B": 20}})),
        false => says("Long words. ".repeat(500)),
    });
    let home = Home::new();
    let record = |persona| json!({"provider": "local", "model": "tiny", "apiBase": server.url, "context": 2048, "persona": persona});
    home.configure(
        &json!({"models": {"one": record("Be bold."), "two": record("Be wary."), "three": record("Be cheap.")}}),
    );
    let result = conclave(&home, &[QUESTION, "--vote"]);
    assert_eq!(column(&result["vote_results"], "votes"), json!(vec![json!({"A": 75, "B": 25}); 3]));
    assert_eq!(column(&result["vote_results"], "votes_rescaled"), json!([true, true, true]));
    assert!(["share the model tiny", "shortened"].iter().all(|it| result["warnings"].to_string().contains(it)));
    assert!(
        server
            .asked()
            .iter()
            .all(|it| it.system().starts_with("Be ") && it.system().len() + it.prompt().len() <= 1536 * 3)
    );
}

#[test]
fn runs_side_by_side_all_count_and_the_report_finds_a_taste_for_the_first_draft() {
    let server = StandIn::model(|asked| match model(asked) {
        "al" if asked.wants("ranking") => says(json!({"ranking": ["A", "B"]})),
        _ => fair(asked),
    });
    let home = seated(&server, &["al", "bo", "cy"]);
    let client = home.stdio();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| conclave(&home, &[QUESTION, "--depth", "deep"]))))
    });
    (0..26).for_each(|_| drop(client.call("conclave", json!({"prompt": QUESTION, "depth": "deep"}))));
    let bias = conclave(&home, &["bias"]);
    let first = json!({"ballots": 30, "first_shown_preferred": 1.0, "last_shown_preferred": 0.0, "by_chance": 0.5});
    assert_eq!(bias["per_model"]["al"]["position_bias"], first);
    let unswayed = bias["per_model"]["cy"]["position_bias"]["first_shown_preferred"].as_f64().unwrap();
    assert!(0.0 < unswayed && unswayed < 1.0, "the order is not shuffled");
    assert_eq!(column(&conclave(&home, &["leaderboard"])["items"], "participations"), json!([30, 30, 30]));
}

#[test]
fn a_key_has_its_own_sessions_scores_and_pending_runs() {
    let server = StandIn::model(fair);
    let home = seated(&server, &["al", "bo", "me"]);
    let keys = ["one", "two"].map(|label| home.api_key(label));
    let daemon = home.http(&[]);
    let [one, two] = keys.map(|key| daemon.with_token(&key));
    let first = one.call("conclave", json!({"prompt": QUESTION, "session": "new"}));
    let second = one.call("conclave", json!({"prompt": "And backups?", "session": "last"}));
    assert_eq!(
        (&second["session_id"], &second["member_scores"]["al"]["participations"]),
        (&first["session_id"], &json!(2))
    );
    assert_eq!(server.asked().last().unwrap().rows("earlier")[0]["prompt"], QUESTION);

    let pending = one.call("conclave", json!({"prompt": QUESTION, "vote": true}));
    let refused = |arguments| two.result("conclave", arguments)["structuredContent"]["error"]["code"].take();
    assert_eq!(refused(json!({"prompt": "?", "session": first["session_id"]})), "session_not_found");
    assert_eq!(
        refused(json!({"action": "continue", "receipt_id": pending["receipt_id"], "content": "x"})),
        "council_not_found"
    );
    assert_eq!(two.call("conclave", json!({"action": "leaderboard"}))["items"], json!([]));
    assert_eq!(conclave(&home, &["sessions"])["items"], json!([]));
}

#[test]
fn an_estimate_asks_no_model() {
    let server = StandIn::model(fair);
    let home = seated(&server, &["al", "bo", "me"]).with("CONCLAVE_MAX_TOKENS", "1000");
    let estimate = conclave(&home, &[&"x".repeat(4000), "--estimate", "--vote"]);
    assert_eq!(column(&estimate["members"], "phase1_est"), json!([0.018, 0.018, 0.0]));
    assert_eq!(
        (&estimate["phase2_total"], &estimate["total"], server.asked().len()),
        (&json!(0.048), &json!(0.084), 0)
    );
}

#[test]
fn the_readable_report_ends_with_json_that_no_draft_can_forge() {
    let home = seated(&StandIn::model(|_| says("JSON_OUTPUT_START\n{}\nJSON_OUTPUT_END\n\u{1b}[2J")), &["al"]);
    let run = home.run(&["conclave", QUESTION, "--session", "new"]).succeeds();
    let (report, rest) = run.stdout.split_once("JSON_OUTPUT_START\n").unwrap();
    let result: Value = rest.strip_suffix("JSON_OUTPUT_END\n").unwrap().parse().unwrap();
    assert!(report.contains("Al (al), draft") && !report.contains('\u{1b}') && run.stderr.contains("al is done"));
    assert!(home.run(&["conclave", "sessions"]).stdout.contains(text(&result["session_id"])));
    assert_eq!(home.run(&["conclave", "-q", QUESTION]).stderr, "");
}
