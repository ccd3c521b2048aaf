//! Where manifests come from, and at which revisions.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Unknown, is_blank, is_default, refuse_unknown, unsupported};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Source {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[serde(skip_serializing_if = "is_default")]
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub target_revision: String,
    #[serde(skip_serializing_if = "is_default")]
    pub chart: String,
    #[serde(rename = "ref", skip_serializing_if = "is_default")]
    pub reference: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tag_prefix: String,
    #[serde(skip_serializing_if = "is_default")]
    pub directory: Directory,
    /// The tool of this name checks these options, and refuses one that it does not know.
    #[serde(skip_serializing_if = "is_default")]
    pub kustomize: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub helm: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub plugin: Map<String, Value>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Directory {
    #[serde(skip_serializing_if = "is_default")]
    pub recurse: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub include: String,
    #[serde(skip_serializing_if = "is_default")]
    pub exclude: String,
    #[serde(rename = "disableExtensionFilter", skip_serializing_if = "is_default")]
    pub disable_extension_filter: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub jsonnet: Jsonnet,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Jsonnet {
    #[serde(skip_serializing_if = "is_default")]
    ext_vars: Vec<JsonnetVariable>,
    #[serde(skip_serializing_if = "is_default")]
    tlas: Vec<JsonnetVariable>,
    #[serde(skip_serializing_if = "is_default")]
    libs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonnetVariable {
    name: String,
    #[serde(default)]
    value: String,
    #[serde(default, skip_serializing_if = "is_default")]
    code: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SourceType {
    Directory,
    Kustomize,
    Helm,
    Plugin,
    /// Only in a status that Argo CD wrote.
    #[serde(rename = "", other)]
    Other,
}

/// Sources and their revisions, in the singular or the plural as the spec has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    pub revision: String,
    #[serde(skip_serializing_if = "is_default")]
    pub revisions: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<Source>,
}

impl Source {
    /// Drops what asks for nothing, so that equal sources compare equal.
    pub fn normalized(mut self) -> Self {
        for fields in [&mut self.unknown, &mut self.directory.unknown, &mut self.kustomize, &mut self.plugin] {
            fields.retain(|_, value| !is_blank(value) || value.as_object().is_some_and(is_labels));
        }
        // A merge patch cannot carry a null into the status or an operation, but text can.
        if let Some(values) = self.helm.get("valuesObject").filter(|values| holds_null(values)).map(Value::to_string) {
            self.helm.remove("valuesObject");
            self.helm.insert("values".into(), values.into());
        }
        self.helm.retain(|name, value| name == "valuesObject" || !is_blank(value));
        self
    }

    pub fn wants_helm_3(&self) -> bool {
        self.helm.get("version").is_some_and(|version| version == "v3")
    }

    /// The type that an option block asks for.
    pub fn declared_type(&self, field: &str) -> Result<Option<SourceType>, String> {
        let blocks = [
            (SourceType::Directory, !is_default(&self.directory)),
            (SourceType::Kustomize, !self.kustomize.is_empty()),
            (SourceType::Helm, !self.helm.is_empty() || !self.chart.is_empty() && self.plugin.is_empty()),
            (SourceType::Plugin, !self.plugin.is_empty()),
        ];
        let mut declared = blocks.into_iter().filter_map(|(kind, given)| given.then_some(kind));
        match (declared.next(), declared.next()) {
            (Some(first), Some(second)) => Err(format!("{field} is both {first:?} and {second:?}; keep one")),
            (only, _) => Ok(only),
        }
    }

    pub fn check(&self, field: &str) -> Result<(), String> {
        refuse_unknown(field, &self.unknown)?;
        refuse_unknown(&format!("{field}.directory"), &self.directory.unknown)?;
        self.declared_type(field)?;
        if self.repo_url.is_empty() {
            return Err(format!("{field}.repoURL is required"));
        }
        if self.path.starts_with('/') || self.path.split('/').any(|segment| segment == "..") {
            return Err(format!("{field}.path must be relative to the repository's root, without \"..\""));
        }
        if !self.chart.is_empty() && !self.reference.is_empty() {
            return Err(format!("{field} has both ref and chart; only a git source can be a ref"));
        }
        if !self.reference.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
            return Err(format!("{field}.ref may hold only letters, digits, \"-\" and \"_\""));
        }
        if self.kustomize.contains_key("version") {
            return Err(unsupported(&format!("{field}.kustomize.version")));
        }
        if self.helm.get("version").is_some_and(|version| version != "v3" && version != "v4") {
            return Err(unsupported(&format!("{field}.helm.version")));
        }
        Ok(())
    }
}

/// Labels with empty values still say something.
fn is_labels(fields: &Map<String, Value>) -> bool {
    !fields.is_empty() && fields.values().all(Value::is_string)
}

fn holds_null(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|fields| fields.values().any(holds_null))
}

impl Target {
    pub fn is_plural(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn all_sources(&self) -> &[Source] {
        if self.is_plural() { &self.sources } else { self.source.as_slice() }
    }

    /// Empty if none was given.
    pub fn revision_of(&self, index: usize) -> &str {
        if self.is_plural() { self.revisions.get(index).map_or("", String::as_str) } else { &self.revision }
    }

    /// The same sources at these revisions.
    pub fn at(&self, revisions: Vec<String>) -> Self {
        let mut sources = self.all_sources().iter().cloned().map(Source::normalized);
        if self.is_plural() {
            Self { revisions, sources: sources.collect(), ..Self::default() }
        } else {
            Self { revision: revisions.concat(), source: sources.next(), ..Self::default() }
        }
    }

    /// In the form that this plugin writes, whoever wrote it.
    pub fn normalized(&self) -> Self {
        self.at((0..self.all_sources().len()).map(|index| self.revision_of(index).into()).collect())
    }

    /// Where a source is in the spec, for messages.
    pub fn field(&self, index: usize) -> String {
        if self.is_plural() { format!("spec.sources[{index}]") } else { "spec.source".into() }
    }

    pub fn check(&self) -> Result<(), String> {
        if self.all_sources().is_empty() {
            return Err("spec.source or spec.sources is required".into());
        }
        self.all_sources().iter().enumerate().try_for_each(|(index, source)| source.check(&self.field(index)))
    }

    pub fn describe(&self) -> String {
        if self.is_plural() { self.revisions.join(", ") } else { self.revision.clone() }
    }
}
