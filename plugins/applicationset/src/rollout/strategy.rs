//! `spec.strategy`.

use serde::Deserialize;
use serde_json::Value;

use crate::problem::{Problem, Reason};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Strategy {
    r#type: String,
    rolling_sync: RollingSync,
    deletion_order: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RollingSync {
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Step {
    match_expressions: Vec<Expression>,
    max_update: Option<MaxUpdate>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
enum Operator {
    In,
    NotIn,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
enum MaxUpdate {
    Count(usize),
    Percent(usize),
}

impl Strategy {
    pub fn check(&self) -> Result<(), Problem> {
        let message = if !matches!(self.r#type.as_str(), "" | "AllAtOnce" | "RollingSync") {
            "type: give AllAtOnce or RollingSync"
        } else if !matches!(self.deletion_order.to_lowercase().as_str(), "" | "allatonce" | "reverse") {
            "deletionOrder: give AllAtOnce or Reverse"
        } else if self.steps().is_some_and(<[Step]>::is_empty) {
            "rollingSync.steps: RollingSync needs at least one step"
        } else {
            return Ok(());
        };
        Err(Problem::new(Reason::InvalidSpec, format!("spec.strategy.{message}")))
    }

    /// None unless it is a rolling sync.
    pub fn steps(&self) -> Option<&[Step]> {
        (self.r#type == "RollingSync").then_some(&self.rolling_sync.steps)
    }

    pub fn deletes_in_reverse(&self) -> bool {
        self.steps().is_some() && self.deletion_order.eq_ignore_ascii_case("Reverse")
    }

    /// Splits Applications that are to go into those whose turn it is and those that wait. One that is in no step goes last.
    pub fn deletion_turn<'a>(&self, going: Vec<(&'a str, &Value)>) -> (Vec<&'a str>, Vec<&'a str>) {
        let steps = self.steps().filter(|_| self.deletes_in_reverse()).unwrap_or_default();
        let step =
            |live: &Value| steps.iter().position(|step| step.selects(|key| live["metadata"]["labels"][key].as_str()));
        let last = going.iter().filter_map(|(_, live)| step(live)).max();
        let those =
            |is_due| going.iter().filter(|(_, live)| (step(live) == last) == is_due).map(|(name, _)| *name).collect();
        (those(true), those(false))
    }
}

impl Step {
    /// `label` gives the value of a key.
    pub fn selects<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.match_expressions.iter().all(|Expression { key, operator, values }| {
            label(key).is_some_and(|found| values.iter().any(|value| value == found)) == (*operator == Operator::In)
        })
    }

    /// How many of its `size` Applications may be updating at once.
    pub fn most_at_once(&self, size: usize) -> usize {
        match self.max_update {
            None => size,
            Some(MaxUpdate::Count(count)) => count,
            Some(MaxUpdate::Percent(0)) => 0,
            Some(MaxUpdate::Percent(percent)) => (size.saturating_mul(percent) / 100).max(1),
        }
    }
}

impl TryFrom<Value> for MaxUpdate {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        let parsed = match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::Count),
        };
        parsed.map_err(|_| "give a count such as 2, or a share such as 10%")
    }
}
