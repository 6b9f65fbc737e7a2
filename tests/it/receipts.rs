//! Receipts, checkpoints and proofs, as an outsider checks them.

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use tlog_tiles::Hash;

use crate::harness::{Client, Home, Room, items, seeded, text};

/// A closed deliberation's receipt, from the middle of a longer log.
fn sample(home: &Home) -> Value {
    let server = home.stdio();
    Room::create(&server, json!({}));
    let room = Room::create(&server, json!({"ref": "v2"}));
    let positions = [room.submit("ada", "Ship it."), room.submit("bo", "Wait.")];
    room.vote_all("ada", &positions, &[1, -1]);
    room.vote_all("bo", &positions, &[1, 1]);
    room.analyze();
    room.vote("bo", &positions[0], -1);
    room.call("deliberation close", json!({}));
    Room::create(&server, json!({}));
    home.receipt(&room.id)
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

fn replace(value: &mut Value, from: &str, to: &str) {
    assert!(text(value).contains(from));
    *value = text(value).replacen(from, to, 1).into();
}

#[test]
fn each_kind_of_damage_has_its_code() {
    let (home, other) = (Home::new(), sample(&Home::new()));
    let receipt = sample(&home);
    type Damage<'a> = &'a dyn Fn(&mut Value);
    let damages: [(&str, Damage); 14] = [
        ("malformed", &|r| r["entries"] = json!([])),
        ("malformed", &|r| r["entries"][1]["withheld"] = "draft".into()),
        ("malformed", &|r| replace(&mut r["entries"][3]["payload"], "\"value\":1", "\"value\":1,\"value\":-1")),
        ("malformed", &|r| replace(&mut r["entries"][3]["header"], "{", "{\"kind\":\"x\",")),
        ("unsupported", &|r| r["format"] = "gemotd-receipt/2".into()),
        ("unsupported", &|r| replace(&mut r["entries"][0]["header"], "\"v\":1", "\"v\":2")),
        ("bad_signature", &|r| r["public_key"] = other["public_key"].clone()),
        ("bad_signature", &|r| r["seal"] = r["checkpoint"].clone()),
        ("broken_chain", &|r| drop(list(&mut r["entries"]).remove(3))),
        ("broken_chain", &|r| list(&mut r["entries"]).swap(3, 4)),
        ("altered_payload", &|r| replace(&mut r["entries"][3]["payload"], "\"value\":1", "\"value\":2")),
        ("incomplete", &|r| drop(list(&mut r["entries"]).pop())),
        ("bad_proof", &|r| r["inclusion"]["index"] = u64::MAX.into()),
        ("bad_proof", &|r| drop(list(&mut r["inclusion"]["path"]).pop())),
    ];
    for (n, (code, damage)) in damages.into_iter().enumerate() {
        let mut damaged = receipt.clone();
        damage(&mut damaged);
        assert_eq!(home.verify(&damaged, &[]).error()["code"], code, "damage {n}");
    }
    for (code, flags) in [
        ("wrong_key", ["--key", text(&other["public_key"])]),
        ("missing_entry", ["--expect", &"ab".repeat(32)]),
        ("unexpected", ["--ref", "v3"]),
        ("unexpected", ["--outcome", "Ship it."]),
    ] {
        assert_eq!(home.verify(&receipt, &flags).error()["code"], code);
    }
}

/// JSON pointers to every string and number.
fn leaves(value: &Value, at: String) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| leaves(field, format!("{at}/{name}"))).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(n, item)| leaves(item, format!("{at}/{n}"))).collect()
        }
        _ => vec![at],
    }
}

