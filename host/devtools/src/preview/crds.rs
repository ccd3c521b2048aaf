//! What loading a plugin would do to the cluster's CRDs.

use serde_json::{Value, json};
use wasmop_cluster::crd;
use wasmop_cluster::crd::Installation;
use wasmop_model::{ObjectId, conversion, json};

use super::Candidate;
use super::change::{Action, Change, fields};

pub async fn changes(candidate: &Candidate) -> Vec<Change> {
    let mut changes = Vec::new();
    for manifest in &candidate.plugin.crds {
        let id = ObjectId::of(manifest);
        match change(candidate, manifest, &id).await {
            Ok(change) => changes.extend(change),
            Err(crd::Error::Api { source, .. }) if !matches!(source.code(), 400 | 422) => {
                changes.push(Change::new(Action::Unknown, &id, source.to_string()))
            }
            Err(refusal) => changes.push(Change::new(Action::Fail, &id, refusal.to_string())),
        }
    }
    changes
}

async fn change(candidate: &Candidate, manifest: &Value, id: &ObjectId) -> Result<Option<Change>, crd::Error> {
    let connection = &candidate.runtime.connection;
    let kind = candidate.spec.target.kind();
    let mut manifest = manifest.clone();
    if candidate.plugin.converted_crd(&kind) == Some(&manifest) {
        // Only the host knows its address. A dry run calls no webhook.
        manifest = conversion::with_webhook(&manifest, &json!({"service": {"namespace": "wasmop", "name": "wasmop"}}));
    }
    let (live, manifest) = match crd::decide(connection, &manifest, &kind.kind, true).await? {
        Installation::Write { live, manifest } => (live, manifest),
        Installation::Left { lacks, .. } => {
            if !lacks.is_empty() {
                tracing::warn!("{id} is not wasmop's to upgrade, and lacks {}", lacks.join(", "));
            }
            return Ok(None);
        }
    };
    let after = crd::write(connection, &live, &manifest, true).await?;
    if live.is_null() {
        return Ok(Some(Change::new(Action::Create, id, String::new())));
    }
    let shown = |crd: &Value| {
        let mut shown = json!({"spec": crd["spec"]});
        json::remove(&mut shown, "/spec/conversion/webhook");
        shown
    };
    let fields = fields(&shown(&live), &shown(&after), Value::clone);
    Ok((!fields.is_empty()).then(|| Change { fields, ..Change::new(Action::Update, id, String::new()) }))
}
