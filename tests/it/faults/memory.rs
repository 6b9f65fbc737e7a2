//! The limits on requests, in a process that may not take more than 192 MiB.

use std::io::Read;
use std::process::Child;

use reqwest::blocking::Body;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use super::PING;
use super::clients::stall_in_body;
use crate::harness::{Client, Home, Room, items, text};

const CAP: u64 = 192 << 20;

/// The cap counts stacks too, so their number must not follow the machine's cores.
pub fn small_home() -> Home {
    Home::new().with("TOKIO_WORKER_THREADS", "2").with("GEMOT_RATE_PER_MIN", "0")
}

pub fn cap(process: &Child) {
    prlimit(Some(Pid::from_child(process)), Resource::Data, Rlimit { current: Some(CAP), maximum: Some(CAP) }).unwrap();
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
}

#[test]
fn stdio_keeps_its_limits_and_refuses_an_endless_line_before_it_ends() {
    let home = small_home();
    let server = home.stdio();
    cap(&server.process.0);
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
    cap(&server.process.0);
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
    cap(&server.process.0);
    let mut stalled: Vec<_> = (0..100).map(|_| stall_in_body(&server, PING)).collect();

    let refused = server.post("/mcp").body(PING).send().unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].as_bytes()), (503, &b"1"[..]));
    assert!(refused.text().unwrap().contains("100 requests in flight"));
    assert_eq!(server.get("/health").send().unwrap().status(), 200);

    stalled.pop();
    assert_eq!(server.request("ping", json!({}))["result"], json!({}));
}
