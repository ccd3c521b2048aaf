use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A label selector whose values may be any text, such as a URL.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Forgotten values must not pass for "select nothing", which would delete every Application.
    pub fn check(&self, place: &str) -> Result<(), String> {
        for (index, Requirement { operator, values, .. }) in self.match_expressions.iter().enumerate() {
            let remedy = match (operator, values.is_empty()) {
                (Operator::In | Operator::NotIn, true) => "needs values",
                (Operator::Exists | Operator::DoesNotExist, false) => "takes no values",
                _ => continue,
            };
            return Err(format!("{place}.matchExpressions[{index}]: {operator:?} {remedy}"));
        }
        Ok(())
    }

    /// `label` gives the value of a key.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        let holds = |Requirement { key, operator, values }: &Requirement| {
            let listed = label(key).is_some_and(|found| values.iter().any(|value| value == found));
            match operator {
                Operator::In => listed,
                Operator::NotIn => !listed,
                Operator::Exists => label(key).is_some(),
                Operator::DoesNotExist => label(key).is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(holds)
    }
}
