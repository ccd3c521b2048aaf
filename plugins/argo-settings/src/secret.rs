use std::collections::BTreeMap;

use serde::Deserialize;
use wasmop_sdk::k8s_openapi::ByteString;
use wasmop_sdk::{Error, SecretName};

use crate::Settings;

pub(crate) const TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";

/// One of Argo CD's labelled Secrets. It has no `Debug`, so that it cannot reach a message.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Secret {
    pub metadata: Metadata,
    data: BTreeMap<String, ByteString>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    name: String,
    namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Settings<'_> {
    pub(crate) fn secrets(&self, secret_type: &str) -> Result<Vec<Secret>, Error> {
        self.reader.list_kind("v1", "Secret", &format!("{TYPE_LABEL}={secret_type}"))
    }
}

impl Secret {
    /// Trimmed, since a value made from a file or by `echo` ends in a line break. Empty if absent.
    pub fn text(&self, key: &str) -> &str {
        self.data.get(key).and_then(|value| str::from_utf8(&value.0).ok()).unwrap_or_default().trim()
    }

    pub fn has(&self, key: &str) -> bool {
        !self.text(key).is_empty()
    }

    /// The spellings of Go's `strconv.ParseBool`.
    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.text(key), "true" | "True" | "TRUE" | "t" | "T" | "1")
    }

    pub fn name(&self) -> SecretName {
        SecretName { namespace: Some(self.metadata.namespace.clone()), name: self.metadata.name.clone() }
    }

    pub fn invalid(&self, problem: &str) -> Error {
        crate::invalid(format!("Secret {}/{}: {problem}", self.metadata.namespace, self.metadata.name))
    }
}
