//! One deliberation, as a client sees it.

use serde_json::{Value, json};

use super::{Client, merged, text};

pub struct Room<'a> {
    pub client: &'a dyn Client,
    pub id: String,
}

impl<'a> Room<'a> {
    #[track_caller]
    pub fn create(client: &'a dyn Client, settings: Value) -> Self {
        let created =
            client.call("deliberation", merged(json!({"action": "create", "topic": "Which database?"}), settings));
        Self { client, id: text(&created["deliberation_id"]).to_owned() }
    }

    /// The same deliberation, through another client.
    pub fn through<'b>(&self, client: &'b dyn Client) -> Room<'b> {
        Room { client, id: self.id.clone() }
    }

    /// `method` is `TOOL ACTION`.
    pub fn arguments<'m>(&self, method: &'m str, more: Value) -> (&'m str, Value) {
        let (tool, action) = method.split_once(' ').unwrap();
        (tool, merged(json!({"action": action, "deliberation_id": self.id}), more))
    }

    #[track_caller]
    pub fn call(&self, method: &str, more: Value) -> Value {
        let (tool, arguments) = self.arguments(method, more);
        self.client.call(tool, arguments)
    }

    #[track_caller]
    pub fn refusal(&self, method: &str, more: Value) -> Value {
        let (tool, arguments) = self.arguments(method, more);
        self.client.refusal(tool, arguments)
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.call("deliberation get", json!({}))
    }

    /// Gives the position's id.
    #[track_caller]
    pub fn submit(&self, agent: &str, content: &str) -> String {
        text(&self.call("participate submit_position", json!({"agent_id": agent, "content": content}))["position_id"])
            .to_owned()
    }

    #[track_caller]
    pub fn vote(&self, agent: &str, position: &str, value: i8) -> Value {
        self.call("participate vote", json!({"agent_id": agent, "position_id": position, "value": value}))
    }

    #[track_caller]
    pub fn vote_all(&self, agent: &str, positions: &[String], values: &[i8]) -> Value {
        let votes: Value =
            positions.iter().zip(values).map(|(id, value)| json!({"position_id": id, "value": value})).collect();
        self.call("participate vote", json!({"agent_id": agent, "votes": votes}))
    }

    #[track_caller]
    pub fn analyze(&self) -> Value {
        self.call("analyze run", json!({"wait_seconds": 50}))
    }

    /// Six agents in two camps, who differ on two positions and share the third.
    pub fn fill_with_two_camps(&self) -> Vec<String> {
        let positions = vec![
            self.submit("a1", "Use SQLite."),
            self.submit("b1", "Use Postgres."),
            self.submit("a2", "Keep backups."),
        ];
        for n in 1..=3 {
            self.vote_all(&format!("a{n}"), &positions, &[2, -1, 1]);
            self.vote_all(&format!("b{n}"), &positions, &[-2, 1, 2]);
        }
        positions
    }
}
