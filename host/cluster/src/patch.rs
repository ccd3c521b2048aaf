//! Writing a child in another way than by an apply, where that is refused or would give another result.

use serde_json::{Value, json};
use wasmop_model::Write;
use wasmop_model::children::{managed_fields, repair};
use wasmop_model::write::at_version_of;

use crate::cluster::{Cluster, Request, Written};
use crate::error::ApiError;

pub fn of_managed_fields(live: &Value, entries: Vec<Value>) -> Write {
    Write::Merge(at_version_of(live, json!({"metadata": {"managedFields": entries}})))
}

/// Sends any write. A new child that no apply can make is made by a POST, which fails just as well if its name is taken.
pub async fn or_create(cluster: &dyn Cluster, request: Request<'_>) -> Result<Written, ApiError> {
    match (cluster.write(request).await, request.write) {
        (Err(error), Write::Apply(manifest))
            if manifest["metadata"]["resourceVersion"] == "1"
                && (error.is_about_repeated_keys() || error.is_about_nulls()) =>
        {
            let create = Write::Create(request.write.applied_to(&Value::Null));
            Box::pin(send(cluster, Request { write: &create, ..request }, manifest)).await
        }
        (written, _) => written,
    }
}

/// Sends a write that stands for applying the manifest, and then says so in `managedFields`.
pub async fn send(cluster: &dyn Cluster, request: Request<'_>, manifest: &Value) -> Result<Written, ApiError> {
    const ATTEMPTS: usize = 5;
    let written = cluster.write(request).await?;
    let (Written::Object(answer), false) = (&written, request.dry_run) else { return Ok(written) };
    let mut now = Written::Object(answer.clone()).value()?;
    let uid = now["metadata"]["uid"].clone();
    // The object's controller is about to write its status.
    for _ in 0..ATTEMPTS {
        let write = of_managed_fields(&now, repair::as_if_applied(&now, manifest, request.manager));
        match cluster.write(Request { write: &write, ..request }).await {
            Err(error) if error.code() == 409 => {}
            Err(_) => break,
            noted => return noted,
        }
        match cluster.get(request.address).await {
            Ok(Some(newer)) if newer["metadata"]["uid"] == uid => now = newer,
            _ => break,
        }
    }
    // The object itself is as it should be.
    Ok(written)
}

/// Follows a refused apply to `live` with what may get past the refusal, if anything. `entries` stand in for the
/// object's `managedFields`.
pub async fn after_refusal(
    cluster: &dyn Cluster,
    request: Request<'_>,
    refusal: ApiError,
    live: &Value,
    entries: Option<&[Value]>,
    manifest: &Value,
) -> Result<Written, ApiError> {
    let on_condition = |body| if request.dry_run { body } else { at_version_of(live, body) };
    if refusal.is_about_nulls()
        && let Some(manifest) = repair::without_refused_nulls(manifest, &refusal.to_string())
    {
        return cluster.write(Request { write: &Write::Apply(on_condition(manifest)), ..request }).await;
    }
    let is_in_the_way = refusal.is_about_merged_fields() && repair::can_make_way(manifest);
    if !refusal.is_about_repeated_keys() && !is_in_the_way && !refusal.is_about_versions() {
        return Err(refusal);
    }
    // The cache holds nobody else's `managedFields`.
    let Some(whole) = cluster.get(request.address).await? else { return Err(refusal) };
    let entries = entries.unwrap_or(managed_fields::entries(&whole));
    if refusal.is_about_versions() && !request.dry_run {
        let write = of_managed_fields(live, repair::in_one_version(&whole, entries));
        let moved = cluster.write(Request { write: &write, ..request }).await?.value()?;
        return cluster
            .write(Request { write: &Write::Apply(at_version_of(&moved, manifest.clone())), ..request })
            .await;
    }
    let patch = repair::patch(&whole, entries, manifest, request.manager);
    let patched = send(cluster, Request { write: &Write::Merge(on_condition(patch)), ..request }, manifest).await?;
    let Written::Object(answer) = &patched else { return Ok(patched) };
    if request.dry_run || refusal.is_about_repeated_keys() {
        return Ok(patched);
    }
    // The way is clear now. The patch has merged maps that an apply replaces whole, such as a selector.
    let apply = Write::Apply(at_version_of(&Written::Object(answer.clone()).value()?, manifest.clone()));
    Ok(cluster.write(Request { write: &apply, ..request }).await.unwrap_or(patched))
}
