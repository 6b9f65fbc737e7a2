//! Buying credits, with a stand-in facilitator. tests/interop has the real client and real signatures.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::stand_in::{Response, StandIn};
use crate::harness::{Client, Home, eventually, items};

pub const PAY_TO: &str = "0x00000000000000000000000000000000000000Aa";
const SIGNATURE: &str = "0x5167a7e0";
const USED: &str = "invalid_exact_evm_nonce_already_used";

/// `settle` is told how many settlements were asked for before.
pub fn facilitator(settle: fn(usize) -> Response) -> StandIn {
    let count = AtomicUsize::new(0);
    StandIn::start(move |request| match request.path.as_str() {
        "/settle" => settle(count.fetch_add(1, Ordering::SeqCst)),
        _ if request.json()["paymentPayload"]["payload"]["signature"] == SIGNATURE => {
            Response::json(200, &json!({"isValid": true}))
        }
        _ => Response::json(400, &json!({"isValid": false, "invalidReason": "invalid_exact_evm_payload_signature"})),
    })
}

pub fn settled(_: usize) -> Response {
    Response::json(200, &json!({"success": true, "transaction": "0x77", "network": "eip155:8453"}))
}

fn unsettled(reason: &str) -> Response {
    Response::json(400, &json!({"success": false, "errorReason": reason, "transaction": "0x77"}))
}

fn shop(facilitator: &StandIn) -> Home {
    let home =
        Home::new().with("GEMOT_METERING", "1").with("GEMOT_API_SECRET", "secret").with("GEMOT_RATE_PER_MIN", "1000");
    home.with("GEMOT_X402_FACILITATOR_URL", &facilitator.url).with("GEMOT_X402_PAY_TO", PAY_TO)
}

fn empty_key(home: &Home) -> String {
    home.run(&["admin", "create-api-key", "--email", "buyer", "--credits", "0"]).succeeds().stdout.trim().to_owned()
}

pub fn payment(nonce: u8) -> Value {
    let authorization = json!({"from": format!("0x{:040x}", 0xb0b), "to": PAY_TO, "value": "5000000",
        "validAfter": "0", "validBefore": "99999999999", "nonce": format!("0x{nonce:064x}")});
    json!({"x402Version": 2, "accepted": {"scheme": "exact", "network": "eip155:8453", "amount": "1"},
        "payload": {"signature": SIGNATURE, "authorization": authorization}})
}

pub fn paying(payment: &Value) -> Value {
    json!({"action": "buy_credits", "payment_credential": BASE64_STANDARD.encode(payment.to_string())})
}

fn reason(buyer: &impl Client, payment: &Value) -> Value {
    let mut result = buyer.result("account", paying(payment));
    assert_eq!((&result["isError"], items(&result["structuredContent"]["accepts"]).len()), (&json!(true), 1));
    result["structuredContent"]["error"].take()
}

fn bought(home: &Home) -> u64 {
    home.database().query_row("SELECT coalesce(sum(amount), 0) FROM credit_entries", [], |row| row.get(0)).unwrap()
}

#[test]
fn the_tool_exists_only_under_metering_and_only_a_key_can_buy() {
    let listed = |home: &Home| {
        let tools = home.stdio_with_all_tools().request("tools/list", json!({}))["result"]["tools"].take();
        items(&tools).iter().find(|tool| tool["name"] == "account").map(Value::to_string)
    };
    let plain = Home::new();
    assert_eq!(listed(&plain), None);
    assert_eq!(plain.run(&["call", "account", "{}"]).error()["code"], "unknown_tool");
    let home = shop(&facilitator(settled));
    let entry = listed(&home).unwrap();
    assert!(entry.len() <= 450, "{} bytes: {entry}", entry.len());
    let server = home.http(&["--public"]);
    assert_eq!(server.refusal("account", paying(&payment(1)))["code"], "access_denied");
    assert_eq!(server.with_token("secret").refusal("account", paying(&payment(1)))["code"], "access_denied");
}

#[test]
fn a_payment_buys_once_however_it_is_spelled() {
    let facilitator = facilitator(settled);
    let home = shop(&facilitator);
    let server = home.http(&[]);
    let buyer = server.with_token(&empty_key(&home));
    let asked = buyer.call("account", json!({"action": "buy_credits"}));
    let params =
        json!({"name": "account", "arguments": {"action": "buy_credits"}, "_meta": {"x402/payment": payment(0xab)}});
    let result = buyer.request("tools/call", params)["result"].take();
    assert_eq!(result["structuredContent"], json!({"Pack": "Starter", "Credits": 1000, "NewBalance": 1000}));
    assert_eq!(result["_meta"]["x402/payment-response"]["transaction"], "0x77");
    assert_eq!(facilitator.requests()[1].json()["paymentRequirements"], asked["challenge"]["x402"]["accepts"][0]);

    let mut old = json!({"x402Version": 1, "scheme": "exact", "network": "base", "payload": payment(0)["payload"]});
    old["payload"]["authorization"]["nonce"] = format!("0x{:064X}", 0xab).into();
    assert_eq!(reason(&buyer, &old), USED);
    assert_eq!(bought(&home), 1000);
    home.audit();
}

