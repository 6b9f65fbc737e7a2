//! The shell commands.

use serde_json::json;

use crate::harness::{Home, text};

#[test]
fn the_demo_ends_with_a_verified_receipt_and_keeps_nothing() {
    let home = Home::new();
    let shown = home.run(&["demo"]).succeeds().stdout;
    assert!(
        ["2 groups", "Cruxes", "Consensus", "outcome   Deploy each change", "recounted from the ballots"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    assert_eq!(std::fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn the_first_start_makes_private_files_in_the_data_folder() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new().with("GEMOT_DB", "");
    home.write(".env", "GEMOT_DB=hijacked.db");
    assert!(home.run(&["list"]).succeeds().stdout.contains("No decisions yet"));
    for name in ["gemotd.db", "gemotd.db.key"] {
        let file = home.path().join(".local/share/gemotd").join(name);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn call_prints_its_result_and_waits_for_the_job_that_it_starts() {
    let home = Home::new();
    let call = |tool, arguments: serde_json::Value| home.run(&["call", tool, &arguments.to_string()]);
    let id = call("deliberation", json!({"action": "create", "topic": "Red\u{1b}[31m\nalert"})).succeeds().json()["deliberation_id"].take();
    assert_eq!(
        call("analyze", json!({"action": "run", "deliberation_id": id})).succeeds().json()["status"],
        "analysis started"
    );
    let result = call("analyze", json!({"action": "get_result", "deliberation_id": id})).json();
    assert!(text(&result["integrity_warnings"][0]).starts_with("INSUFFICIENT_AGENTS"));

    let listed = home.run(&["list"]).succeeds().stdout;
    assert!(listed.contains(text(&id)) && listed.ends_with("Red [31m alert\n"), "{listed:?}");
    assert_eq!(call("deliberation", json!({"action": "create"})).error()["message"], "topic is required");
    assert_eq!(call("deliberate", json!({})).error()["code"], "unknown_tool");
}

#[test]
fn wrong_usage_exits_with_2() {
    let home = Home::new();
    for arguments in [
        &["frobnicate"][..],
        &["call", "admin", "{action"],
        &["call", "admin", "[]"],
        &["verify"],
        &["audit", "--key", "12"],
    ] {
        assert_eq!(home.run(arguments).code, 2, "{arguments:?}");
    }
}
