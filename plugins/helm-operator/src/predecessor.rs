//! A release that was installed before its parent had a record: by operator-sdk, by Helm, or before a restore.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wasmop_sdk::{ErrorKind, Failure, Result};
use watches::yaml::items;

use crate::archive;
use crate::key::{self, Key, text};
use crate::release::Release;
use crate::render::is_hook;

/// Helm's limit, which also keeps the name a valid label.
const LONGEST_NAME: usize = 53;

pub struct Predecessor {
    pub revision: u32,
    /// The values and the chart's version that it was given, if those are known.
    pub given: Option<(Value, Value)>,
}

pub fn find(release: &Release) -> Result<Option<Predecessor>> {
    let mut newest: Option<Predecessor> = None;
    for secret in secrets(release)?.iter().filter(|secret| secret["metadata"]["labels"]["status"] == "deployed") {
        let mut stored = decode(secret).unwrap_or_default();
        let chart = text(&stored, "/chart/metadata/name");
        if !release.is_owner_of(secret) && !chart.is_empty() && chart != release.project.chart_name {
            return Err(Failure::transient(format!(
                "duplicate release name: {} is a release of the chart {chart}; uninstall it, or use another name",
                release.name
            )));
        }
        let revision = text(secret, "/metadata/labels/version").parse().unwrap_or(1);
        if newest.as_ref().is_none_or(|newest| newest.revision < revision) {
            let version = stored["chart"]["metadata"]["version"].clone();
            let given = stored.as_object_mut().map(|stored| (stored.remove("config").unwrap_or_default(), version));
            newest = Some(Predecessor { revision, given });
        }
    }
    Ok(newest.or_else(|| has_traces(release).then_some(Predecessor { revision: 1, given: None })))
}

/// The Secrets in which Helm has stored this release. With no grant for them, the traces must do.
fn secrets(release: &Release) -> Result<Vec<Value>> {
    if release.name.len() > LONGEST_NAME {
        return Ok(Vec::new());
    }
    let (reader, selector) = (release.context.cluster(), format!("owner=helm,name={}", release.name));
    let mut found = match reader.namespace(&release.namespace).list_kind("v1", "Secret", &selector) {
        Err(error) if error.kind == ErrorKind::Denied => Vec::new(),
        found => found?,
    };
    found.retain(|secret| !is_anothers(release, secret));
    Ok(found)
}

/// Such as an object of an earlier parent of this name, which the garbage collector has yet to delete.
fn is_anothers(release: &Release, object: &Value) -> bool {
    !items(&object["metadata"]["ownerReferences"]).is_empty() && !release.is_owner_of(object)
}

fn decode(secret: &Value) -> Option<Value> {
    let stored = BASE64_STANDARD.decode(text(secret, "/data/release")).ok()?;
    serde_json::from_slice(&archive::decompress(&BASE64_STANDARD.decode(stored).ok()?).ok()?).ok()
}

/// What outlasts an uninstallation is no sign of a release.
fn has_traces(release: &Release) -> bool {
    let is_trace = |key: &Key, object: &Value| {
        let outlasts = key.holds_data() || key::is_kept(object) || is_hook(object);
        !outlasts && !key::is_being_deleted(object) && !is_anothers(release, object)
    };
    release.parent["status"]["deployedRelease"]["name"] == release.name
        || release.children.iter().any(|(key, child)| !child.adopting && is_trace(key, &child.object))
}
