//! Which parents a Reconciler serves.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::Kind;
use crate::label_selector::{LabelSelector, Operator, Requirement};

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
    selector: LabelSelector,
    /// Only parents that have each of these annotations, with a value that matches the glob.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
    /// Delete the children of a parent that stops matching. By default they stay.
    #[serde(default)]
    pub prune_unselected: bool,
}

impl Target {
    pub fn kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }

    /// The same parents in another version of their kind.
    pub fn in_version_of(&self, kind: &Kind) -> Self {
        Self { api_version: kind.api_version.clone(), ..self.clone() }
    }

    /// The kind whatever its version.
    pub fn qualified_kind(&self) -> String {
        format!("{}.{}", self.kind, self.kind().group())
    }

    /// The selector as the API server takes it.
    pub fn label_selector(&self) -> String {
        let terms = self.selector.requirements().map(|Requirement { key, operator, values }| match operator {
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
        !self.namespaces.is_empty() || !self.annotations.is_empty() || self.selector.requirements().next().is_some()
    }

    fn covers(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|glob| WildMatch::new(glob).matches(namespace))
    }

    pub fn selects(&self, parent: &Value) -> bool {
        let metadata = &parent["metadata"];
        let own_namespace =
            metadata["namespace"].as_str().or(metadata["name"].as_str().filter(|_| self.kind().is_namespace()));
        let is_annotated = |(key, glob): (&String, &String)| {
            metadata["annotations"][key].as_str().is_some_and(|value| WildMatch::new(glob).matches(value))
        };
        own_namespace.is_none_or(|namespace| self.covers(namespace))
            && self.matches_labels(parent)
            && self.annotations.iter().all(is_annotated)
    }

    pub fn matches_labels(&self, parent: &Value) -> bool {
        self.selector
            .requirements()
            .all(|requirement| requirement.admits(parent["metadata"]["labels"][&requirement.key].as_str()))
    }

    /// Whether one parent could match both. Two sets of globs are assumed to meet.
    pub fn overlaps(&self, other: &Self) -> bool {
        let apart = |one: &Self, other: &Self| {
            let is_excluded = |(key, value): (&String, &String)| {
                !value.contains(['*', '?'])
                    && other.annotations.get(key).is_some_and(|glob| !WildMatch::new(glob).matches(value))
            };
            one.exact_namespaces().is_some_and(|names| !names.iter().any(|name| other.covers(name)))
                || one.annotations.iter().any(is_excluded)
        };
        let both: Vec<_> = self.selector.requirements().chain(other.selector.requirements()).collect();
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
    fn a_parent_needs_every_annotation_with_a_matching_value() {
        let target = target(json!({"annotations": {"a.test/on": "*", "tier": "gold-?"}}));
        let selects = |annotations: Value| target.selects(&json!({"metadata": {"annotations": annotations}}));
        assert!(selects(json!({"a.test/on": "", "tier": "gold-1", "other": "x"})));
        assert!(!selects(json!({"tier": "gold-1"})) && !selects(json!({"a.test/on": "", "tier": "gold-10"})));
        assert!(!selects(Value::Null));
    }

    #[test]
    fn annotations_keep_targets_apart_only_where_no_value_matches_both() {
        let tier = |glob: &str| target(json!({"annotations": {"tier": glob}}));
        assert!(!tier("a").overlaps(&tier("b")) && !tier("b*").overlaps(&tier("a")));
        assert!(tier("a*").overlaps(&tier("ab")) && tier("a*").overlaps(&tier("*b")));
        assert!(tier("a").overlaps(&target(json!({"annotations": {"other": "b"}}))));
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
