//! A2A, Gemot's methods on the same route, and the discovery files.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use reqwest::blocking::Response;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Client, Home, HttpClient, Room, column, items, merged, seeded, text};

pub fn rpc(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

#[track_caller]
pub fn ask(client: &HttpClient, method: &str, params: Value) -> Value {
    let response = client.post("/a2a").json(&rpc(method, params)).send().unwrap();
    assert_eq!(response.status(), 200);
    response.json().unwrap()
}

fn message(parts: Value) -> Value {
    json!({"message": {"messageId": "m1", "contextId": "c1", "role": "ROLE_USER", "parts": parts}})
}

/// The data of the answer to a message.
#[track_caller]
fn send(client: &HttpClient, data: Value) -> Value {
    ask(client, "SendMessage", message(json!([{"data": data}])))["result"]["message"]["parts"][1]["data"].take()
}

/// Registers a key for `alice`, and gives a function that posts under her envelope.
pub fn signer(client: &HttpClient) -> impl Fn(&str, &Value, &str) -> Response {
    let key = SigningKey::from_bytes(&[1; 32]);
    let public_key = BASE64_STANDARD.encode(key.verifying_key());
    client.call("participate", json!({"action": "register_key", "agent_id": "alice", "public_key": public_key}));
    move |path, body, nonce| {
        let (body, target) = (body.to_string(), format!("POST {path}"));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let fields = [b"gemot/v1/envelope", &b"alice"[..], target.as_bytes(), &Sha256::digest(&body), nonce.as_bytes()]
            .map(|field| [&(field.len() as u32).to_be_bytes(), field].concat());
        let signature = key.sign(&[fields.concat(), now.to_be_bytes().into()].concat());
        let request = client.post(path).header("x-gemot-agent-id", "alice").header("x-gemot-nonce", nonce);
        let request = request.header("x-gemot-timestamp", now);
        request.header("x-gemot-signature", BASE64_STANDARD.encode(signature.to_bytes())).body(body).send().unwrap()
    }
}

#[test]
fn a_message_is_a_call_in_each_form_and_version() {
    let home = Home::new();
    let server = home.http(&[]);
    let nested = json!({"tool": "deliberation", "arguments": {"action": "create", "topic": "T"}});
    let flat = json!({"tool": "deliberation", "action": "create", "topic": "T"});
    for parts in
        [json!([{"data": nested}]), json!([{"text": "Please."}, {"data": flat}]), json!([{"text": nested.to_string()}])]
    {
        let new = ask(&server, "SendMessage", message(parts.clone()))["result"]["message"].take();
        assert_eq!((text(&new["role"]), text(&new["contextId"])), ("ROLE_AGENT", "c1"));
        assert_eq!(new["parts"][1]["data"]["topic"], "T");
        let old = ask(&server, "message/send", message(parts))["result"].take();
        assert_eq!((text(&old["kind"]), text(&old["role"])), ("message", "agent"));
        assert_eq!(column(&old["parts"], "kind"), json!(["text", "data"]));
    }
    let help = ask(&server, "message/send", message(json!([{"kind": "text", "text": "Hello?"}])));
    assert!(text(&help["result"]["parts"][0]["text"]).contains(r#"{"tool":"deliberation""#));
    assert_eq!(send(&server, json!({"tool": "deliberation", "action": "create"}))["error"]["code"], "invalid_topic");
    assert_eq!(send(&server, json!({"tool": "deliberation", "action": "list"}))["total"], 6);
}

#[test]
fn a_bad_request_gets_its_number_and_a_remedy() {
    let home = Home::new();
    let server = home.http(&[]);
    let create = json!({"data": {"tool": "deliberation", "action": "create", "topic": "T"}});
    let with_parts = |parts| rpc("SendMessage", message(parts)).to_string();
    let bare = |method| rpc(method, json!({})).to_string();
    for (body, number) in [
        ("{".to_owned(), -32700),
        ("[".repeat(65), -32600),
        (" ".repeat((4 << 20) + 1), -32600),
        (format!("[{}]", bare("agent/info")), -32600),
        (r#"{"jsonrpc":"1.0","method":"agent/info"}"#.to_owned(), -32600),
        (bare("nothing"), -32601),
        (bare("gemot/nothing"), -32601),
        (bare("gemot/deliberation"), -32602),
        (rpc("gemot/deliberation", json!({"action": "get", "deliberation_id": "x"})).to_string(), -32000),
        (bare("SendMessage"), -32602),
        (with_parts(json!([create, create])), -32602),
        (with_parts(json!([{"text": "{oops"}])), -32602),
        (with_parts(json!([{"text": format!("{{\"a\":{}", "[".repeat(64))}])), -32000),
        (with_parts(json!([create, {"raw": "AA=="}])), -32005),
        (bare("tasks/get"), -32001),
        (bare("CreateTaskPushNotificationConfig"), -32003),
        (bare("message/stream"), -32004),
    ] {
        let error = server.post("/a2a").body(body).send().unwrap().json::<Value>().unwrap()["error"].take();
        assert!(error["code"] == number && !text(&error["data"]["remediation"]).is_empty(), "{number}: {error}");
    }
    let future = server.post("/a2a").header("a2a-version", "2.0").body(with_parts(json!([create]))).send().unwrap();
    assert_eq!(future.json::<Value>().unwrap()["error"]["code"], -32009);
    assert_eq!(ask(&server, "gemot/deliberation", json!({"action": "list"}))["result"], json!([]));
}

#[test]
fn whole_numbers_survive_a_client_that_has_only_doubles() {
    let home = Home::new();
    let server = home.http(&[]);
    let check = |(small, large): (i32, i64)| {
        let room = Room::create(&*server, json!({}));
        let call = |method, more| {
            let (tool, arguments) = room.arguments(method, more);
            send(&server, json!({"tool": tool, "arguments": arguments}))
        };
        let metadata = json!({"small": f64::from(small), "large": large, "part": 0.5});
        call("participate submit_position", json!({"agent_id": "a", "content": "C", "metadata": metadata}));
        let positions = call("participate get_positions", json!({}));
        prop_assert_eq!(
            &positions["items"][0]["metadata"],
            &json!({"small": small, "large": large.to_string(), "part": 0.5})
        );
        Ok(())
    };
    TestRunner::new(seeded(8)).run(&(-999_999..999_999, 1_i64 << 54..i64::MAX), check).unwrap();
}

#[test]
fn gemots_methods_keep_their_own_words_and_shapes() {
    let home = Home::new();
    let server = home.http(&[]);
    assert!(items(&ask(&server, "agent/info", Value::Null)["result"]["methods"]).contains(&json!("gemot/participate")));
    let room = Room::create(&*server, json!({}));
    let gemot = |method, more| {
        let (tool, arguments) = room.arguments(method, more);
        ask(&server, &format!("gemot/{tool}"), arguments)
    };
    let positions: Vec<String> = (0..8).map(|n| room.submit(&format!("a{n}"), &format!("Claim {n}."))).collect();
    assert_eq!(column(&gemot("participate get_positions", json!({}))["result"], "position_id"), json!(positions));

    let vote =
        |value| gemot("participate vote", json!({"agent_id": "a1", "position_id": positions[0], "value": value}));
    for (word, number) in [("strongly_agree", 2), ("agree_with_caveats", 1), ("mixed", 0), ("disagree", -1), ("-2", -2)]
    {
        let result = vote(word)["result"].take();
        assert_eq!((text(&result["status"]), result.get("next")), ("vote recorded", None));
        assert_eq!(column(&gemot("admin get_votes", json!({}))["result"], "value"), json!([number]));
    }
    assert_eq!(vote("perhaps")["error"]["code"], -32602);

    for (more, hours) in [(json!({}), 24), (json!({"ttl_hours": 2}), 2)] {
        let code = gemot("coordinate generate_join_code", more)["result"].take();
        let [made, ends] = ["created_at", "expires_at"].map(|at| text(&code[at]).parse::<jiff::Timestamp>().unwrap());
        assert_eq!((ends.duration_since(made).as_hours(), text(&code["role"])), (hours, "contributor"));
        assert_eq!(code["join_url"], format!("{}/join/{}", server.url, text(&code["code"])));
    }
    assert_eq!(
        gemot("coordinate generate_join_code", json!({"ttl_hours": 25}))["error"]["data"]["code"],
        "invalid_ttl_hours"
    );
    assert!(text(&gemot("analyze run", json!({}))["result"]["poll"]).contains("get_result"));
    room.call("analyze get_result", json!({"wait_seconds": 50}));
    assert_eq!(gemot("deliberation delete", json!({}))["result"]["status"], "deleted");
}

#[test]
fn a_join_code_among_the_arguments_admits_to_its_deliberation_alone() {
    let home = Home::new().with("GEMOT_API_SECRET", "secret");
    let server = home.http(&[]);
    let admin = server.with_token("secret");
    let (room, other) = (Room::create(&admin, json!({"visibility": "private"})), Room::create(&admin, json!({})));
    let code = room.call("coordinate generate_join_code", json!({}))["code"].take();
    let submit = |room: &Room, code: &Value| {
        let more = json!({"agent_id": "me", "content": "Mine.", "join_code": code});
        let answer = ask(&server, "gemot/participate", room.arguments("participate submit_position", more).1);
        answer.get("error").map(|error| (error["code"].as_i64().unwrap(), text(&error["data"]["code"]).to_owned()))
    };
    let refused = |code: &str| Some((-32000, code.to_owned()));
    assert_eq!(submit(&room, &Value::Null), refused("missing_api_key"));
    assert_eq!(submit(&room, &json!("no-such-123456")), refused("invalid_api_key"));
    assert_eq!(submit(&room, &code), refused("access_denied"));
    let joined = ask(&server, "gemot/coordinate", json!({"action": "join", "code": code, "agent_id": "me"}));
    assert_eq!(joined["result"]["status"], "joined");
    assert_eq!((submit(&room, &code), submit(&other, &code)), (None, refused("deliberation_not_found")));

    let read = json!({"tool": "participate", "action": "get_positions", "deliberation_id": room.id});
    assert_eq!(send(&server, merged(read.clone(), json!({"join_code": code})))["total"], 1);
    let keyless = server.post("/a2a").json(&rpc("SendMessage", message(json!([{"data": read}])))).send().unwrap();
    assert_eq!(keyless.status(), 401);
    assert!(!home.receipt(&room.id).to_string().contains(text(&code)));
}

#[test]
fn a_call_counts_once_against_its_quota() {
    let home = Home::new().with("GEMOT_RATE_PER_MIN", "2");
    let server = home.http(&[]);
    let ann = server.with_token(&home.api_key("ann"));
    let codes = [(); 3].map(|()| ask(&ann, "agent/info", Value::Null)["error"]["data"]["code"].take());
    assert_eq!(json!(codes), json!([null, null, "rate_limited"]));
}

#[test]
fn an_envelope_binds_the_agent_that_acts_in_each_form() {
    let home = Home::new();
    let server = home.http(&[]);
    let (room, post) = (Room::create(&*server, json!({})), signer(&server));
    let forms = |agent| {
        let (tool, arguments) =
            room.arguments("participate submit_position", json!({"agent_id": agent, "content": "C"}));
        let call = json!({"tool": tool, "arguments": arguments});
        [
            rpc("gemot/participate", arguments),
            rpc("SendMessage", message(json!([{"data": call}]))),
            rpc("message/send", message(json!([{"text": call.to_string()}]))),
        ]
    };
    for (nonce, (own, others)) in ["n1", "n2", "n3"].into_iter().zip(forms("alice").iter().zip(&forms("bob"))) {
        assert_eq!([others, own, own].map(|body| post("/a2a", body, nonce).status().as_u16()), [401, 200, 401]);
    }
    assert!(
        items(&room.call("participate get_positions", json!({}))["items"])
            .iter()
            .all(|position| position["agent_id"] == "alice")
    );
    assert_ne!(room.get()["position_count"], 0);

    let strict = Home::new().with("GEMOT_ENVELOPE_MODE", "required");
    assert_eq!(strict.http(&[]).post("/a2a").json(&forms("alice")[0]).send().unwrap().status(), 401);
}

#[test]
fn the_discovery_files_are_public_and_name_the_servers_address() {
    let files = [
        "/.well-known/agent-card.json",
        "/.well-known/agent.json",
        "/.well-known/oauth-protected-resource",
        "/.well-known/mcp.json",
        "/llms.txt",
    ];
    let home = Home::new().with("GEMOT_API_SECRET", "secret");
    let server = home.http(&[]);
    let read = |server: &HttpClient| {
        files.map(|path| server.get(path).send().unwrap().error_for_status().unwrap().text().unwrap())
    };
    let before = read(&server);
    Room::create(&server.with_token("secret"), json!({}));
    assert!(before.iter().all(|file| file.contains(&server.url)) && read(&server) == before);

    let card = |name, value: &str| server.get(files[0]).header(name, value).send().unwrap();
    let tag = server.get(files[0]).send().unwrap().headers()["etag"].to_str().unwrap().to_owned();
    assert_eq!([tag.as_str(), "\"old\""].map(|tag| card("if-none-match", tag).status().as_u16()), [304, 200]);
    assert_eq!(card("host", "other.example").status(), 403);
    assert_eq!(card("host", "other.example@localhost:7").json::<Value>().unwrap()["url"], "http://localhost:7/a2a");

    let proxied = home.with("GEMOT_BASE_URL", "https://team.example/gemot/");
    assert!(
        read(&proxied.http(&[]))
            .iter()
            .all(|file| file.contains("https://team.example/gemot/") && !file.contains("gemot//"))
    );
}
