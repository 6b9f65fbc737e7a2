//! `/events`, `/export` and `/metrics`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::harness::{Client, Home, HttpClient, Room};
use crate::proposals::{ballot, terms};

fn follow(client: &HttpClient, query: &str) -> impl Iterator<Item = Value> + use<> {
    let lines = BufReader::new(client.get(&format!("/events{query}")).send().unwrap()).lines().map_while(Result::ok);
    let mut events = lines.filter_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok());
    assert_eq!(events.next(), Some(json!({"type": "connected"})));
    // A job can start and end between two looks.
    events.filter(|event| !["ping", "analysis_started", "analysis_progress"].iter().any(|kind| event["type"] == *kind))
}

#[test]
fn events_come_from_other_processes_and_show_nothing_that_is_withheld() {
    let home = Home::new();
    let key = home.api_key("eve");
    let (mut server, other) = (home.http(&[]), home.stdio());
    let mut events = follow(&server, &format!("?token={key}"));
    Room::create(&other, json!({"visibility": "private"})).submit("a", "SECRET");
    let room = Room::create(&other, json!({}));
    room.call("participate submit_position", json!({"agent_id": "a", "content": "SECRET", "draft": true}));
    let position = room.submit("a", "Use SQLite.");
    room.vote("b", &position, -2);
    room.analyze();
    other.call("propose", terms(json!({"sealed": true})));
    other.call("vote", ballot("ada", "no"));

    let seen: Vec<Value> = events.by_ref().take(7).collect();
    let kinds = [
        "deliberation_created",
        "submit_position",
        "position_submitted",
        "vote_cast",
        "analysis_complete",
        "propose",
        "vote",
    ];
    assert_eq!(Vec::from_iter(seen.iter().map(|event| &event["type"])), kinds);
    assert_eq!([&seen[2]["data"]["content"], &seen[2]["deliberation_id"]], ["Use SQLite.", &room.id]);
    assert_eq!([&seen[3]["data"]["value"], &seen[4]["detail"]], [&json!(-2), &json!("round_1")]);
    assert!(!["SECRET", "\"no\""].iter().any(|hidden| json!(seen).to_string().contains(hidden)));

    home.run(&["admin", "revoke-api-key", "eve"]).succeeds();
    assert_eq!(events.next(), None);
    let mut events = follow(&server, &format!("?deliberation_id={}", room.id));
    assert!(server.process.terminate().success());
    assert_eq!(events.next(), Some(json!({"type": "server_shutdown"})));
}

#[test]
fn streams_are_limited_and_the_secret_is_not_taken_in_a_url() {
    let home = Home::new().with("GEMOT_API_SECRET", "secret");
    let server = home.http(&["--public"]);
    let strangers: Vec<_> = (0..50).map(|_| follow(&server, "")).collect();
    assert_eq!(server.get("/events").send().unwrap().status(), 503);
    assert_eq!(server.get("/events?token=secret").send().unwrap().status(), 401);
    let admin = server.with_token("secret");
    let streams: Vec<_> = (0..50).map(|_| follow(&admin, "")).collect();
    assert_eq!(admin.get("/events").send().unwrap().status(), 503);
    admin.call("admin", json!({"action": "whoami"}));
    drop((strangers, streams));
}

#[test]
fn the_csv_counts_strong_votes_and_holds_no_formula_and_the_metrics_agree() {
    let home = Home::new();
    let server = home.http(&[]);
    let room = Room::create(&*server, json!({}));
    let position = room.submit(" @cmd", "=SUM(1,\"2\")\nnext");
    for (agent, value) in [("a", 2), ("b", 1), ("c", -2), ("d", 0)] {
        room.vote(agent, &position, value);
    }
    room.call("participate submit_position", json!({"agent_id": "a", "content": "Draft.", "draft": true}));
    let table = server.get(&format!("/export?deliberation_id={}", room.id)).send().unwrap().text().unwrap();
    assert!(table.starts_with("comment-id,comment-body,author-id,agrees,disagrees,timestamp\n"));
    let rows: Vec<csv::StringRecord> =
        csv::Reader::from_reader(table.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][1], &rows[0][3], &rows[0][4]), (1, "'=SUM(1,\"2\")\nnext", "2", "1"));
    assert!(rows[0][2].starts_with('\''));

    let totals: Value = server.get("/metrics").send().unwrap().json().unwrap();
    assert_eq!([&totals["deliberations"], &totals["positions"], &totals["votes"]], [1, 1, 4]);
    let scraped = server.get("/metrics").header("accept", "text/plain;version=0.0.4").send().unwrap().text().unwrap();
    assert!(scraped.contains("# TYPE gemotd_votes gauge\ngemotd_votes 4\n"), "{scraped}");
}
