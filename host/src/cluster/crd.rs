//! Installing CRDs: created when absent, upgraded only if wasmop created them, and never deleted.

use serde_json::{Value, json};

use super::{Address, ApiError, Connection, Kind, Patch, Resource, marks, schema};
use crate::json;

/// Says that wasmop created the CRD, and from what.
const INSTALLED: &str = "wasmop.dev/installed";
/// Not a Reconciler's own, since a CRD outlives the Reconciler that brought it.
const MANAGER: &str = "wasmop";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the CRD {name} is refused: {cause}")]
    Refused { name: String, cause: String },
    #[error("the CRD {name} cannot be installed: {source}")]
    Api { name: String, source: ApiError },
}

pub fn resource() -> Resource {
    Resource::guess(&Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"))
}

/// Checks that a plugin's CRD defines something in its own API group, with no webhook.
pub fn check(crd: &Value, group: &str) -> Result<(), Error> {
    let name = json::text(&crd["metadata"]["name"]);
    let cause = if Kind::of(crd) != resource().kind || !Address::is_valid_name(name) {
        "it is not a named apiextensions.k8s.io/v1 CustomResourceDefinition".into()
    } else if crd["spec"]["group"] != group || name.split_once('.').is_none_or(|(_, suffix)| suffix != group) {
        format!("it is outside {group}, the API group of spec.for")
    } else if crd["spec"]["conversion"]["strategy"] == "Webhook" {
        "it needs a conversion webhook, which wasmop does not serve; give its versions the same fields".into()
    } else {
        return Ok(());
    };
    Err(Error::Refused { name: name.into(), cause })
}

/// Installs a CRD. If one that is not ours to change is there, gives what it lacks.
pub async fn install(connection: &Connection, crd: &Value, may_upgrade: bool) -> Result<Vec<String>, Error> {
    let (name, resource) = (json::text(&crd["metadata"]["name"]), resource());
    let address = Address::new(&resource, "", name);
    let failed = |source| Error::Api { name: name.into(), source };
    let hash = json::short_hash(&crd.to_string());
    let (verb, version) = match connection.get(address).await.map_err(failed)? {
        None => ("create", json!("1")),
        Some(live) => match live["metadata"]["annotations"][INSTALLED].as_str() {
            Some(installed) if installed == hash => return Ok(Vec::new()),
            Some(_) if may_upgrade => {
                check_upgrade(&live, crd).map_err(|cause| Error::Refused { name: name.into(), cause })?;
                ("update", live["metadata"]["resourceVersion"].clone())
            }
            _ => return Ok(lacks(&live, crd)),
        },
    };
    let mut manifest = json!({
        "apiVersion": crd["apiVersion"],
        "kind": crd["kind"],
        "metadata": {"name": name, "resourceVersion": version, "labels": crd["metadata"]["labels"], "annotations": crd["metadata"]["annotations"]},
        "spec": crd["spec"],
    });
    marks::strip(&mut manifest);
    marks::set_annotation(&mut manifest, INSTALLED, Some(hash));
    json::object_at(&mut manifest, &["metadata"]).retain(|_, value| !value.is_null());
    connection.patch(address, Patch::Apply, MANAGER, &manifest).await.map_err(failed)?;
    tracing::info!(verb, object = format!("CustomResourceDefinition {name}"), "write");
    Ok(Vec::new())
}

fn check_upgrade(live: &Value, new: &Value) -> Result<(), String> {
    let storage = json::items(&new["spec"]["versions"]).iter().find(|version| version["storage"] == true);
    let storage = storage.map_or("", |version| json::text(&version["name"]));
    for stored in json::items(&live["status"]["storedVersions"]).iter().map(json::text) {
        if schema::version(new, stored).is_null() {
            return Err(format!(
                "the new one drops the stored version {stored}; keep it, or migrate the objects and remove it from status.storedVersions"
            ));
        }
        let lost = |version| {
            schema::lost_fields(schema::of_version(live, stored), schema::of_version(new, version), "").join(", ")
        };
        match (lost(stored), lost(storage)) {
            (dropped, _) if !dropped.is_empty() => {
                return Err(format!(
                    "the new one drops stored fields of {stored}: {dropped}; keep them, or first remove them from the CRD by hand"
                ));
            }
            (_, moved) if !moved.is_empty() => {
                return Err(format!(
                    "storing {storage} needs conversion from {stored}, as it lacks {moved}; give both versions those fields"
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

/// What the plugin's CRD has and the live one has not.
fn lacks(live: &Value, wanted: &Value) -> Vec<String> {
    let mut lacking = Vec::new();
    for version in json::items(&wanted["spec"]["versions"]) {
        let name = json::text(&version["name"]);
        let served = schema::version(live, name);
        if served.is_null() {
            lacking.push(format!("the version {name}"));
            continue;
        }
        let subresources =
            json::fields(&version["subresources"]).filter(|(part, _)| served["subresources"][part].is_null());
        lacking.extend(subresources.map(|(part, _)| format!("the {part} subresource")));
        let shown = |column: &&Value| {
            json::items(&served["additionalPrinterColumns"]).iter().any(|live| live["name"] == column["name"])
        };
        let columns = json::items(&version["additionalPrinterColumns"])
            .iter()
            .filter(|column| column["name"] != "Age" && !shown(column));
        lacking.extend(columns.map(|column| format!("the column {}", json::text(&column["name"]))));
        // A plugin that takes any field loses nothing by a stricter schema.
        let fields = schema::lost_fields(schema::of_version(wanted, name), schema::of_version(live, name), "");
        lacking.extend(
            fields
                .iter()
                .filter(|path| !path.ends_with(".*"))
                .map(|path| format!("the field {}", path.trim_start_matches('.'))),
        );
    }
    lacking
}
