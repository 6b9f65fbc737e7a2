//! What models cost in credits, and credits in money.

use serde_json::Value;

use crate::app::App;
use crate::llm::Model;

/// A model is of the tier that its name holds, and otherwise of the first.
const TIERS: [(&str, u32); 3] = [("sonnet", 60), ("opus", 300), ("haiku", 20)];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pack {
    pub name: &'static str,
    pub credits: u64,
    pub cents: u64,
}

pub const PACKS: [Pack; 4] = [
    Pack { name: "Starter", credits: 1000, cents: 500 },
    Pack { name: "Standard", credits: 4500, cents: 2000 },
    Pack { name: "Pro", credits: 12_000, cents: 5000 },
    Pack { name: "Micro", credits: 10, cents: 10 },
];

impl Pack {
    pub fn named(name: &str) -> Option<Self> {
        PACKS.into_iter().find(|pack| pack.name.eq_ignore_ascii_case(name.trim()))
    }
}

fn credits(setting: &Value) -> Option<u32> {
    setting.as_u64()?.try_into().ok()
}

pub fn tiers(app: &App) -> [(&'static str, u64); 3] {
    let catalog = app.catalog();
    TIERS.map(|(tier, usual)| (tier, credits(&catalog.document["credits"][tier]).unwrap_or(usual).into()))
}

pub fn of_model(app: &App, model: &Model) -> u64 {
    let (tiers, own) = (tiers(app), credits(&app.catalog().document["models"][&model.id]["credits"]));
    own.map_or_else(|| tiers.iter().find(|(tier, _)| model.name.contains(tier)).unwrap_or(&tiers[0]).1, u64::from)
}
