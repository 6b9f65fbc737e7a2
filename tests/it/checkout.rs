//! Stripe Checkout and its webhook. A stand-in plays Stripe's API.

use std::sync::atomic::{AtomicUsize, Ordering};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::stand_in::{Response, StandIn};
use crate::harness::{Home, HttpClient, merged};

const SECRET: &str = "whsec_test";
const COMPLETED: &str = "checkout.session.completed";
const SUCCESS: &str = "/checkout/success?session_id=cs_0";

fn stripe() -> StandIn {
    let opened = AtomicUsize::new(0);
    StandIn::start(move |_| {
        let id = format!("cs_{}", opened.fetch_add(1, Ordering::SeqCst));
        Response::json(200, &json!({"id": id, "url": format!("http://127.0.0.1/pay/{id}")}))
    })
}

fn settings(stripe: &StandIn, without: &str) -> Home {
    let all = [("GEMOT_METERING", "1"), ("STRIPE_SECRET_KEY", "sk_test_1"), ("STRIPE_WEBHOOK_SECRET", SECRET)];
    let home = Home::new().with("GEMOT_API_SECRET", "operator").with("STRIPE_API_BASE", &stripe.url);
    all.iter().filter(|(name, _)| *name != without).fold(home, |home, (name, value)| home.with(name, value))
}

