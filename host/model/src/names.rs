//! The names of kinds and objects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;

/// One version of a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
}

/// An object within one cluster, whatever version it is read in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    /// Empty if it is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into() }
    }

    pub fn of(object: &Value) -> Self {
        Self::new(json::text(&object["apiVersion"]), json::text(&object["kind"]))
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// Whether they differ at most in version.
    pub fn same_kind(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }

    /// Whether its group is none of Kubernetes' own.
    pub fn is_custom(&self) -> bool {
        self.group().contains('.') && !self.group().ends_with(".k8s.io")
    }

    pub fn is_namespace(&self) -> bool {
        self.api_version == "v1" && self.kind == "Namespace"
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }

    pub fn is_crd(&self) -> bool {
        self.group() == "apiextensions.k8s.io" && self.kind == "CustomResourceDefinition"
    }

    /// Whether deleting one destroys data or other objects.
    pub fn holds_data(&self) -> bool {
        matches!(
            (self.group(), self.kind.as_str()),
            ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume")
                | ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent")
        ) || self.is_crd()
    }

    pub fn object(&self, namespace: &str, name: &str) -> ObjectId {
        ObjectId { group: self.group().into(), kind: self.kind.clone(), namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.api_version, self.kind)
    }
}

impl ObjectId {
    pub fn of(object: &Value) -> Self {
        Kind::of(object).object(json::text(&object["metadata"]["namespace"]), json::text(&object["metadata"]["name"]))
    }

    /// `group/Kind/namespace/name`, as marks store it.
    pub fn path(&self) -> String {
        format!("{}/{}/{}/{}", self.group, self.kind, self.namespace, self.name)
    }

    pub fn from_path(path: &str) -> Option<Self> {
        let mut parts = path.splitn(4, '/').map(str::to_owned);
        Some(Self { group: parts.next()?, kind: parts.next()?, namespace: parts.next()?, name: parts.next()? })
    }

    /// `namespace/name`, or the name alone.
    pub fn short(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// Where a rule holds, and a child goes, by default.
    pub fn own_namespace(&self) -> Option<&str> {
        let own = if self.group.is_empty() && self.kind == "Namespace" { &self.name } else { &self.namespace };
        Some(own.as_str()).filter(|own| !own.is_empty())
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.short())
    }
}

/// Whether it can name a namespace.
pub fn is_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.trim_matches('-') == text
        && text.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'))
}

/// Whether a text can be a namespace or name without changing which path a request has.
pub fn is_valid_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= 253
        && !name.contains(['/', '%'])
        && !name.contains(char::is_control)
}

/// Whether it is a name that most kinds allow.
pub fn is_subdomain(text: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|letter| plain(letter) || letter == '-')
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

pub fn is_label_value(text: &str) -> bool {
    let signs = ['-', '_', '.'];
    text.len() <= 63
        && text.trim_matches(signs) == text
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(&letter))
}

pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_subdomain) && !name.is_empty() && is_label_value(name)
}