#[test]
fn any_change_to_any_part_of_a_receipt_is_refused() {
    let home = Home::new();
    let receipt = sample(&home);
    home.verify(&receipt, &[]).succeeds();
    for pointer in leaves(&receipt, String::new()) {
        let edits = prop::collection::vec((any::<Index>(), 0..3, "[0-9a-fA-F \n\"é]"), 12);
        let outcome = TestRunner::new(seeded(1)).run(&edits, |edits| {
            let mut files = Vec::new();
            for (n, (place, operation, new)) in edits.into_iter().enumerate() {
                let mut changed = receipt.clone();
                let leaf = changed.pointer_mut(&pointer).unwrap();
                *leaf = match leaf.as_str() {
                    None => place.index(20).into(),
                    Some(old) => {
                        let at = place.index(old.len());
                        let (inserted, removed) = [(&*new, 0), (&*new, 1), ("", 1)][operation as usize];
                        format!("{}{inserted}{}", &old[..at], &old[at + removed..]).into()
                    }
                };
                if changed != receipt {
                    files.push(home.write(&format!("{n}.json"), changed.to_string()));
                }
            }
            let report =
                home.run(&[vec!["verify", "--json"], files.iter().map(String::as_str).collect()].concat()).json();
            prop_assert!(items(&report["receipts"]).iter().all(|one| one["ok"] == false), "{report}");
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{pointer}: {failure}"));
    }
}

#[test]
fn withholding_the_closing_entry_does_not_bring_back_an_earlier_resolution() {
    let home = Home::new();
    let mut receipt = sample(&home);
    let last = list(&mut receipt["entries"]).last_mut().unwrap();
    *last = json!({"header": last["header"], "withheld": "draft"});

    let report = home.verify(&receipt, &[]).succeeds().json();
    assert_eq!(
        (&report["outcome"], &report["status"], &report["withheld"]),
        (&Value::Null, &json!("unknown"), &json!(1))
    );
    assert_eq!(home.verify(&receipt, &["--outcome", "Ship it."]).error()["code"], "unexpected");
}

#[test]
fn verify_needs_no_database_and_says_whether_the_signer_is_confirmed() {
    let receipt = sample(&Home::new());
    let outsider = Home::new();
    let file = outsider.write("receipt.json", format!("\u{feff}{receipt:#}").replace('\n', "\r\n"));
    assert!(outsider.run(&["verify", &file]).succeeds().stdout.contains("not confirmed"));
    let pinned = outsider.verify(&receipt, &["--key", &text(&receipt["public_key"]).to_uppercase()]).succeeds().json();
    assert_eq!((&pinned["key_pinned"], &pinned["ref"], &pinned["entries"]), (&json!(true), &json!("v2"), &json!(10)));
    assert!(!outsider.path().join("gemotd.db").exists());
}

#[test]
fn the_command_the_tool_and_the_route_give_one_document() {
    let home = Home::new();
    let receipt = sample(&home);
    let (server, subject) = (home.http(&[]), text(&receipt["subject"]));
    assert_eq!(server.call("admin", json!({"action": "get_receipt", "id": subject})), receipt);
    for name in [subject, subject.strip_prefix("deliberation/").unwrap()] {
        assert_eq!(server.get(&format!("/receipts/{name}")).send().unwrap().json::<Value>().unwrap(), receipt);
    }
    assert_eq!(server.get("/receipts/nothing").send().unwrap().status(), 404);
    assert_eq!(server.get("/checkpoint").send().unwrap().json::<Value>().unwrap(), home.run(&["checkpoint"]).json());
    assert_eq!(server.call("admin", json!({"action": "replica_pubkey"}))["public_key_hex"], receipt["public_key"]);
}

fn tree_of(checkpoint: &Value) -> (u64, Hash) {
    let lines: Vec<&str> = text(&checkpoint["text"]).lines().collect();
    (lines[1].parse().unwrap(), Hash(BASE64_STANDARD.decode(lines[2]).unwrap().try_into().unwrap()))
}

fn hashes(path: &Value) -> Vec<Hash> {
    items(path).iter().map(|node| Hash(hex::decode(text(node)).unwrap().try_into().unwrap())).collect()
}

#[test]
fn the_audit_log_and_the_checkpoint_come_with_proofs_that_hold() {
    let home = Home::new();
    let server = home.stdio();
    let room = Room::create(&server, json!({}));
    room.submit("ada", "First.");
    room.submit("bo", "Second.");
    let (old_size, old_root) = tree_of(&server.call("admin", json!({"action": "get_checkpoint"})));
    room.fill_with_two_camps();

    let log = room.call("admin get_audit_log", json!({"limit": 7, "offset": 2}));
    assert_eq!(
        (&log["total"], &log["next_offset"], items(&log["tamper_evident_log"]).len()),
        (&json!(24), &json!(9), 7)
    );
    assert_eq!(
        (&log["tamper_evident_log"][0]["action_type"], &log["operations"][0]["agent_id"]),
        (&json!("submit_position"), &json!("bo"))
    );
    let (size, root) = tree_of(&log["checkpoint"]);
    for item in items(&log["tamper_evident_log"]) {
        let (leaf, index) =
            (tlog_tiles::record_hash(text(&item["header"]).as_bytes()), item["proof"]["index"].as_u64().unwrap());
        tlog_tiles::check_record(&hashes(&item["proof"]["path"]), size, root, index, leaf).unwrap();
    }
    let newer = server.call("admin", json!({"action": "get_checkpoint", "since_size": old_size}));
    tlog_tiles::check_tree(&hashes(&newer["consistency"]), size, root, old_size, old_root).unwrap();
    assert_eq!(
        server.refusal("admin", json!({"action": "get_checkpoint", "since_size": size + 1}))["code"],
        "invalid_since_size"
    );
}
