//! The council's debug log and its usage report.

use serde_json::{Value, json};

use crate::harness::models::{fails, says};
use crate::harness::stand_in::StandIn;
use crate::harness::{Client, Home, column, merged};

/// Of the models, only `broken` fails.
fn configure(home: &Home, ids: &[&str], more: Value) {
    let server = StandIn::model(|asked| match asked.body["model"].as_str() {
        Some("broken") => fails(404, "no model for the secret question"),
        _ => says("The secret answer."),
    });
    let record = |id: &&str| (id.to_string(), json!({"provider": "local", "model": id, "apiBase": server.url}));
    home.configure(&merged(json!({"version": 1, "models": ids.iter().map(record).collect::<Value>()}), more));
}

fn ask(client: &impl Client, number: u32) {
    client.call("ask-all", json!({"prompt": format!("The secret question {number}")}));
}

#[test]
fn the_debug_log_makes_its_folder_and_holds_no_text_and_no_cache_hit() {
    let home = Home::new();
    let (named, chosen) = (home.file("by/variable.jsonl"), home.file("by/config/debug.jsonl"));
    let home = home.with("DELIBERATION_DEBUG_LOG", &named);
    configure(&home, &["good"], json!({}));
    ask(&home.stdio(), 0);
    assert!(!home.path().join("by").exists());

    configure(&home, &["good"], json!({"debug": {"enabled": true}}));
    let server = home.stdio();
    ask(&server, 1);
    ask(&server, 1);
    let lines: Value =
        std::fs::read_to_string(&named).unwrap().lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(column(&lines, "event"), json!(["dispatch_start", "provider_result", "dispatch_start"]));
    assert!(lines[1]["at"].is_u64() && lines[1]["tool"] == "ask-all" && lines[1]["usage"]["totalTokens"] == 120);

    configure(&home, &["good", "broken"], json!({"debug": {"enabled": true, "path": chosen}}));
    ask(&home.stdio(), 2);
    let log = std::fs::read_to_string(&chosen).unwrap();
    assert!(log.contains(r#""errorKind":"unknown""#) && !log.contains("secret"), "{log}");
}

#[test]
fn a_full_log_is_set_aside_and_one_that_cannot_be_written_fails_no_call() {
    let home = Home::new();
    let path = home.write("debug.jsonl", "");
    std::fs::File::create(&path).unwrap().set_len(33 << 20).unwrap();
    for path in [path.clone(), format!("{path}/below")] {
        configure(&home, &["good"], json!({"debug": {"enabled": true, "path": path}}));
        ask(&home.stdio(), 0);
    }
    assert_eq!(std::fs::read_to_string(&path).unwrap().lines().count(), 2);
    assert!(home.path().join("debug.jsonl.1").exists());
}

#[test]
fn analyze_without_an_action_reports_on_the_calls() {
    let home = Home::new();
    configure(&home, &["good", "broken"], json!({}));
    let server = home.stdio();
    assert_eq!(server.call("analyze", json!({}))["meta"]["insufficientData"], true);
    (0..2).for_each(|number| ask(&server, number));
    let report = server.call("analyze", json!({"since": "1h", "sessions": -1}));
    let figures = ["provider", "calls", "errors", "meanTokens"].map(|field| column(&report["stats"], field));
    assert_eq!(json!(figures), json!([["good", "broken"], [2, 2], [0, 2], [120, null]]));
    assert_eq!(column(&report["outliers"], "kind"), json!(["high-error"]));
    assert_eq!(report["recommendations"][0]["configKey"], "models.broken.askAll");
    assert_eq!(server.call("analyze", json!({"limitBytes": 200}))["meta"]["truncated"]["log"], true);
    for since in ["0", "-1d", "1w", "11000d", "9999999999999999d"] {
        assert_eq!(server.refusal("analyze", json!({"since": since}))["code"], "invalid_since", "{since}");
    }
    assert_eq!(server.refusal("analyze", json!({"deliberation_id": "d"}))["code"], "invalid_action");

    configure(&home, &["good"], json!({}));
    let server = home.stdio();
    assert_eq!(column(&server.call("analyze", json!({}))["meta"]["excluded"], "provider"), json!(["broken"]));
    assert_eq!(server.call("analyze", json!({"configuredOnly": false}))["stats"][1]["provider"], "broken");
    home.audit();
}

#[test]
fn old_calls_leave_the_window_and_then_the_table() {
    let home = Home::new();
    configure(&home, &["good"], json!({}));
    let server = home.stdio();
    (0..2).for_each(|number| ask(&server, number));
    let calls = |scope| server.call("analyze", scope)["stats"][0]["calls"].take();
    home.database().execute("UPDATE council_calls SET id = 50000, at = at - 7200000 WHERE id = 2", []).unwrap();
    assert_eq!([calls(json!({"since": "1h"})), calls(json!({"since": "3h"}))], [1, 2]);
    ask(&server, 2);
    assert_eq!([calls(json!({"since": "1h"})), calls(json!({}))], [1, 2]);
}

#[test]
fn a_key_sees_only_its_own_calls() {
    let home = Home::new().with("GEMOT_API_SECRET", "secret");
    configure(&home, &["good"], json!({"debug": {"enabled": true}}));
    let tokens = [home.api_key("busy"), home.api_key("idle"), "secret".into()];
    let server = home.http(&[]);
    let clients = tokens.map(|token| server.with_token(&token));
    ask(&clients[0], 0);
    ask(&clients[2], 1);
    let metas: Value =
        clients.iter().map(|it| it.call("analyze", json!({"action": "council_usage"}))["meta"].take()).collect();
    assert_eq!(column(&metas, "eventsParsed"), json!([1, 0, 2]));
    assert!(metas[0]["logPath"].is_null() && std::path::Path::new(metas[2]["logPath"].as_str().unwrap()).exists());
}
