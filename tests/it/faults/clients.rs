//! Clients that stall or vanish.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::json;

use super::{PING, message};
use crate::harness::models::says;
use crate::harness::stand_in::StandIn;
use crate::harness::{Client, Home, HttpClient, Room, eventually};

pub fn connect(server: &HttpClient, sent: &str) -> TcpStream {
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

/// Asks for some 12 MB, which is more than a socket holds.
fn long_answers() -> String {
    let list = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"});
    let lists = json!((0..100).map(list).collect::<Vec<_>>()).to_string();
    (head(lists.len(), "") + &lists).repeat(5)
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

    let mut stalled: Vec<_> = (0..110).map(|_| connect(&server, "POST /mcp HTTP/1.1\r\nhost: loc")).collect();
    stalled.push(stall_in_body(&server, &submit("Never whole.")));
    stalled.push(connect(&server, &long_answers()));
    let unread = submit("Its answer is never read.");
    stalled.push(connect(&server, &(head(unread.len(), "") + &unread)));
    eventually("the whole request is stored", || room.get()["position_count"] == 1);
    room.submit("bo", "Meanwhile.");

    drop(stalled);
    room.submit("bo", "Afterwards.");
    assert_eq!(home.audit()["entries"], 4);
}

/// Takes the 30 s for which the server waits.
#[test]
fn a_client_that_keeps_the_server_waiting_is_cut_off_and_one_that_waits_for_it_is_not() {
    let released = Arc::new(OnceLock::new());
    let gate = released.clone();
    let model = StandIn::model(move |_| says(gate.wait()));
    let home = Home::new().with_model(&model).with("GEMOT_LLM_CONTEXT", "32000");
    let server = home.http(&[]);
    let events = BufReader::new(server.get("/events").send().unwrap());
    let old_stream = BufReader::new(server.get("/mcp/sse").send().unwrap());
    let caller = HttpClient::clone(&server);
    let long_call = std::thread::spawn(move || caller.call("ask-all", json!({"prompt": "Ship?"})));
    eventually("the model is asked", || !model.requests().is_empty());

    let mut deaf = connect(&server, &long_answers());
    let form = "POST /login HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/x-www-form-urlencoded\r\n";
    for (mut stream, answer) in [
        (connect(&server, ""), ""),
        (connect(&server, "POST /mcp HTTP/1.1\r\nhost: loc"), ""),
        (connect(&server, &(head(PING.len(), "") + PING)), "HTTP/1.1 200 OK"),
        (stall_in_body(&server, "{"), "HTTP/1.1 408 Request Timeout"),
        (connect(&server, &format!("{form}content-length: 9\r\n\r\ntoken")), "HTTP/1.1 408 Request Timeout"),
    ] {
        let mut until_closed = String::new();
        stream.read_to_string(&mut until_closed).unwrap();
        assert_eq!(until_closed.lines().next().unwrap_or_default(), answer);
    }
    // To read would let the server go on, so a write has to find out.
    let is_closed = |error: std::io::Error| matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset);
    eventually("the client that reads nothing is cut off", || deaf.write(b"\r\n").is_err_and(is_closed));

    released.set("Yes.").unwrap();
    assert_eq!(long_call.join().unwrap()["results"][0]["text"], "Yes.");
    Room::create(&*server, json!({}));
    assert!(events.lines().any(|line| line.unwrap().contains("deliberation_created")));
    let mut lines = old_stream.lines().map(Result::unwrap);
    let endpoint = lines.find_map(|line| Some(line.strip_prefix("data: ")?.to_owned())).unwrap();
    assert_eq!(server.post(&endpoint).body(PING).send().unwrap().status(), 202);
    assert!(lines.any(|line| line.contains("result")));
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
