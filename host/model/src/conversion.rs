//! A kind with several versions, between which a plugin converts.

mod losses;

pub use losses::{Loss, Notes, Restoration};
use serde_json::{Value, json};

use crate::json;

/// A host converts at the path `/WEBHOOK/RECONCILER/REVISION`, by which it also knows the webhook for its own.
pub const WEBHOOK: &str = "wasmop-convert";

/// The entries of a CRD's `versions`.
pub fn versions(crd: &Value) -> &[Value] {
    json::items(&crd["spec"]["versions"])
}

pub fn version_names(crd: &Value) -> Vec<&str> {
    versions(crd).iter().map(|version| json::text(&version["name"])).collect()
}

/// The version in which objects are written from now on.
pub fn storage_version(crd: &Value) -> &str {
    versions(crd).iter().find(|version| version["storage"] == true).map_or("", |version| json::text(&version["name"]))
}

/// The versions in which some object may be stored.
pub fn stored_versions(crd: &Value) -> Vec<&str> {
    json::items(&crd["status"]["storedVersions"]).iter().map(json::text).collect()
}

/// Whether a webhook converts its versions, which may then have different fields.
pub fn has_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

/// Where the API server finds its webhook, and by which CA it knows it.
pub fn client_config(crd: &Value) -> &Value {
    &crd["spec"]["conversion"]["webhook"]["clientConfig"]
}

/// The Reconciler whose plugin converts it, and that plugin's revision.
pub fn converted_by(crd: &Value) -> Option<(&str, &str)> {
    let config = client_config(crd);
    let (_, rest) =
        config["url"].as_str().or(config["service"]["path"].as_str())?.split_once(&format!("/{WEBHOOK}/"))?;
    rest.split_once('/')
}

pub fn with_webhook(crd: &Value, client_config: &Value) -> Value {
    let webhook = json!({"clientConfig": client_config, "conversionReviewVersions": ["v1"]});
    let mut crd = crd.clone();
    json::object_at(&mut crd, &["spec"])
        .insert("conversion".into(), json!({"strategy": "Webhook", "webhook": webhook}));
    crd
}

/// The CRD with only this version, which then needs no webhook.
pub fn with_only(crd: &Value, version: &str) -> Value {
    let mut kept = crate::schema::version(crd, version).clone();
    json::object_at(&mut kept, &[]).extend(["served", "storage"].map(|key| (key.into(), true.into())));
    let mut crd = crd.clone();
    json::object_at(&mut crd, &["spec"]).insert("versions".into(), vec![kept].into());
    json::remove(&mut crd, "/spec/conversion");
    crd
}

/// All that a plugin may convert: everything but the kind and the metadata.
pub fn content(object: &Value) -> Value {
    let parts = json::fields(object).filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
    Value::Object(parts.map(|(key, part)| (key.clone(), part.clone())).collect())
}
