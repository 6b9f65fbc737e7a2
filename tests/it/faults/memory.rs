//! The limits on requests, in a process that may not take more than 192 MiB.

use std::io::{BufRead, BufReader, Cursor, Read};

use reqwest::blocking::Body;
use serde_json::{Value, json};

use super::clients::{connect, stall_in_body};
use super::{PING, message};
use crate::harness::{Client, Home, HttpClient, Room, items, text};

const CAP: u64 = 192 << 20;

/// The cap counts stacks too, so their number must not follow the machine's cores.
pub fn small_home() -> Home {
    let mut home = Home::new().with("TOKIO_WORKER_THREADS", "2").with("RAYON_NUM_THREADS", "2");
    home.mebibytes = Some(CAP >> 20);
    home.with("GEMOT_RATE_PER_MIN", "0")
}

/// Each limit is reached, and then passed by one.
fn check_limits(exchange: impl Fn(String) -> Value) {
    let padded = |length: usize| format!("{PING}{}", " ".repeat(length - PING.len()));
    let nested = |levels: usize| {
        let (open, close) = ("[".repeat(levels - 2), "]".repeat(levels - 2));
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"x":{open}{close}}}}}"#)
    };
    let dense =
        |values| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"x":[{}0]}}}}"#, "0,".repeat(values));
    assert_eq!(exchange(dense(249_000))["result"], json!({}));
    let batch = |calls| format!("[{}]", vec![PING; calls].join(","));
    assert_eq!(exchange(padded(4 << 20))["result"], json!({}));
    assert_eq!(exchange(nested(64))["result"], json!({}));
    assert_eq!(items(&exchange(batch(100))).len(), 100);
    for (request, named) in [
        (padded((4 << 20) + 1), "4 MiB"),
        (nested(65), "64 levels"),
        (nested(2_000_000), "64 levels"),
        (batch(101), "100 calls"),
        (format!("[{}0]", "0,".repeat(200_000)), "100 calls"),
        (dense(2_000_000), "250,000 JSON values"),
    ] {
        let answer = exchange(request);
        assert!(text(&answer["error"]["message"]).contains(named), "{answer}");
    }

    let quoted = format!(r#"{{"x":[{}0]}}"#, "0,".repeat(2_000_000));
    for call in [
        ("deliberation", json!({"action": "create", "topic": "?", "rules": quoted})),
        ("participate", json!({"action": "vote", "deliberation_id": "d", "agent_id": "a", "votes": quoted})),
        ("analyze", json!({"action": "update_result", "deliberation_id": "d", "round": 1, "result_json": quoted})),
    ] {
        let error = &exchange(message(1, call).to_string())["result"]["structuredContent"]["error"];
        assert!(text(&error["message"]).contains("250,000 JSON values"), "{error}");
    }
}

#[test]
fn stdio_keeps_its_limits_and_refuses_an_endless_line_before_it_ends() {
    let home = small_home();
    let server = home.stdio();
    check_limits(|request| {
        server.send(request);
        server.receive()
    });

    let part = vec![b'x'; 8 << 20];
    (0..2 * CAP / part.len() as u64).for_each(|_| server.send_part(&part));
    assert!(text(&server.receive()["error"]["message"]).contains("4 MiB"));
    server.send("the end of that line");
    Room::create(&server, json!({}));
    assert_eq!(home.audit()["entries"], 1);
}

#[test]
fn http_keeps_its_limits_and_cuts_off_an_endless_body() {
    let home = small_home();
    let server = home.http(&[]);
    check_limits(|request| server.post("/mcp").body(request).send().unwrap().json().unwrap());

    // A client that is cut off while it sends may never see the answer.
    let endless = server.post("/mcp").body(Body::new(std::io::repeat(b' ').take(2 * CAP))).send();
    assert!(endless.as_ref().map_or_else(|error| !error.is_timeout(), |answer| answer.status() == 413), "{endless:?}");
    Room::create(&*server, json!({}));
    assert_eq!(home.audit()["entries"], 1);
}

#[test]
fn with_a_hundred_requests_in_flight_the_next_is_told_to_retry() {
    let home = small_home();
    let server = home.http(&[]);
    let mut stalled: Vec<_> = (0..100).map(|_| stall_in_body(&server, PING)).collect();

    let refused = server.post("/mcp").body(PING).send().unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].as_bytes()), (503, &b"1"[..]));
    assert!(refused.text().unwrap().contains("100 requests in flight"));
    assert_eq!(server.get("/health").send().unwrap().status(), 200);

    stalled.pop();
    assert_eq!(server.request("ping", json!({}))["result"], json!({}));
}

/// A call of exactly 4 MiB that gets as far as the check of its `description`.
fn full_call() -> String {
    let call = |length| json!({"action": "create", "topic": "?", "description": "x".repeat(length)});
    let text = |length| message(1, ("deliberation", call(length))).to_string();
    text((4 << 20) - text(0).len())
}

