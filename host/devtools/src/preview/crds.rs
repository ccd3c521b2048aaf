//! What loading a plugin would do to the cluster's CRDs.

use serde_json::{Value, json};
use wasmop_cluster::crd;
use wasmop_cluster::crd::Installation;
use wasmop_model::ObjectId;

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
    let (live, manifest) = match crd::decide(connection, manifest, &candidate.spec.target.kind().kind, true).await? {
        Installation::Write { live, manifest } => (live, manifest),
        Installation::Left(lacks) => {
            if !lacks.is_empty() {
                tracing::warn!("{id} is not wasmop's to upgrade, and lacks {}", lacks.join(", "));
            }
            return Ok(None);
        }
    };
    let after = crd::write(connection, &manifest, true).await?;
    if live.is_null() {
        return Ok(Some(Change::new(Action::Create, id, String::new())));
    }
    let fields = fields(&json!({"spec": live["spec"]}), &json!({"spec": after["spec"]}), Value::clone);
    Ok((!fields.is_empty()).then(|| Change { fields, ..Change::new(Action::Update, id, String::new()) }))
}
