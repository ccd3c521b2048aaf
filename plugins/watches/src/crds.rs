use serde_json::{Value, json};
use wasmop_sdk::{Crd, StatusWriter};

use crate::schema::{ANYTHING, structural};
use crate::yaml::{self, items};
use crate::{Files, Watch, kinds};

const FOLDERS: [&str; 2] = ["config/crd", "deploy/crds"];

/// The CRD of a watched kind: the project's own, else one whose spec follows the JSON Schema in the file
/// `spec_schema`, else one that takes any spec. None if the kind is somebody else's.
pub fn crd(files: &dyn Files, watch: &Watch, spec_schema: Option<&str>) -> Result<Option<Value>, String> {
    let all = of_project(files)?;
    let in_group = || all.iter().filter(|crd| crd["spec"]["group"] == watch.group);
    let mut crd = match in_group().find(|crd| crd["spec"]["names"]["kind"] == watch.kind) {
        Some(own) => own.clone(),
        None if kinds::is_built_in(&watch.group) || (!all.is_empty() && in_group().next().is_none()) => {
            return Ok(None);
        }
        None => generated(files, watch, spec_schema)?,
    };
    let mut versions = crd["spec"]["versions"].as_array_mut().into_iter().flatten();
    let Some(version) = versions.find(|version| version["name"] == watch.version) else {
        return Err(watch.error(format!("its CRD has no version {}; add it there, or watch another", watch.version)));
    };
    open_status(version);
    Ok(Some(crd))
}

/// The project's CRDs, as `apiextensions.k8s.io/v1`.
pub fn of_project(files: &dyn Files) -> Result<Vec<Value>, String> {
    let mut crds = Vec::new();
    for path in FOLDERS.iter().flat_map(|folder| files.list(folder)) {
        // Samples lie there too, and nothing has checked that they are YAML.
        let content = files.read(&path).unwrap_or_default();
        let is_yaml = path.ends_with(".yaml") || path.ends_with(".yml");
        if !is_yaml || !String::from_utf8_lossy(&content).contains("CustomResourceDefinition") {
            continue;
        }
        for document in yaml::parse(&path, &content)? {
            // Kustomize's patches of a CRD have no names.
            if document["kind"] == "CustomResourceDefinition" && document["spec"]["names"].is_object() {
                crds.push(current(&document));
            }
        }
    }
    Ok(crds)
}

/// Kubernetes no longer serves `v1beta1`, which kept unknown fields and had one schema for all versions.
fn current(crd: &Value) -> Value {
    let spec = &crd["spec"];
    let mut versions = items(&spec["versions"]).to_vec();
    versions.retain(Value::is_object);
    if crd["apiVersion"] == "apiextensions.k8s.io/v1beta1" {
        if versions.is_empty() {
            versions.push(json!({"name": spec["version"], "served": true, "storage": true}));
        }
        for version in &mut versions {
            let either = |own: &str, shared: &str| version.get(own).unwrap_or(&spec[shared]).clone();
            let mut columns = either("additionalPrinterColumns", "additionalPrinterColumns");
            for column in columns.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
                let path = column.remove("JSONPath").unwrap_or_default();
                column.insert("jsonPath".into(), path);
            }
            let schema = structural(&either("schema", "validation")["openAPIV3Schema"]["properties"]["spec"]);
            *version = json!({
                "name": version["name"], "served": version["served"], "storage": version["storage"],
                "subresources": either("subresources", "subresources"),
                "additionalPrinterColumns": items(&columns),
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}},
            });
        }
    }
    let mut metadata = crd["metadata"].as_object().cloned().unwrap_or_default();
    metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    let scope = spec["scope"].as_str().unwrap_or("Namespaced");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {"group": spec["group"], "names": spec["names"], "scope": scope, "versions": versions},
    })
}

fn generated(files: &dyn Files, watch: &Watch, spec_schema: Option<&str>) -> Result<Value, String> {
    let mut schema = Value::Null;
    if let Some((path, text)) = spec_schema.and_then(|path| Some((path, files.read(path)?))) {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        schema = serde_json::from_slice(text).map_err(|error| format!("{path}: {error}"))?;
    }
    let mut crd = Crd::of::<Value, Value>().manifest(&watch.api_version(), &watch.kind, StatusWriter::Host);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = structural(&schema);
    Ok(crd)
}

/// The status must take what the plugin and the host write, whatever the project declares of it.
fn open_status(version: &mut Value) {
    *object_at(version, &["subresources", "status"]) = json!({});
    let root = object_at(version, &["schema", "openAPIV3Schema"]);
    root["type"] = "object".into();
    if root.pointer("/properties/spec").is_none() {
        root[ANYTHING] = true.into();
    }
    let status = object_at(root, &["properties", "status"]);
    let mut fields = status.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    fields.retain(|name, _| name != "conditions" && name != "deployedRelease");
    *status = json!({"type": "object", ANYTHING: true});
    if !fields.is_empty() {
        status["properties"] = fields.into();
    }
}

/// Makes the objects on the way, in place of whatever else is there.
fn object_at<'a>(mut value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    for key in path {
        value = &mut value[key];
        if !value.is_object() {
            *value = json!({});
        }
    }
    value
}
