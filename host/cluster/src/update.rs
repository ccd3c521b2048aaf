//! The requests that an [`Update`] takes. They are the same on every cluster that stores objects.

use serde_json::{Value, json};
use wasmop_model::children::adoption;
use wasmop_model::marks::Mark;
use wasmop_model::write::at_version_of;
use wasmop_model::{Received, Update, Write, json};

use crate::cluster::{Cluster, Request, Written};
use crate::error::ApiError;

/// Takes `spec.replicas` over from us, so that it keeps its value.
const REPLICAS_MANAGER: &str = "wasmop-replicas";

pub async fn write(cluster: &dyn Cluster, request: Request<'_>, update: &Update) -> Result<Written, ApiError> {
    let send = async |write| cluster.write(Request { write: &write, ..request }).await;
    if request.dry_run {
        let after = simulate(cluster, request, update).await?;
        return Received::new(json::to_text(&after).into())
            .map(Written::Object)
            .map_err(|error| ApiError::answered(502, error));
    }
    let Some(entries) = &update.managed_fields else { return apply(cluster, request, update, &update.live).await };
    let ours = send(with_managed_fields(&update.live, entries.clone())).await?.value()?;
    let applied = apply(cluster, request, update, &ours).await;
    // After a failed adoption the object must not look like ours.
    if applied.is_err()
        && let Ok(Some(now)) = cluster.get(request.address).await
        && Mark::of(&now) == Mark::of(&update.live)
    {
        send(with_managed_fields(&now, adoption::given_up(&now, request.manager))).await.ok();
    }
    applied
}

fn with_managed_fields(live: &Value, entries: Vec<Value>) -> Write {
    Write::Merge(at_version_of(live, json!({"metadata": {"managedFields": entries}})))
}

async fn apply(
    cluster: &dyn Cluster,
    request: Request<'_>,
    update: &Update,
    live: &Value,
) -> Result<Written, ApiError> {
    let mut live = std::borrow::Cow::Borrowed(live);
    if let Some((_, patch)) = &update.removal {
        let write = Write::Merge(at_version_of(&live, patch.clone()));
        *live.to_mut() = cluster.write(Request { write: &write, ..request }).await?.value()?;
    }
    if update.keeps_replicas {
        let replicas = json!({
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "metadata": {"name": live["metadata"]["name"], "uid": live["metadata"]["uid"]},
            "spec": {"replicas": live["spec"]["replicas"]},
        });
        let write = Write::Apply(at_version_of(&live, replicas));
        *live.to_mut() =
            cluster.write(Request { write: &write, manager: REPLICAS_MANAGER, ..request }).await?.value()?;
    }
    cluster.write(Request { write: &Write::Apply(at_version_of(&live, update.manifest.clone())), ..request }).await
}

/// One dry run does not see the effect of another, so the steps before the apply are worked out here.
async fn simulate(cluster: &dyn Cluster, request: Request<'_>, update: &Update) -> Result<Value, ApiError> {
    let send = async |write| cluster.write(Request { write: &write, ..request }).await?.value();
    let Update { live, managed_fields, removal, keeps_replicas, .. } = update;
    let mut manifest = update.manifest.clone();
    if *keeps_replicas {
        json::object_at(&mut manifest, &["spec"]).insert("replicas".into(), live["spec"]["replicas"].clone());
    }
    let mut after = match send(Write::Apply(manifest.clone())).await {
        // The old fields and the new may be invalid only together.
        Err(error) if error.code() == 422 && managed_fields.is_some() => {
            Write::Merge(manifest.clone()).applied_to(live)
        }
        applied => applied?,
    };
    if let Some(entries) = managed_fields {
        // The replaced tool's fields are taken off here, and the server fills in its defaults.
        adoption::prune(&mut after, entries, &manifest);
        let mut patch = json::merge_patch(live, &after).unwrap_or_else(|| json!({}));
        json::remove(&mut patch, "/metadata/managedFields");
        json::remove(&mut patch, "/metadata/resourceVersion");
        after = send(Write::Merge(patch)).await?;
    }
    // The apply brings back those that its manifest has.
    for pointer in removal.iter().flat_map(|(pointers, _)| pointers) {
        if manifest.pointer(pointer).is_none() {
            json::remove(&mut after, pointer);
        }
    }
    Ok(after)
}
