//! The objects of the made-up clusters.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::selector::Selector;
use crate::host::Query;
use crate::{Cluster, Comparison, Health, Object};

/// Each error is the message of an `invalid` one.
#[derive(Default)]
pub(super) struct Objects {
    pub own_namespace: Option<String>,
    pub stored: Vec<Stored>,
}

pub(super) struct Stored {
    pub object: Value,
    /// As [`cluster_name`] gives it, or None for every cluster.
    pub cluster: Option<String>,
    pub health: Option<Health>,
}

/// Empty for the parent's.
pub(super) fn cluster_name(cluster: Option<&Cluster>) -> String {
    cluster.map(|cluster| cluster.server.as_ref().unwrap_or(&cluster.secret.name).clone()).unwrap_or_default()
}

impl Objects {
    pub fn get(&self, query: &Query, name: &str) -> Result<Option<String>, String> {
        Ok(self.find(query, name)?.map(|found| found.shown(query)))
    }

    pub fn list(&self, query: &Query, selector: &str) -> Result<Vec<String>, String> {
        let selector = Selector::parse(selector)?;
        let within = self.within(query)?.into_iter();
        let selected = within.filter(|found| selector.matches(&found.object["metadata"]["labels"]));
        Ok(selected.map(|found| found.shown(query)).collect())
    }

    pub fn compare(&self, Object { manifest, options, .. }: &Object) -> Result<Comparison, String> {
        let query = Query {
            api_version: text(&manifest["apiVersion"]),
            kind: text(&manifest["kind"]),
            namespace: manifest["metadata"]["namespace"].as_str(),
            options: json!({"cluster": options.cluster}),
        };
        let Some(live) = self.find(&query, text(&manifest["metadata"]["name"]))? else {
            return Ok(Comparison::default());
        };
        // The server keeps no `stringData`, so a key that is under both is compared in `data`.
        let mut wanted = manifest.clone();
        if let Some(Value::Object(plain)) = wanted.get_mut("stringData") {
            plain.retain(|key, _| manifest["data"].get(key).is_none());
        }
        let changed = differences(&wanted, &live.object, "", &options.keep_live);
        Ok(Comparison { exists: true, changed, health: live.health.clone() })
    }

    pub fn namespace<'a>(&'a self, asked: Option<&'a str>) -> Result<Option<&'a str>, String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
        match asked {
            None | Some("") => Ok(self.own_namespace.as_deref()),
            Some(name) if name == "*" || (name.len() <= 63 && name.chars().all(is_plain)) => Ok(asked),
            Some(other) => Err(format!("`{other}` is not the name of a namespace")),
        }
    }

    /// An object with no namespace is found in all of them.
    fn within(&self, query: &Query) -> Result<Vec<&Stored>, String> {
        let wanted = self.namespace(query.namespace)?;
        let cluster = cluster_name(Cluster::deserialize(&query.options["cluster"]).ok().as_ref());
        let mut found = BTreeMap::new();
        for stored in &self.stored {
            if stored.object["apiVersion"] != query.api_version || stored.object["kind"] != query.kind {
                continue;
            }
            let metadata = &stored.object["metadata"];
            let namespace = text(&metadata["namespace"]);
            let is_in_namespace = match wanted {
                _ if namespace.is_empty() => true,
                Some(wanted) => wanted == "*" || wanted == namespace,
                None => return Err(format!("reading a {} needs a namespace, since the parent has none", query.kind)),
            };
            if is_in_namespace && stored.cluster.as_ref().is_none_or(|only| *only == cluster) {
                found.entry((namespace, text(&metadata["name"]))).or_insert(stored);
            }
        }
        Ok(found.into_values().collect())
    }

    fn find(&self, query: &Query, name: &str) -> Result<Option<&Stored>, String> {
        let is_forbidden = |letter: char| matches!(letter, '/' | '%') || letter.is_control();
        let is_name = !matches!(name, "" | "." | "..") && name.len() <= 253 && !name.contains(is_forbidden);
        if !is_name || query.namespace == Some("*") {
            return Err(format!("`{name}` in one namespace does not name a {}", query.kind));
        }
        Ok(self.within(query)?.into_iter().find(|found| found.object["metadata"]["name"] == name))
    }
}

impl Stored {
    fn shown(&self, query: &Query) -> String {
        let mut object = self.object.clone();
        if query.options["managedFields"] != true
            && let Some(Value::Object(metadata)) = object.get_mut("metadata")
        {
            metadata.remove("managedFields");
        }
        object.to_string()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// What the server has added, to an object or to a list, is no difference.
fn differences(wanted: &Value, live: &Value, pointer: &str, kept: &[String]) -> Vec<String> {
    if wanted.is_null() || wanted == live || kept.iter().any(|kept| kept == pointer) {
        return Vec::new();
    }
    let below = |step: &str, wanted, live| {
        differences(wanted, live, &format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1")), kept)
    };
    match (wanted, live) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().flat_map(|(key, field)| below(key, field, &live[key])).collect()
        }
        // The server leaves zero values out.
        (Value::Object(fields), Value::Null)
            if fields.iter().all(|(key, field)| below(key, field, live).is_empty()) =>
        {
            Vec::new()
        }
        (_, Value::Null) if [json!(false), json!(0), json!(""), json!([])].contains(wanted) => Vec::new(),
        (Value::Array(items), Value::Array(stored)) => {
            let in_item = |index: usize, live| below(&index.to_string(), &items[index], live);
            let mut rest = stored.iter();
            if (0..items.len()).all(|index| rest.any(|live| in_item(index, live).is_empty())) {
                Vec::new()
            } else if items.len() == stored.len() {
                stored.iter().enumerate().flat_map(|(index, live)| in_item(index, live)).collect()
            } else {
                vec![pointer.into()]
            }
        }
        _ => vec![pointer.into()],
    }
}