#[track_caller]
fn assert_checked(answer: &Value) {
    assert_eq!(answer["result"]["structuredContent"]["error"]["code"], "invalid_description", "{answer}");
}

/// Every other request does not say its length.
fn post_at_once(server: &HttpClient, times: usize, request: String) -> Vec<Value> {
    let request: &'static str = request.leak();
    let post = |n: usize| {
        let body = if n.is_multiple_of(2) { request.into() } else { Body::new(Cursor::new(request)) };
        server.post("/mcp").body(body).send().unwrap().json().unwrap()
    };
    std::thread::scope(|scope| {
        let posts: Vec<_> = (0..times).map(|n| scope.spawn(move || post(n))).collect();
        posts.into_iter().map(|post| post.join().unwrap()).collect()
    })
}

#[test]
fn a_hundred_full_requests_at_once_are_all_answered_and_so_are_dense_ones() {
    let home = small_home();
    let server = home.http(&[]);
    post_at_once(&server, 100, full_call()).iter().for_each(assert_checked);

    for (times, values) in [(10, vec![json!(0); 249_000]), (100, vec![json!({"a": 0}); 4000])] {
        let call = json!({"action": "create", "topic": "?", "description": values});
        post_at_once(&server, times, message(1, ("deliberation", call)).to_string()).iter().for_each(assert_checked);
    }
    Room::create(&*server, json!({}));
}

/// Nothing takes more memory to parse than objects that hold one object each.
#[test]
fn the_costliest_requests_take_turns_within_512_mib() {
    let mut home = small_home();
    home.mebibytes = Some(512);
    let server = home.http(&[]);
    let nested = (0..49).fold(json!({}), |inner, _| json!({"a": inner}));
    let call = json!({"action": "create", "topic": "?", "description": vec![nested; 4890]});
    post_at_once(&server, 4, message(1, ("deliberation", call)).to_string()).iter().for_each(assert_checked);
    Room::create(&*server, json!({}));
}

#[test]
fn uploads_that_stall_without_a_token_take_no_room_from_callers() {
    let home = small_home().with("GEMOT_API_SECRET", "secret");
    let server = home.http(&[]);
    let padding = " ".repeat(70_000);
    let start = format!("POST /login HTTP/1.1\r\nhost: localhost\r\ncontent-length: 4194304\r\n\r\n{padding}");
    let stalled: Vec<_> = (0..8).map(|_| connect(&server, &start)).collect();
    let large = server.with_token("secret").post("/mcp").body(format!("{PING}{padding}"));
    assert_eq!(large.send().unwrap().status(), 200);
    for stream in stalled {
        stream.set_nonblocking(true).unwrap();
        assert!(stream.peek(&mut [0]).is_err(), "the call waited until this one was given up");
    }
}

#[test]
fn an_analysis_starts_no_more_threads_than_it_has_memory_for() {
    let home = small_home().with("RAYON_NUM_THREADS", "200");
    let server = home.stdio();
    let room = Room::create(&server, json!({}));
    room.fill_with_two_camps();
    assert_eq!(items(&room.analyze()["clusters"]).len(), 2);
}

#[test]
fn a_hundred_full_lines_that_wait_for_the_file_are_all_answered() {
    let home = small_home();
    let server = home.stdio();
    let room = Room::create(&server, json!({}));
    let edit = room.arguments("analyze update_result", json!({"round": 9, "result_json": "PADDING{}"}));
    let line = |id| message(id, edit.clone()).to_string().replace("PADDING", &" ".repeat((4 << 20) - 1000));
    let database = home.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    // However long the lock lasts, the server must stop reading before its memory is full.
    let unlock = std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_secs(4));
        drop(database);
    });
    (0..100).for_each(|id| server.send(line(id)));
    unlock.join().unwrap();
    for answer in (0..100).map(|_| server.receive()) {
        assert_eq!(answer["result"]["structuredContent"]["error"]["code"], "invalid_round", "{answer}");
    }
}

#[test]
fn a_hundred_event_streams_each_get_every_event_and_the_next_is_refused() {
    let home = small_home();
    let server = home.http(&[]);
    let room = Room::create(&*server, json!({}));
    let positions: Vec<_> = (0..50).map(|n| room.submit(&format!("a{n}"), &format!("Position {n}."))).collect();
    let open = |path| -> Vec<_> {
        let streams = (0..100).map(|_| server.get(path).send().unwrap().error_for_status().unwrap()).collect();
        let refused = server.get(path).send().unwrap();
        assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].as_bytes()), (503, &b"1"[..]));
        assert!(refused.text().unwrap().contains("over the limit of 100"));
        streams
    };
    let (streams, _old_streams) = (open("/events"), open("/mcp/sse"));
    for voter in ["b", "c", "d", "e"] {
        room.vote_all(voter, &positions, &[1; 50]);
    }
    for stream in streams {
        let votes = BufReader::new(stream).lines().map(Result::unwrap).filter(|line| line.contains("vote_cast"));
        assert_eq!(votes.take(200).count(), 200);
    }
}