fn browser() -> Client {
    Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

fn buy(server: &HttpClient, pack: &str) -> RequestBuilder {
    browser().get(format!("{}/checkout?pack={pack}", server.url))
}

fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

fn page(server: &HttpClient, path: &str) -> String {
    server.get(path).send().unwrap().error_for_status().unwrap().text().unwrap()
}

fn balance(server: &HttpClient, key: &str) -> u64 {
    server.with_token(key).get("/balance").send().unwrap().json::<Value>().unwrap()["credits_remaining"]
        .as_u64()
        .unwrap()
}

fn tag(secret: &str, time: i64, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    hex::encode(mac.chain_update(format!("{time}.{body}")).finalize().into_bytes())
}

fn signature(secret: &str, age: i64, body: &str) -> String {
    let time = jiff::Timestamp::now().as_second() - age;
    format!("t={time},v1=00,v1={}", tag(secret, time, body))
}

fn event(kind: &str, changes: Value) -> String {
    let session = json!({"id": "cs_0", "payment_status": "paid", "amount_total": 500, "currency": "usd"});
    json!({"id": "evt_1", "type": kind, "data": {"object": merged(session, changes)}}).to_string()
}

fn hook(server: &HttpClient, signature: &str, body: &str) -> RequestBuilder {
    server.post("/webhook/stripe").header("stripe-signature", signature).body(body.to_owned())
}

fn signed(server: &HttpClient, body: &str) -> RequestBuilder {
    hook(server, &signature(SECRET, 0, body), body)
}

#[test]
fn each_route_needs_its_settings_and_no_key() {
    for (without, expected) in [
        ("GEMOT_METERING", [404; 5]),
        ("STRIPE_SECRET_KEY", [200, 404, 404, 404, 404]),
        ("STRIPE_WEBHOOK_SECRET", [200, 404, 404, 404, 404]),
        ("", [200, 303, 200, 200, 200]),
    ] {
        let home = settings(&stripe(), without);
        let server = home.http(&[]);
        let webhook = signed(&server, &event("invoice.paid", json!({})));
        let requests =
            [server.get("/pricing"), buy(&server, "pro"), server.get(SUCCESS), server.get("/checkout/cancel"), webhook];
        assert_eq!(requests.map(status), expected, "{without}");
    }
}

#[test]
fn a_new_key_is_shown_once_and_only_after_the_webhook() {
    let stripe = stripe();
    let home = settings(&stripe, "");
    let server = home.http(&[]);
    assert!(page(&server, "/pricing").contains("credits for $5.00"));
    assert_eq!(buy(&server, "Starter").send().unwrap().headers()["location"], "http://127.0.0.1/pay/cs_0");
    let form = String::from_utf8(stripe.requests().remove(0).body).unwrap();
    assert!(form.contains("unit_amount%5D=500&") && form.contains("%7BCHECKOUT_SESSION_ID%7D"), "{form}");
    let early = page(&server, SUCCESS);
    assert!(early.contains("Please wait") && !early.contains("gmt_"), "{early}");
    assert_eq!(status(server.get("/checkout/success?session_id=cs_9")), 404);

    let paid = event(COMPLETED, json!({}));
    assert_eq!(status(signed(&server, &paid)), 200);
    assert_eq!(status(browser().head(format!("{}{SUCCESS}", server.url))), 200);
    let shown = page(&server, SUCCESS);
    let key = shown.split(['<', '>']).find(|part| part.starts_with("gmt_")).unwrap();
    assert_eq!(status(signed(&server, &paid)), 200);
    assert!(!page(&server, SUCCESS).contains("gmt_"));
    assert_eq!(balance(&server, key), 1000);
    let log = server.log.lock().unwrap().clone();
    assert!([key, SECRET, "sk_test_1", "cs_0"].iter().all(|secret| !log.contains(secret)), "{log}");
    home.audit();
}

#[test]
fn only_a_true_payment_credits_and_fifty_copies_credit_once() {
    let home = settings(&stripe(), "");
    let (key, servers) = (home.api_key("ada"), [home.http(&[]), home.http(&[])]);
    let (server, paid) = (&servers[0], event(COMPLETED, json!({})));
    let before = balance(server, &key);
    assert_eq!(status(buy(server, "Starter").bearer_auth(&key)), 303);
    let forged = [
        signature("whsec_other", 0, &paid),
        signature(SECRET, 0, "{}"),
        signature(SECRET, 0, &paid).replace("v1", "v0"),
    ];
    for header in forged.into_iter().chain([signature(SECRET, 301, &paid), String::new()]) {
        assert_eq!(status(hook(server, &header, &paid)), 400, "{header}");
    }
    for (body, expected) in [
        (event(COMPLETED, json!({"amount_total": 499})), 400),
        (event(COMPLETED, json!({"currency": "jpy"})), 400),
        ("[".to_owned(), 400),
        (event(COMPLETED, json!({"payment_status": "unpaid"})), 200),
        (event(COMPLETED, json!({"id": "cs_other"})), 200),
        (event("checkout.session.expired", json!({})), 200),
    ] {
        assert_eq!(status(signed(server, &body)), expected, "{body}");
    }
    assert_eq!(balance(server, &key), before);

    let bodies = [paid, event("checkout.session.async_payment_succeeded", json!({}))];
    std::thread::scope(|scope| {
        for copy in 0..50 {
            let request = signed(&servers[copy % 2], &bodies[copy / 25]);
            scope.spawn(move || assert_eq!(status(request), 200));
        }
    });
    assert_eq!(balance(server, &key), before + 1000);
    assert!(!page(server, SUCCESS).contains("gmt_"));
}

#[test]
fn bad_requests_reach_no_stripe_and_an_address_is_limited() {
    let stripe = StandIn::start(|_| Response::json(401, &json!({"error": {"message": "Invalid key sk_test_1"}})));
    let home = settings(&stripe, "");
    let server = home.http(&[]);
    let bad = [buy(&server, "Micro"), buy(&server, ""), buy(&server, "Pro").bearer_auth("gmt_wrong")];
    assert_eq!((bad.map(status), stripe.requests().len()), ([400, 400, 401], 0));
    let failed = buy(&server, "Pro").send().unwrap();
    assert_eq!(failed.status(), 502);
    assert!(!failed.text().unwrap().contains("sk_test") && !server.log.lock().unwrap().contains("sk_test"));
    assert!((0..40).any(|_| status(buy(&server, "Pro")) == 429));
}
