//! Which parents a Reconciler serves.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::Kind;

/// The parents to serve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Target {
    api_version: String,
    kind: String,
    /// Only parents in these namespaces: names or globs.
    #[serde(default)]
    namespaces: Vec<String>,
    /// Only parents with these labels.
    #[serde(default)]
    selector: Selector,
    /// Delete the children of a parent that stops matching. By default they stay.
    #[serde(default)]
    pub prune_unselected: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Requirement {
    fn admits(&self, value: Option<&str>) -> bool {
        let listed = value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

impl Target {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    /// The kind whatever its version.
    pub fn qualified_kind(&self) -> String {
        format!("{}.{}", self.kind, self.kind().group())
    }

    fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let equal = |(key, value): (&String, &String)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        };
        self.selector.match_labels.iter().map(equal).chain(self.selector.match_expressions.iter().cloned())
    }

    /// The selector as the API server takes it.
    pub fn label_selector(&self) -> String {
        let terms = self.requirements().map(|Requirement { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key,
            Operator::DoesNotExist => format!("!{key}"),
        });
        terms.collect::<Vec<_>>().join(",")
    }

    /// Names or globs. None stands for all.
    pub fn namespaces(&self) -> &[String] {
        &self.namespaces
    }

    /// The namespaces, if it names them all outright, so that each can be watched by itself.
    pub fn exact_namespaces(&self) -> Option<&[String]> {
        let exact = !self.namespaces.is_empty() && !self.namespaces.iter().any(|name| name.contains(['*', '?']));
        exact.then_some(&self.namespaces)
    }

    /// Whether some parents of the kind are left out.
    pub fn is_filtered(&self) -> bool {
        !self.namespaces.is_empty() || self.requirements().next().is_some()
    }

    fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|glob| WildMatch::new(glob).matches(namespace))
    }

    pub fn selects(&self, parent: &Value) -> bool {
        let metadata = &parent["metadata"];
        let own_namespace =
            metadata["namespace"].as_str().or(metadata["name"].as_str().filter(|_| self.kind().is_namespace()));
        own_namespace.is_none_or(|namespace| self.covers(namespace)) && self.matches_labels(parent)
    }

    pub fn matches_labels(&self, parent: &Value) -> bool {
        self.requirements()
            .all(|requirement| requirement.admits(parent["metadata"]["labels"][&requirement.key].as_str()))
    }

    /// Whether one parent could match both. Two sets of globs are assumed to meet.
    pub fn overlaps(&self, other: &Self) -> bool {
        let apart = |one: &Self, other: &Self| {
            one.exact_namespaces().is_some_and(|names| !names.iter().any(|name| other.covers(name)))
        };
        let both: Vec<_> = self.requirements().chain(other.requirements()).collect();
        let satisfiable = |key: &str| {
            let listed = both.iter().flat_map(|requirement| &requirement.values).map(|value| Some(value.as_str()));
            let mut candidates = listed.chain([None, Some("any other value")]);
            candidates.any(|value| {
                both.iter().filter(|requirement| requirement.key == key).all(|requirement| requirement.admits(value))
            })
        };
        self.kind().same_kind(&other.kind())
            && !apart(self, other)
            && !apart(other, self)
            && both.iter().all(|requirement| satisfiable(&requirement.key))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn target(mut fields: Value) -> Target {
        json_patch::merge(&mut fields, &json!({"apiVersion": "a.test/v1", "kind": "A"}));
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn targets_overlap_unless_namespaces_or_labels_keep_them_apart() {
        let tier = |value: &str| target(json!({"selector": {"matchLabels": {"tier": value}}}));
        let without_tier =
            target(json!({"selector": {"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}}));
        let within = |namespace: &str| target(json!({"namespaces": [namespace]}));
        assert!(tier("a").overlaps(&target(json!({}))) && tier("a").overlaps(&within("x")));
        assert!(!tier("a").overlaps(&tier("b")) && !tier("a").overlaps(&without_tier));
        assert!(within("team-*").overlaps(&within("team-a")) && !within("team-*").overlaps(&within("other")));
    }
}
