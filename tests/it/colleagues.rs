//! What one colleague on a team server cannot do to the others.

use serde_json::{Value, json};

use crate::commitments::Team;
use crate::harness::{Client, Home, Room, merged, text};
use crate::proposals::{ballot, on_p, terms};

fn closed(room: &Room) -> Value {
    room.call("deliberation close", json!({}))["resolution"]["position_text"].take()
}

#[test]
fn a_key_hears_each_of_its_agents_only_while_it_is_alone() {
    let team = Team::start();
    let [(ada, _), (eve, _)] = ["ada", "eve"].map(|label| team.colleague(label));
    for (creator, resolution) in [(&eve, json!("Mine.")), (&ada, Value::Null)] {
        let room = Room::create(creator, json!({}));
        let position = room.through(&eve).submit("boss", "Mine.");
        for puppet in ["p1", "p2", "p3"] {
            room.through(&eve).vote(puppet, &position, 1);
        }
        assert_eq!(closed(&room), resolution);
    }
}

#[test]
fn heads_cannot_promote_the_runner_up() {
    let team = Team::start();
    let keys = ["ada", "bob", "cat", "dan", "fay", "eve"].map(|label| team.colleague(label).0);
    let room = Room::create(&keys[0], json!({"rules": {"voice": "key"}}));
    let positions = ["Best.", "Second best."].map(|content| room.submit("me", content));
    for (key, second) in keys.iter().zip([1, 1, 1, -1, -1]) {
        room.through(key).vote_all("me", &positions, &[1, second]);
    }
    room.through(&team.colleague("gus").0).vote_all("me", &positions, &[1, 1]);
    for puppet in 0..20 {
        room.through(&keys[5]).vote_all(&format!("p{puppet}"), &positions, &[-1, 1]);
    }
    assert_eq!(closed(&room), Value::Null);
}

#[test]
fn one_key_cannot_take_every_seat() {
    let team = Team::start();
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|label| team.colleague(label).0);
    let room = Room::create(&eve, json!({"max_participants": 2}));
    room.submit("p1", "One.");
    room.submit("p2", "Two.");
    room.through(&ada).submit("me", "Mine.");
    for late in [&ada, &bob, &eve] {
        let position = json!({"agent_id": "late", "content": "Late."});
        assert_eq!(room.through(late).refusal("participate submit_position", position)["code"], "deliberation_full");
    }
}

#[test]
fn closing_without_a_quorum_resolves_nothing() {
    let home = Home::new();
    let server = home.stdio();
    for (needed, resolution) in [(1, json!("Mine.")), (2, Value::Null)] {
        let room = Room::create(&server, json!({"rules": {"min_participants": needed}}));
        let position = room.submit("a", "Mine.");
        room.vote("a", &position, 1);
        room.vote("b", &position, 1);
        assert_eq!(closed(&room), resolution);
    }
}

#[test]
fn a_removed_member_cannot_come_back_as_a_guest() {
    let team = Team::start();
    let [ada, eve] = ["ada", "eve"].map(|label| team.colleague(label).0);
    let room = Room::create(&ada, json!({"visibility": "private"}));
    let code = room.call("coordinate generate_join_code", json!({"max_uses": 5}))["code"].take();
    let join = json!({"action": "join", "code": code, "agent_id": "me"});
    eve.call("coordinate", join.clone());
    room.call("coordinate remove_member", json!({"member": "eve"}));
    assert_eq!(eve.refusal("coordinate", join)["code"], "join_code_not_found");
    assert_eq!(eve.with_token(text(&code)).get("/checkpoint").send().unwrap().status(), 401);
}

#[test]
fn a_key_that_guesses_join_codes_must_wait() {
    let team = Team::start();
    let (eve, _) = team.colleague("eve");
    let guess = |n| eve.refusal("coordinate", json!({"action": "join", "code": format!("a-b-{n}"), "agent_id": "e"}));
    let codes: Vec<Value> = (0..30).map(|n| guess(n)["code"].take()).collect();
    assert_eq!([&codes[19], &codes[29]], ["join_code_not_found", "rate_limited"]);
}

#[test]
fn voter_tokens_open_no_private_deliberation_and_die_with_their_key() {
    let team = Team::start();
    let [(ada, ada_id), (eve, _)] = ["ada", "eve"].map(|label| team.colleague(label));
    let room = Room::create(&ada, json!({"visibility": "private", "members": ["eve"]}));
    let proposal = terms(json!({"voters": ["x"], "voter_tokens": true, "deliberation_id": room.id}));
    assert_eq!(eve.refusal("propose", proposal.clone())["code"], "access_denied");
    let guest = ada.with_token(text(&ada.call("propose", proposal)["voter_tokens"]["x"]));
    guest.call("history", on_p(json!({})));
    team.home.run(&["admin", "revoke-api-key", &ada_id]).succeeds();
    assert_eq!(guest.get("/checkpoint").send().unwrap().status(), 401);
}

#[test]
fn a_voter_under_a_keys_label_is_that_keys_alone() {
    let team = Team::start();
    let [ada, eve] = ["ada", "eve"].map(|label| team.colleague(label).0);
    eve.call("propose", terms(json!({"voters": ["ada:reviewer", "eve"]})));
    assert_eq!(eve.refusal("vote", ballot("ada:reviewer", json!("yes")))["code"], "access_denied");
    ada.call("vote", ballot("ada:reviewer", json!("no")));
}

#[test]
fn a_proposal_from_a_link_deliberation_reaches_those_who_took_part() {
    let home = Home::new();
    let keys = ["ada", "bob", "eve"].map(|label| home.api_key(label));
    let server = home.http(&["--public"]);
    let [ada, bob, eve] = keys.each_ref().map(|key| server.with_token(key));
    let room = Room::create(&ada, json!({"visibility": "link"}));
    room.through(&bob).submit("me", "Mine.");
    let proposal = terms(json!({"deliberation_id": room.id}));
    assert_eq!(server.refusal("propose", proposal.clone())["code"], "access_denied");
    ada.call("propose", proposal);
    bob.call("history", on_p(json!({})));
    assert_eq!(eve.refusal("history", on_p(json!({})))["code"], "proposal_not_found");

    // An anonymous caller learns nothing about labels: `ada` is just a name, and so its own.
    server.call("propose", merged(terms(json!({"voters": ["ada", "x"]})), json!({"name": "q"})));
    server.call("vote", json!({"proposal_id": "q", "voter": "ada", "value": "yes"}));
}
