//! The requests that an [`Update`] takes. They are the same on every cluster that stores objects.

use serde_json::{Value, json};
use wasmop_model::children::{adoption, managed_fields, repair};
use wasmop_model::marks::Mark;
use wasmop_model::write::at_version_of;
use wasmop_model::{Object, Received, Update, Write, json, marks};

use crate::cluster::{Cluster, Request, Written};
use crate::error::ApiError;
use crate::patch;

/// Takes `spec.replicas` over from us, so that it keeps its value.
const REPLICAS_MANAGER: &str = "wasmop-replicas";

pub async fn write(cluster: &dyn Cluster, request: Request<'_>, update: &Update) -> Result<Written, ApiError> {
    let send = async |write| cluster.write(Request { write: &write, ..request }).await;
    if request.dry_run || !update.patches.is_empty() {
        let (after, needed) = Box::pin(try_out(cluster, Request { dry_run: true, ..request }, update)).await?;
        if request.dry_run {
            return Received::new(json::to_text(&after).into())
                .map(Written::Object)
                .map_err(|error| ApiError::answered(502, error));
        }
        if let Some(patch) = needed {
            return patch::send(cluster, Request { write: &Write::Merge(patch), ..request }, &update.manifest).await;
        }
    }
    let Some(entries) = &update.managed_fields else { return apply(cluster, request, update, &update.live).await };
    let ours = send(patch::of_managed_fields(&update.live, entries.clone())).await?.value()?;
    let applied = apply(cluster, request, update, &ours).await;
    // After a failed adoption the object must not look like ours.
    if applied.is_err()
        && let Ok(Some(now)) = cluster.get(request.address).await
        && Mark::of(&now) == Mark::of(&update.live)
    {
        send(patch::of_managed_fields(&now, adoption::given_up(&now, request.manager))).await.ok();
    }
    applied
}

/// What the object would become, and the patch that this takes if an apply does not give it.
async fn try_out(
    cluster: &dyn Cluster,
    request: Request<'_>,
    update: &Update,
) -> Result<(Value, Option<Value>), ApiError> {
    let mut applied = simulate(cluster, request, update).await;
    // A patch would drop a misspelt field in silence.
    let may_be_valid =
        |error: &ApiError| error.code() == 422 || error.is_about_repeated_keys() || error.is_about_versions();
    if applied.as_ref().is_err_and(|error| !may_be_valid(error)) {
        return applied.map(|after| (after, None));
    }
    let gives = |applied: &Result<Value, ApiError>, result: &Value| {
        let note = |object: &Value| object["metadata"]["annotations"][marks::LAST_APPLIED].clone();
        applied.as_ref().is_ok_and(|after| Object::changes(after, result).is_empty() && note(after) == note(result))
    };
    let mut refusal = None;
    for patch in &update.patches {
        let write = Write::Merge(patch.clone());
        if gives(&applied, &write.applied_to(&update.live)) {
            return applied.map(|after| (after, None));
        }
        match cluster.write(Request { write: &write, ..request }).await.and_then(Written::value) {
            Ok(patched) if gives(&applied, &patched) => return Ok((patched, None)),
            Ok(patched) => {
                let mut entries = update.managed_fields.clone();
                if applied.is_err_and(|error| error.is_about_versions())
                    && let Some(whole) = cluster.get(request.address).await?
                {
                    entries = Some(repair::in_one_version(
                        &whole,
                        entries.as_deref().unwrap_or(managed_fields::entries(&whole)),
                    ));
                }
                let mut patch = at_version_of(&update.live, patch.clone());
                if let Some(entries) = entries {
                    patch["metadata"]["managedFields"] = entries.into();
                }
                return Ok((patched, Some(patch)));
            }
            Err(error) if error.code() == 422 => refusal = Some(error),
            Err(error) => return Err(error),
        }
    }
    // Where kubectl would fail, an apply may still do.
    if let Some(refusal) = refusal {
        applied = applied.map_err(|_| refusal);
    }
    applied.map(|after| (after, None))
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
    let write = Write::Apply(at_version_of(&live, update.manifest.clone()));
    match cluster.write(Request { write: &write, ..request }).await {
        Err(refusal) => Box::pin(patch::after_refusal(cluster, request, refusal, &live, None, &update.manifest)).await,
        applied => applied,
    }
}

/// One dry run does not see the effect of another, so the steps before the apply are worked out here.
async fn simulate(cluster: &dyn Cluster, request: Request<'_>, update: &Update) -> Result<Value, ApiError> {
    let send = async |write| cluster.write(Request { write: &write, ..request }).await?.value();
    let Update { live, managed_fields, removal, keeps_replicas, .. } = update;
    let mut manifest = update.manifest.clone();
    if *keeps_replicas {
        json::object_at(&mut manifest, &["spec"]).insert("replicas".into(), live["spec"]["replicas"].clone());
    }
    let mut applied = send(Write::Apply(manifest.clone())).await;
    if update.patches.is_empty()
        && let Err(refusal) = applied
    {
        let repaired = patch::after_refusal(cluster, request, refusal, live, managed_fields.as_deref(), &manifest);
        applied = repaired.await.and_then(Written::value);
    }
    let mut after = match applied {
        // The old fields and the new may be invalid only together.
        Err(error) if error.code() == 422 && managed_fields.is_some() && !error.is_about_nulls() => {
            Write::Merge(manifest.clone()).applied_to(live)
        }
        applied => applied?,
    };
    if let Some(entries) = managed_fields {
        // The replaced tool's fields are taken off here, and the server fills in its defaults.
        managed_fields::prune(&mut after, entries, &manifest);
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
