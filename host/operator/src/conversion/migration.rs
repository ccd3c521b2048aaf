//! Writing every object of a kind again: in the storage version, or without the traces of a version that is to go.
//!
//! Each write can be repeated at no cost, so a process that ends halfway leaves nothing for the next to know.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use wasmop_cluster::{Address, ApiError, Connection, crd};
use wasmop_model::children::managed_fields;
use wasmop_model::conversion::{storage_version, stored_versions};
use wasmop_model::reconciler::Target;
use wasmop_model::{Kind, ObjectId, Resource, Write, json, schema};

/// Every API server must have seen the new storage version, or it would write objects in the old one behind us.
/// Kubernetes allows its servers as long to see a new CRD.
const PROPAGATION: Duration = Duration::from_secs(5);
const WRITES_AT_ONCE: usize = 4;
const ATTEMPTS: usize = 3;

pub fn is_due(crd: &Value) -> bool {
    stored_versions(crd).iter().any(|stored| *stored != storage_version(crd))
}

/// Stores every object in the storage version, and only then says so in the CRD, unless that has changed meanwhile.
pub async fn migrate(connection: &Connection, crd: &Value) -> Result<(), String> {
    let (name, storage) = (json::text(&crd["metadata"]["name"]), storage_version(crd));
    tokio::time::sleep(PROPAGATION).await;
    let resource = served(crd);
    // The API server writes the whole object anew if its bytes differ. By way of the status, no admission sees it.
    let touch = if resource.has_status { Write::MergeStatus(json!({})) } else { Write::Merge(json!({})) };
    let objects = write_each(connection, &resource, "", |_| Some(touch.clone())).await?;
    let crds = crd::resource();
    let address = Address::new(&crds, "", name);
    let now = connection.get(address).await.map_err(explain)?.unwrap_or_default();
    if ["uid", "generation"].iter().any(|key| now["metadata"][key] != crd["metadata"][key]) {
        return Ok(());
    }
    let trim = Write::MergeStatus(json!({"status": {"storedVersions": [storage]}})).at_version_of(&now);
    connection.write(address, crd::MANAGER, &trim).await.map_err(explain)?;
    tracing::info!(crd = name, version = storage, objects, "stored objects migrated");
    Ok(())
}

/// An apply converts its object to every version in `managedFields`, and fails for good if the CRD has dropped one.
pub async fn forget_other_versions(connection: &Connection, crd: &Value, kept: &[&str], target: &Target) {
    let resource = served(crd);
    if forget_in(connection, &resource, "", kept).await {
        return;
    }
    // The host may have rights only in the namespaces that it serves.
    for namespace in target.exact_namespaces().unwrap_or_default() {
        forget_in(connection, &resource, namespace, kept).await;
    }
}

/// False if some objects may be left.
async fn forget_in(connection: &Connection, resource: &Resource, namespace: &str, kept: &[&str]) -> bool {
    let forget = |object: &Value| {
        let all = managed_fields::entries(object);
        let is_kept = |entry: &&Value| kept.contains(&Kind::new(json::text(&entry["apiVersion"]), "").version());
        let mut entries: Vec<_> = all.iter().filter(is_kept).cloned().collect();
        if entries.len() == all.len() {
            return None;
        }
        // An empty list would leave them as they are.
        if entries.is_empty() {
            entries.push(json!({}));
        }
        Some(Write::Merge(json!({"metadata": {"managedFields": entries}})).at_version_of(object))
    };
    for attempt in 1..=ATTEMPTS {
        match write_each(connection, resource, namespace, forget).await {
            Ok(_) => return true,
            Err(cause) if attempt == ATTEMPTS => {
                let effect = "a server-side apply of such an object fails until its managedFields are cleared";
                tracing::warn!(cause, effect, "some managedFields may still name a version that is being dropped");
            }
            Err(_) => {}
        }
    }
    false
}

/// In the storage version if that is served, where it needs the fewest conversions.
fn served(crd: &Value) -> Resource {
    let (spec, versions) = (&crd["spec"], wasmop_model::conversion::versions(crd));
    let mut candidates = [schema::version(crd, storage_version(crd))].into_iter().chain(versions);
    let version = candidates.find(|version| version["served"] == true).unwrap_or(&Value::Null);
    let api_version = format!("{}/{}", json::text(&spec["group"]), json::text(&version["name"]));
    Resource {
        plural: json::text(&spec["names"]["plural"]).into(),
        namespaced: spec["scope"] != "Cluster",
        has_status: version["subresources"]["status"].is_object(),
        ..Resource::guess(&Kind::new(&api_version, json::text(&spec["names"]["kind"])))
    }
}

/// Lists the objects' metadata a page at a time. One that is refused does not hold up the others. Gives their number.
async fn write_each(
    connection: &Connection,
    resource: &Resource,
    namespace: &str,
    write_for: impl Fn(&Value) -> Option<Write> + Sync,
) -> Result<usize, String> {
    let mut writes = Vec::new();
    let mut visit = |object: Value| writes.extend(write_for(&object).map(|write| (ObjectId::of(&object), write)));
    connection.cluster.each_metadata(Address::new(resource, namespace, ""), "", &mut visit).await.map_err(explain)?;
    let count = writes.len();
    let send = |(id, write): (ObjectId, Write)| async move {
        match connection.write(Address::new(resource, &id.namespace, &id.name), crd::MANAGER, &write).await {
            Err(error) if error.code() != 404 => Some(format!("{id}: {}", explain(error))),
            _ => None,
        }
    };
    let mut answers = stream::iter(writes).map(send).buffer_unordered(WRITES_AT_ONCE);
    let (mut failed, mut first) = (0, None);
    while let Some(answer) = answers.next().await {
        failed += usize::from(answer.is_some());
        first = first.or(answer);
    }
    first.map_or(Ok(count), |first| Err(format!("{failed} of {count} objects cannot be written, such as {first}")))
}

pub fn explain(error: ApiError) -> String {
    match error.code() {
        403 => format!(
            "{error}; apply the rules that `wasmop install --webhooks` prints for a Reconciler with no for.namespaces"
        ),
        _ => error.to_string(),
    }
}
