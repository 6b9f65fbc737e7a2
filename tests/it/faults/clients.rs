//! Clients that stall or vanish.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use super::message;
use crate::harness::{Home, HttpClient, Room, eventually};

fn connect(server: &HttpClient, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn head(length: usize, more: &str) -> String {
    format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n{more}\r\n")
}

/// Returns once the server has let the request in, and waits for the byte that never comes.
pub fn stall_in_body(server: &HttpClient, body: &str) -> TcpStream {
    let mut stream = connect(server, &head(body.len() + 1, "expect: 100-continue\r\n"));
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream.write_all(body.as_bytes()).unwrap();
    stream
}

#[test]
fn clients_that_stall_or_vanish_hold_nobody_up_and_half_a_request_stores_nothing() {
    let home = Home::new().with("GEMOT_RATE_PER_MIN", "0");
    let server = home.http(&[]);
    let room = Room::create(&*server, json!({}));
    let submit = |content| {
        let arguments = json!({"agent_id": "ada", "content": content});
        message(1, room.arguments("participate submit_position", arguments)).to_string()
    };
    // Some 12 MB of answers, which is more than a socket holds.
    let list = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"});
    let lists = json!((0..100).map(list).collect::<Vec<_>>()).to_string();

    let mut stalled: Vec<_> = (0..110).map(|_| connect(&server, "POST /mcp HTTP/1.1\r\nhost: loc")).collect();
    stalled.push(stall_in_body(&server, &submit("Never whole.")));
    stalled.push(connect(&server, &(head(lists.len(), "") + &lists).repeat(5)));
    let unread = submit("Its answer is never read.");
    stalled.push(connect(&server, &(head(unread.len(), "") + &unread)));
    eventually("the whole request is stored", || room.get()["position_count"] == 1);
    room.submit("bo", "Meanwhile.");

    drop(stalled);
    room.submit("bo", "Afterwards.");
    assert_eq!(home.audit()["entries"], 4);
}

#[test]
#[ignore = "waits for 30 s"]
fn a_body_that_never_arrives_gets_408() {
    let home = Home::new();
    let server = home.http(&[]);
    let status = BufReader::new(stall_in_body(&server, "{")).lines().next().unwrap().unwrap();
    assert_eq!(status, "HTTP/1.1 408 Request Timeout");
}

#[test]
fn a_stdio_client_that_stops_reading_blocks_no_other_process_and_its_server_ends_with_it() {
    use std::process::Stdio;
    let home = Home::new();
    let mut deaf = home.command(&["serve"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let other = home.stdio();
    let room = Room::create(&other, json!({}));
    let mut stdin = deaf.stdin.take().unwrap();
    for id in 0..40 {
        writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"})).unwrap();
    }
    let position = room.arguments("participate submit_position", json!({"agent_id": "ada", "content": "Unheard."}));
    writeln!(stdin, "{}", message(40, position)).unwrap();
    eventually("the position is stored", || room.get()["position_count"] == 1);
    room.submit("bo", "Meanwhile.");

    drop((stdin, deaf.stdout.take()));
    eventually("the server has ended", || deaf.try_wait().unwrap().is_some());
    assert!(deaf.wait().unwrap().success());
    assert_eq!(home.audit()["entries"], 3);
}
