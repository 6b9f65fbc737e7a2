//! Paying for one call. Stand-ins play Stripe and the model.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::council::seats;
use crate::harness::models::{fails, says};
use crate::harness::stand_in::{Request, Response, StandIn};
use crate::harness::{Client, Home, HttpClient, eventually, merged, text};
use crate::words::five_agents;

const SECRET: &str = "0123456789abcdef0123456789abcdef";
const RECEIPT: &str = "org.paymentauth/receipt";

fn form(request: &Request) -> HashMap<String, String> {
    let url = format!("http://localhost/?{}", String::from_utf8_lossy(&request.body));
    reqwest::Url::parse(&url).unwrap().query_pairs().into_owned().collect()
}

/// Each token behaves as its name says.
fn stripe(request: &Request) -> Response {
    match form(request).get("shared_payment_granted_token").map(String::as_str) {
        Some("spt_declined") => fails(402, "declined"),
        Some("spt_lost") => Response::empty(500),
        Some("spt_action") => Response::json(200, &json!({"id": "pi_0", "status": "requires_action"})),
        _ => Response::json(200, &json!({"id": "pi_1", "status": "succeeded"})),
    }
}

/// The key has no credits.
fn shop(model: &StandIn) -> (Home, StandIn, String) {
    let stripe = StandIn::start(stripe);
    let home = Home::new()
        .with_model(model)
        .with("GEMOT_LLM_CONTEXT", "32000")
        .with("GEMOT_METERING", "1")
        .with("GEMOT_API_SECRET", SECRET)
        .with("STRIPE_SECRET_KEY", "sk_test_1")
        .with("STRIPE_PROFILE_ID", "profile_test")
        .with("STRIPE_API_BASE", &stripe.url);
    let key = home.run(&["admin", "create-api-key", "--email", "a", "--credits", "0"]).succeeds().stdout;
    (home, stripe, key.trim().to_owned())
}

fn answering() -> StandIn {
    StandIn::model(|_| says("Yes."))
}

fn ask(client: &HttpClient, prompt: &str, credential: &Value) -> Value {
    let meta = json!({"org.paymentauth/credential": credential});
    client.request("tools/call", json!({"name": "ask-all", "arguments": {"prompt": prompt}, "_meta": meta}))
}

fn challenge(client: &HttpClient) -> Value {
    let response = ask(client, "Ship?", &Value::Null);
    assert_eq!(response["error"]["code"], -32042, "{response}");
    response["error"]["data"]["challenges"][0].clone()
}

fn paying(challenge: &Value, token: &str) -> Value {
    json!({"challenge": challenge, "payload": {"spt": token}})
}

fn sealed(mut challenge: Value) -> Value {
    let request = URL_SAFE_NO_PAD.encode(serde_json_canonicalizer::to_vec(&challenge["request"]).unwrap());
    let slots = format!("{}|stripe|charge|{request}|{}||", text(&challenge["realm"]), text(&challenge["expires"]));
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(slots);
    challenge["id"] = URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()).into();
    challenge
}

#[test]
fn challenges_are_sealed_as_the_test_vector_is() {
    let details = json!({"networkId": "profile_test", "paymentMethodTypes": ["card"]});
    let request = json!({"amount": "50", "currency": "usd", "methodDetails": details});
    let vector = sealed(json!({"realm": "gemot.test", "expires": "2030-01-01T00:00:00Z", "request": request}));
    assert_eq!(vector["id"], "twW4NJEf7kae85QvutuER1gE1Tx3l7RrqFVpq7YiX08");

    let (home, _, key) = shop(&answering());
    let server = home.http(&[]);
    let client = server.with_token(&key);
    let issued = challenge(&client);
    assert_eq!(sealed(issued.clone()), issued);
    assert_ne!(challenge(&client)["request"], issued["request"]);
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let capabilities = &client.request("initialize", hello)["result"]["capabilities"];
    assert_eq!(capabilities["experimental"]["payment"], json!({"methods": {"stripe": {"intents": ["charge"]}}}));
}

