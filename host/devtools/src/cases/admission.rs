//! What the API server does with a new custom object: it prunes, defaults and validates it by its CRD.

mod constraints;
mod formats;
mod metadata;
mod rules;

use std::fmt;

use serde_json::Value;
use wasmop_model::schema::field_schema;
use wasmop_model::{Kind, json, schema};

/// Beyond this many, the faults of an object are only counted.
const LISTED: usize = 20;

/// Why the API server would refuse an object. No fault quotes a value, which might be a secret.
#[derive(Debug, thiserror::Error)]
pub struct Invalid(Vec<String>);

#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    warnings: Vec<String>,
}

/// Makes the object what would be stored. Gives warnings of what was dropped, or could not be checked.
pub fn admit(object: &mut Value, crd: &Value) -> Result<Vec<String>, Invalid> {
    let kind = Kind::of(object);
    let version = schema::version(crd, kind.version());
    let mut findings = Findings::default();
    if version["served"] != true {
        let served = json::items(&crd["spec"]["versions"]).iter().filter(|version| version["served"] == true);
        let served: Vec<_> = served.map(|version| json::text(&version["name"])).collect();
        findings.fault("apiVersion", format!("the CRD does not serve {}; use {}", kind.version(), served.join(" or ")));
        return Err(Invalid(findings.faults));
    }
    let root = root_schema(crd, kind.version());
    for field in schema::prune(object, &root) {
        findings
            .warnings
            .push(format!("{field} is not in the CRD's schema and is dropped; correct its name, or remove it"));
    }
    schema::add_defaults(object, &root);
    metadata::check_root(&object["metadata"], &mut findings);
    constraints::check(object, &root, "", &mut findings);
    check_scale(object, &version["subresources"]["scale"], &mut findings);
    // A rule may take for granted what the schema says.
    if findings.faults.is_empty() {
        rules::check(object, &root, &mut findings);
    }
    if findings.faults.is_empty() { Ok(findings.warnings) } else { Err(Invalid(findings.faults)) }
}

/// The fields that the API server would drop from this part of an object.
pub fn undeclared(mut part: Value, crd: &Value, version: &str) -> Vec<String> {
    schema::prune(&mut part, &root_schema(crd, version))
}

fn root_schema(crd: &Value, version: &str) -> Value {
    let mut root = schema::of_version(crd, version).clone();
    json::object_at(&mut root, &[]).insert("x-kubernetes-embedded-resource".into(), true.into());
    root
}

fn check_scale(object: &Value, scale: &Value, findings: &mut Findings) {
    for path in ["specReplicasPath", "statusReplicasPath"].into_iter().filter_map(|key| scale[key].as_str()) {
        let replicas = object.pointer(&path.replace('.', "/")).and_then(Value::as_i64);
        if replicas.is_some_and(|replicas| !(0..=i32::MAX.into()).contains(&replicas)) {
            findings
                .fault(path.trim_start_matches('.'), format!("must be from 0 to {}, as it counts replicas", i32::MAX));
        }
    }
}

fn field_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

/// The fields or items of a value that have a schema, each with that schema and its path.
fn parts<'a>(
    value: &'a Value,
    schema: &'a Value,
    path: &'a str,
) -> impl Iterator<Item = (&'a Value, &'a Value, String)> {
    let fields = json::fields(value)
        .filter_map(|(name, field)| Some((field, field_schema(schema, name)?, field_path(path, name))));
    let items = json::items(value).iter().enumerate();
    fields.chain(items.filter_map(move |(index, item)| Some((item, schema.get("items")?, format!("{path}[{index}]")))))
}

impl Findings {
    fn fault(&mut self, path: &str, remedy: impl fmt::Display) {
        self.faults.push(if path.is_empty() { remedy.to_string() } else { format!("{path}: {remedy}") });
    }

    fn unchecked(&mut self, path: &str, what: impl fmt::Display) {
        self.warnings.push(format!("{path}: only the API server can check {what}").trim_start_matches(": ").into());
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.0[..] {
            return formatter.write_str(only);
        }
        write!(formatter, "{} faults", self.0.len())?;
        self.0.iter().take(LISTED).try_for_each(|fault| write!(formatter, "\n  {fault}"))
    }
}
