//! Installing CRDs: created when absent, upgraded only if wasmop created them, and never deleted.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_model::conversion::{has_webhook, storage_version, stored_versions, version_names, versions, with_only};
use wasmop_model::names::is_valid_name;
use wasmop_model::{Catalog, Kind, Resource, Write, json, marks, schema};

use crate::{Address, ApiError, Connection, Written};

/// Says that wasmop created the CRD, and from what.
const INSTALLED: &str = "wasmop.dev/installed";
/// Not a Reconciler's own, since a CRD outlives the Reconciler that brought it.
pub const MANAGER: &str = "wasmop";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the CRD {name} is refused: {cause}")]
    Refused { name: String, cause: String },
    #[error(
        "the CRD {name} is refused: the new one drops stored fields of {version}: {fields}; to keep their values, leave \
         {version} as it is and add a version that the plugin converts to (docs/versions.md)"
    )]
    DropsFields { name: String, version: String, fields: String },
    #[error("the CRD {name} cannot be installed: {source}")]
    Api { name: String, source: ApiError },
}

pub fn resource() -> Resource {
    Resource::guess(&Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"))
}

/// Checks that a plugin's CRD defines something in its own API group, with no webhook other than the one
/// that the host puts in for a plugin that `converts` it.
pub fn check(crd: &Value, group: &str, converts: bool) -> Result<(), Error> {
    let name = json::text(&crd["metadata"]["name"]);
    let cause = if Kind::of(crd) != resource().kind || !is_valid_name(name) {
        "it is not a named apiextensions.k8s.io/v1 CustomResourceDefinition".into()
    } else if crd["spec"]["group"] != group || name.split_once('.').is_none_or(|(_, suffix)| suffix != group) {
        format!("it is outside {group}, the API group of spec.for")
    } else if has_webhook(crd) && !converts {
        "it names a conversion webhook; have the plugin convert the kind of spec.for (docs/versions.md), or give its versions the same fields".into()
    } else {
        return Ok(());
    };
    Err(Error::Refused { name: name.into(), cause })
}

/// The `wasmop.dev/installed` annotation.
#[derive(Serialize, Deserialize)]
struct Installed {
    v: u32,
    /// The kind whose plugin brought it.
    by: String,
    hash: String,
}

/// What installing a CRD comes to.
pub enum Installation {
    /// It is current, or not the plugin's to change. With what it lacks.
    Left { live: Value, lacks: Vec<String> },
    /// `live` is null for a new one.
    Write { live: Value, manifest: Value },
}

/// Installs a CRD for the plugin of the kind `by`. If one that is not that plugin's to change is
/// there, gives what it lacks.
pub async fn install(connection: &Connection, crd: &Value, by: &str, may_upgrade: bool) -> Result<Vec<String>, Error> {
    match decide(connection, crd, by, may_upgrade).await? {
        Installation::Left { lacks, .. } => Ok(lacks),
        Installation::Write { live, manifest } => store(connection, &live, &manifest).await.and(Ok(Vec::new())),
    }
}

/// Carries out an [`Installation::Write`].
pub async fn store(connection: &Connection, live: &Value, manifest: &Value) -> Result<(), Error> {
    write(connection, live, manifest, false).await?;
    let (verb, name) = (if live.is_null() { "create" } else { "update" }, json::text(&manifest["metadata"]["name"]));
    tracing::info!(verb, object = format!("CustomResourceDefinition {name}"), "write");
    connection.discovery.invalidate();
    Ok(())
}

/// Leaves only the storage version, which needs no webhook. The next plugin to load may upgrade it again.
pub async fn keep_only_storage(connection: &Connection, live: &Value) -> Result<(), Error> {
    let mut manifest = with_only(live, storage_version(live));
    if let Ok(installed) = serde_json::from_str::<Installed>(json::text(&live["metadata"]["annotations"][INSTALLED])) {
        let outdated = Installed { hash: String::new(), ..installed };
        marks::set_annotation(&mut manifest, INSTALLED, Some(json!(outdated).to_string()));
    }
    store(connection, live, &manifest).await
}

pub async fn write(connection: &Connection, live: &Value, manifest: &Value, dry_run: bool) -> Result<Value, Error> {
    let name = json::text(&manifest["metadata"]["name"]);
    // A webhook's CA is kept current by patches, whose fields an apply would leave behind.
    let write = if has_webhook(live) {
        let spec = json::merge_patch(&live["spec"], &manifest["spec"]).unwrap_or_else(|| json!({}));
        let (labels, annotations) = (&manifest["metadata"]["labels"], &manifest["metadata"]["annotations"]);
        let mut patch = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
        json::object_at(&mut patch, &["metadata"]).retain(|_, value| !value.is_null());
        Write::Merge(patch).at_version_of(live)
    } else {
        Write::Apply(manifest.clone())
    };
    let resource = resource();
    let address = Address::new(&resource, "", name);
    let written = match dry_run {
        true => connection.try_out(address, MANAGER, &write).await,
        false => connection.write(address, MANAGER, &write).await.and_then(Written::value),
    };
    written.map_err(|source| Error::Api { name: name.into(), source })
}

pub async fn decide(connection: &Connection, crd: &Value, by: &str, may_upgrade: bool) -> Result<Installation, Error> {
    let (name, resource) = (json::text(&crd["metadata"]["name"]), resource());
    let address = Address::new(&resource, "", name);
    let failed = |source| Error::Api { name: name.into(), source };
    let refused = |cause| Error::Refused { name: name.into(), cause };
    let mut hashed = crd.clone();
    // A new CA is no new CRD.
    json::remove(&mut hashed, "/spec/conversion/webhook");
    let ours = Installed { v: 1, by: by.into(), hash: json::short_hash(&hashed.to_string()) };
    let (version, live) = match connection.get(address).await.map_err(failed)? {
        None => {
            // It may have been served until a moment ago.
            connection.discovery.invalidate();
            check_new(&*connection.discovery.catalog().await.map_err(failed)?, &crd["spec"]).map_err(refused)?;
            (json!("1"), Value::Null)
        }
        Some(live) if live["metadata"]["deletionTimestamp"].is_string() => {
            return Err(refused("it is being deleted, and will be installed again once it has gone".into()));
        }
        Some(live) => {
            match serde_json::from_str::<Installed>(json::text(&live["metadata"]["annotations"][INSTALLED])) {
                Ok(installed) if installed.hash == ours.hash && (has_webhook(&live) || !has_webhook(crd)) => {
                    return Ok(Installation::Left { live, lacks: Vec::new() });
                }
                // A schema's defaults change what another plugin sees of its parents.
                Ok(installed) if may_upgrade && (installed.by == by || live["spec"]["names"]["kind"] == by) => {
                    if let Err(refusal) = check_upgrade(name, &live, crd) {
                        // As after going back to an earlier plugin: it can run on the wider CRD, which loses nothing.
                        return covers(&live, crd)
                            .then(|| Installation::Left { live, lacks: Vec::new() })
                            .ok_or(refusal);
                    }
                    (live["metadata"]["resourceVersion"].clone(), live)
                }
                _ => return Ok(Installation::Left { lacks: lacks(&live, crd), live }),
            }
        }
    };
    let mut manifest = json!({
        "apiVersion": crd["apiVersion"],
        "kind": crd["kind"],
        "metadata": {"name": name, "resourceVersion": version, "labels": crd["metadata"]["labels"], "annotations": crd["metadata"]["annotations"]},
        "spec": crd["spec"],
    });
    marks::strip(&mut manifest);
    marks::set_annotation(&mut manifest, INSTALLED, Some(json!(ours).to_string()));
    json::object_at(&mut manifest, &["metadata"]).retain(|_, value| !value.is_null());
    Ok(Installation::Write { live, manifest })
}

/// A CRD must not pose as a built-in kind, whose objects a plugin may not edit without a grant.
fn check_new(catalog: &Catalog, spec: &Value) -> Result<(), String> {
    let (group, names) = (json::text(&spec["group"]), &spec["names"]);
    match catalog
        .preferred(group, json::text(&names["kind"]))
        .or(catalog.by_plural(group, json::text(&names["plural"])))
    {
        Some(served) => Err(format!(
            "the cluster already serves {} as {}; give the plugin's CRD that plural",
            served.kind, served.plural
        )),
        None if catalog.is_unanswered(group) => Err(format!("{group} belongs to an aggregated API")),
        None => Ok(()),
    }
}

fn check_upgrade(name: &str, live: &Value, new: &Value) -> Result<(), Error> {
    let refuse = |cause| Err(Error::Refused { name: name.into(), cause });
    let lost = |from: &Value, into: &Value| schema::lost_fields(from, into, "").join(", ");
    let storage = storage_version(new);
    for stored in stored_versions(live) {
        if schema::version(new, stored).is_null() {
            let remedy = match has_webhook(live) {
                true => {
                    format!("first run a plugin that has both and stores {storage}, until objects have been migrated")
                }
                false => "keep it, or migrate the objects and remove it from status.storedVersions".into(),
            };
            return refuse(format!("the new one drops the stored version {stored}; {remedy}"));
        }
        let fields = lost(schema::of_version(live, stored), schema::of_version(new, stored));
        if !fields.is_empty() {
            return Err(Error::DropsFields { name: name.into(), version: stored.into(), fields });
        }
        if has_webhook(new) {
            continue;
        }
        // With no webhook, an object is shown in any version with the fields that it was stored with.
        let others = version_names(new).into_iter().filter(|_| has_webhook(live));
        for version in [storage].into_iter().chain(others) {
            let moved = lost(schema::of_version(live, stored), schema::of_version(new, version));
            if !moved.is_empty() {
                return refuse(format!(
                    "{version} needs conversion from {stored}, as it lacks {moved}; give both versions those fields, or \
                     have the plugin convert them (docs/versions.md)"
                ));
            }
        }
    }
    Ok(())
}

/// Whether the live CRD serves and stores all that the plugin's would. Columns only change how it is shown.
fn covers(live: &Value, wanted: &Value) -> bool {
    let is_served = |version: &Value| {
        version["served"] != true || schema::version(live, json::text(&version["name"]))["served"] == true
    };
    // Whoever converts must know every version.
    let is_convertible = !has_webhook(live) && !has_webhook(wanted)
        || has_webhook(wanted) && version_names(live).iter().all(|name| version_names(wanted).contains(name));
    is_convertible
        && live["spec"]["scope"] == wanted["spec"]["scope"]
        && live["spec"]["names"]["kind"] == wanted["spec"]["names"]["kind"]
        && versions(wanted).iter().all(|version| {
            let name = json::text(&version["name"]);
            let parts = &schema::version(live, name)["subresources"];
            is_served(version)
                && json::fields(&version["subresources"]).all(|(part, _)| !parts[part].is_null())
                && schema::lost_fields(schema::of_version(wanted, name), schema::of_version(live, name), "").is_empty()
        })
}

/// What the plugin's CRD has and the live one has not.
fn lacks(live: &Value, wanted: &Value) -> Vec<String> {
    let mut lacking = Vec::new();
    for version in versions(wanted) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(versions: &[&str], fields: Value) -> Value {
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": fields}});
        let version = |name: &&str| json!({"name": name, "served": true, "schema": schema});
        json!({"spec": {"scope": "Namespaced", "versions": versions.iter().map(version).collect::<Value>()}})
    }

    #[test]
    fn versions_with_different_fields_are_served_only_through_a_webhook() {
        let shaped = |versions: &[(&str, &str)], stored: &[&str], converts: bool| {
            let one = |(name, field): &(&str, &str)| crd(&[name], json!({*field: {}}))["spec"]["versions"][0].take();
            let mut shaped = json!({"spec": {"versions": versions.iter().map(one).collect::<Value>()}});
            shaped["spec"]["versions"][0]["storage"] = json!(true);
            shaped["status"] = json!({"storedVersions": stored});
            if converts { wasmop_model::conversion::with_webhook(&shaped, &json!({})) } else { shaped }
        };
        let (old, new, newest) = (("old", "name"), ("v1", "first"), ("v2", "given"));
        for (live, wanted, is_taken) in [
            (shaped(&[old], &["old"], false), shaped(&[new, old], &[], true), true),
            (shaped(&[old], &["old"], false), shaped(&[new, old], &[], false), false),
            (shaped(&[new, old], &["old", "v1"], true), shaped(&[new], &[], false), false),
            (shaped(&[new, old], &["v1"], true), shaped(&[new], &[], false), true),
            (shaped(&[new, old], &["v1"], true), shaped(&[new, old], &[], false), false),
            // Going back.
            (shaped(&[old, new], &["old"], true), shaped(&[old], &[], false), true),
            (shaped(&[new, old], &["v1"], true), shaped(&[old], &[], false), false),
            (shaped(&[new, old], &["v1"], true), shaped(&[old, new], &[], true), true),
            (shaped(&[newest, new, old], &["v2"], true), shaped(&[new, old], &[], true), false),
        ] {
            assert_eq!(
                check_upgrade("a", &live, &wanted).is_ok() || covers(&live, &wanted),
                is_taken,
                "{live} {wanted}"
            );
        }
    }

    #[test]
    fn a_live_crd_covers_only_one_that_asks_for_nothing_more() {
        let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
        let live = crd(&["v1", "v2"], json!({"a": text, "b": number}));
        let changed = |pointer: &str, value: Value| {
            let mut changed = live.clone();
            json_patch::merge(changed.pointer_mut(pointer).unwrap(), &value);
            changed
        };
        for (wanted, expected) in [
            (crd(&["v1"], json!({"a": text})), true),
            (crd(&["v2"], json!({"b": {"type": "integer"}})), true),
            (changed("/spec/versions/0", json!({"additionalPrinterColumns": [{"name": "Old"}]})), true),
            (crd(&["v1"], json!({"renamed": text})), false),
            (crd(&["v1"], json!({"a": number})), false),
            (crd(&["v3"], json!({})), false),
            (changed("/spec", json!({"scope": "Cluster"})), false),
            (changed("/spec/versions/0", json!({"subresources": {"status": {}}})), false),
        ] {
            assert_eq!(covers(&live, &wanted), expected, "{wanted}");
        }
    }
}