#[test]
fn fifty_copies_of_a_credential_across_two_processes_charge_once() {
    let model = answering();
    let (home, stripe, key) = shop(&model);
    let servers = [home.http(&[]), home.http(&[])];
    let clients = servers.each_ref().map(|server| server.with_token(&key));
    let credential = &paying(&challenge(&clients[0]), "spt_good");
    let responses: Vec<Value> = std::thread::scope(|scope| {
        let calls: Vec<_> = clients
            .iter()
            .cycle()
            .take(50)
            .map(|client| scope.spawn(move || ask(client, "Ship?", credential)))
            .collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    let (refused, served): (Vec<_>, Vec<_>) = responses.iter().partition(|it| it["error"]["code"] == -32043);
    assert_eq!((refused.len(), stripe.requests().len(), model.requests().len()), (49, 1, 1), "{served:?}");
    let receipt = &served[0]["result"]["_meta"][RECEIPT];
    assert_eq!((text(&receipt["reference"]), &receipt["challengeId"]), ("pi_1", &credential["challenge"]["id"]));
    assert_eq!(form(&stripe.requests()[0])["amount"], "50");
    assert!(servers.iter().all(|server| !server.log.lock().unwrap().contains("spt_")));
    home.audit();
}

#[test]
fn a_bad_credential_charges_nothing_and_a_failed_charge_buys_nothing() {
    let model = answering();
    let (home, stripe, key) = shop(&model);
    let server = home.http(&[]);
    let client = server.with_token(&key);
    let good = challenge(&client);
    let cheap = merged(good.clone(), json!({"request": merged(good["request"].clone(), json!({"amount": "49"}))}));
    let old = sealed(merged(good.clone(), json!({"expires": "2020-01-01T00:00:00Z"})));
    for (prompt, challenge, reason) in [
        ("Ship?", cheap.clone(), "invalid-challenge"),
        ("Ship?", sealed(cheap), "payment-insufficient"),
        ("Ship?", old, "payment-expired"),
        ("Another?", good.clone(), "invalid-challenge"),
    ] {
        let error = &ask(&client, prompt, &paying(&challenge, "spt_good"))["error"];
        assert_eq!((&error["code"], text(&error["data"]["failure"]["reason"])), (&json!(-32043), reason));
    }
    let padded = URL_SAFE_NO_PAD.encode(paying(&good, "spt_good").to_string() + &" ".repeat(50_000));
    for malformed in [json!({"challenge": 1}), padded.into()] {
        assert_eq!(ask(&client, "Ship?", &malformed)["error"]["code"], -32602);
    }
    let meta = json!({"org.paymentauth/credential": paying(&good, "spt_good")});
    let free = client.request("tools/call", json!({"name": "admin", "arguments": {"action": "whoami"}, "_meta": meta}));
    assert!(free["result"]["isError"] == false && free["result"]["_meta"][RECEIPT].is_null(), "{free}");
    assert!(stripe.requests().is_empty());

    for (token, code) in [("spt_declined", -32043), ("spt_action", -32043), ("spt_lost", -32603)] {
        assert_eq!(ask(&client, "Ship?", &paying(&challenge(&client), token))["error"]["code"], code);
    }
    assert!(model.requests().is_empty());
    assert_eq!(ask(&client, "Ship?", &paying(&good, "spt_good"))["result"]["_meta"][RECEIPT]["status"], "success");
    assert!(!server.log.lock().unwrap().contains("spt_"));
}

#[track_caller]
fn is_refunded_once(home: &Home, stripe: &StandIn, cents: &str) {
    let sql = "SELECT count(*) FROM call_payments WHERE refund = ? AND refund_due IS NULL";
    eventually("the refund", || home.database().query_row(sql, [cents], |row| row.get(0)) == Ok(1));
    let [_, refund] = &stripe.requests()[..] else { panic!("{:?}", stripe.requests()) };
    assert_eq!((&*refund.path, refund.header("idempotency-key")), ("/v1/refunds", Some("refund_pi_1")));
    assert_eq!([&form(refund)["payment_intent"], &form(refund)["amount"]], ["pi_1", cents]);
}

#[test]
fn a_call_that_no_model_answers_is_refunded() {
    let (home, stripe, key) = shop(&StandIn::model(|_| fails(401, "bad key")));
    let server = home.http(&[]);
    let client = server.with_token(&key);
    ask(&client, "Ship?", &paying(&challenge(&client), "spt_good"));
    is_refunded_once(&home, &stripe, "50");
}

#[test]
fn the_share_of_a_member_that_fails_is_refunded() {
    let model = StandIn::model(|asked| if asked.body["model"] == "haiku" { fails(404, "gone") } else { says("Yes.") });
    let (home, stripe, key) = shop(&model);
    let home = home.with("GEMOT_LLM_URL", "").with("GEMOT_MODEL", "");
    home.configure(&seats(&model, &["sonnet", "haiku"], json!({})));
    let server = home.http(&[]);
    let client = server.with_token(&key);
    let served = ask(&client, "Ship?", &paying(&challenge(&client), "spt_good"));
    assert_eq!(served["result"]["_meta"][RECEIPT]["status"], "success", "{served}");
    // 20 of 80 credits, for which the least charge of 50 cents was paid: 12.5, rounded up.
    is_refunded_once(&home, &stripe, "13");
}

#[test]
fn an_analysis_that_fails_after_its_call_has_returned_is_refunded() {
    let (home, stripe, key) = shop(&StandIn::model(|_| fails(401, "bad key")));
    let server = home.http(&[]);
    let client = server.with_token(&key);
    let room = five_agents(&client, false).0;
    let run = |credential: Value| {
        let (name, arguments) = room.arguments("analyze run", json!({}));
        let meta = json!({"org.paymentauth/credential": credential});
        client.request("tools/call", json!({"name": name, "arguments": arguments, "_meta": meta}))
    };
    let started = run(paying(&run(Value::Null)["error"]["data"]["challenges"][0], "spt_good"));
    assert_eq!(started["result"]["_meta"][RECEIPT]["status"], "success", "{started}");
    assert_eq!(room.call("analyze get_result", json!({"wait_seconds": 50}))["status"], "failed");
    is_refunded_once(&home, &stripe, "50");
}

#[test]
fn a_call_whose_process_dies_is_refunded_by_the_next() {
    let (model, _) = StandIn::stalling();
    let (home, stripe, key) = shop(&model);
    let server = home.http(&[]);
    let client = server.with_token(&key);
    let meta = json!({"org.paymentauth/credential": paying(&challenge(&client), "spt_good")});
    let params = json!({"name": "ask-all", "arguments": {"prompt": "Ship?"}, "_meta": meta});
    let request =
        client.post("/mcp").json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    std::thread::spawn(move || drop(request.send()));
    eventually("the model is asked", || !model.requests().is_empty());
    drop(server);
    let _next = home.http(&[]);
    is_refunded_once(&home, &stripe, "50");
}