#[test]
fn bad_payments_get_the_protocols_error_and_move_nothing() {
    let home = shop(&facilitator(|before| if before == 0 { unsettled("insufficient_funds") } else { settled(before) }));
    let server = home.http(&[]);
    let buyer = server.with_token(&empty_key(&home));
    for (field, value, expected) in [
        ("/payload/signature", "0x00", "invalid_exact_evm_payload_signature"),
        ("/payload/authorization/validBefore", "1", "invalid_exact_evm_payload_authorization_valid_before"),
        ("/payload/authorization/value", "4999999", "invalid_exact_evm_payload_authorization_value"),
        ("/payload/authorization/to", "0x00", "invalid_exact_evm_payload_recipient_mismatch"),
        ("/payload/authorization/nonce", "0x1", "invalid_payload"),
        ("/accepted/network", "eip155:84532", "invalid_network"),
        ("/x402Version", "3", "invalid_x402_version"),
        ("", "words", "invalid_payload"),
    ] {
        let mut bad = payment(1);
        *bad.pointer_mut(field).unwrap() = value.into();
        assert_eq!(reason(&buyer, &bad), expected);
    }
    assert_eq!(reason(&buyer, &payment(1)), "insufficient_funds");
    assert_eq!(bought(&home), 0);
    assert_eq!(buyer.call("account", paying(&payment(1)))["NewBalance"], 1000);
    let log = server.log.lock().unwrap();
    assert!(!log.contains(SIGNATURE) && !log.contains(&BASE64_STANDARD.encode(payment(1).to_string())));
}

#[test]
fn a_signer_is_held_to_its_daily_amount() {
    let home = shop(&facilitator(settled));
    let server = home.http(&[]);
    let buyer = server.with_token(&empty_key(&home));
    (0..40).for_each(|nonce| drop(buyer.call("account", paying(&payment(nonce)))));
    assert_eq!(buyer.refusal("account", paying(&payment(40)))["code"], "limit_exceeded");
    assert_eq!(bought(&home), 40_000);
}

#[test]
fn fifty_copies_across_two_processes_credit_once() {
    let facilitator = facilitator(settled);
    let home = shop(&facilitator);
    let (key, servers) = (empty_key(&home), [home.http(&[]), home.http(&[])]);
    let start = &std::sync::Barrier::new(50);
    let results: Vec<Value> = std::thread::scope(|scope| {
        let buyers = (0..50).map(|n| servers[n % 2].with_token(&key));
        let send = |buyer: crate::harness::HttpClient| {
            scope.spawn(move || {
                start.wait();
                buyer.result("account", paying(&payment(1)))
            })
        };
        buyers.map(send).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(results.iter().filter(|result| result["isError"] != true).count(), 1);
    assert_eq!(facilitator.requests().iter().filter(|request| request.path == "/settle").count(), 1);
    assert_eq!(bought(&home), 1000);
}

#[test]
fn an_open_settlement_is_credited_when_it_settles() {
    let home = shop(&facilitator(|before| match before {
        0 => unsettled("settlement_pending"),
        1 => Response::empty(504),
        _ => settled(before),
    }));
    let servers = [home.http(&[]), home.http(&[])];
    let buyer = servers[0].with_token(&empty_key(&home));
    assert_eq!(buyer.refusal("account", paying(&payment(1)))["code"], "settlement_pending");
    eventually("the credits arrive", || bought(&home) == 1000);
    assert_eq!(reason(&buyer, &payment(1)), USED);
}

#[test]
fn a_refusal_after_a_lost_answer_is_kept_for_the_operator() {
    let home = shop(&facilitator(|before| if before == 0 { Response::empty(504) } else { unsettled(USED) }));
    let server = home.http(&[]);
    assert_eq!(
        server.with_token(&empty_key(&home)).refusal("account", paying(&payment(1)))["code"],
        "settlement_pending"
    );
    let sql = "SELECT state = 'unknown' AND request IS NULL FROM x402_payments";
    eventually("it is in doubt", || home.database().query_row(sql, [], |row| row.get(0)).unwrap());
    assert_eq!(bought(&home), 0);
}
