//! The objects that a task defines or names.

use base64::prelude::{BASE64_STANDARD, Engine};
use jinja::{Templar, Value, entries, to_manifest, yaml};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::arguments::{Arguments, as_list};
use crate::cluster::{Cluster, Query, Stop};
use crate::objects::{Id, fields, items, text};
use crate::project::Project;

/// Each has a `kind`, an `apiVersion` and a map as `metadata`.
pub fn definitions(arguments: &Arguments, templar: &Templar, project: &Project) -> Result<Vec<Json>, Stop> {
    let mut given = Vec::new();
    match ["resource_definition", "template", "src"].map(|name| arguments.get(name)) {
        [Some(definition), None, None] => given = as_list(definition),
        [None, Some(templates), None] => {
            for template in as_list(templates) {
                given.push(rendered(&template, templar)?.into());
            }
        }
        [None, None, Some(_)] => {
            let name = arguments.text("src")?;
            let missing = || format!("src: the project has no file {name}; put it in the role's files folder");
            given.push(project.text(&templar.find("files", &name).ok_or_else(missing)?)?.into());
        }
        [None, None, None] => return Ok(vec![with_arguments(json!({}), arguments)?]),
        _ => return Err("give only one of definition, template and src".to_owned().into()),
    }
    let mut documents = Vec::new();
    for value in given {
        match value.as_str() {
            Some(text) => documents.extend(parsed(text)?),
            None => documents.push(value),
        }
    }
    let mut definitions = Vec::new();
    for document in documents.iter().filter(|document| document.is_true()) {
        let definition = with_arguments(to_manifest(document)?, arguments)?;
        match text(&definition["kind"]).strip_suffix("List").filter(|_| definition.get("items").is_some()) {
            Some(kind) => {
                for item in items(&definition["items"]) {
                    let mut item = item.clone();
                    set_defaults(&mut item, &[("kind", kind), ("apiVersion", text(&definition["apiVersion"]))])?;
                    definitions.push(with_arguments(item, arguments)?);
                }
            }
            None => definitions.push(definition),
        }
    }
    Ok(definitions)
}

fn rendered(template: &Value, templar: &Templar) -> Result<String, Stop> {
    if let Some(name) = template.as_str() {
        return Ok(templar.template(name)?);
    }
    let settings = entries(template).into_iter().map(|(key, value)| (key.to_string(), value));
    let (paths, settings): (Vec<_>, Vec<_>) = settings.partition(|(key, _)| key == "path");
    let (_, path) = paths.first().ok_or_else(|| "template must be a file's name, or a map with its path".to_owned())?;
    Ok(templar.template_with(&path.to_string(), &settings)?)
}

fn parsed(text: &str) -> Result<Vec<Value>, String> {
    let documents =
        yaml::load_all(text).map_err(|error| format!("line {} of the definition: {error}", error.line.unwrap_or(1)))?;
    Ok(documents.iter().flat_map(|document| as_list(&document.to_value())).collect())
}

fn set_defaults(map: &mut Json, defaults: &[(&str, &str)]) -> Result<(), String> {
    let map = map.as_object_mut().ok_or("a definition and its metadata must each be a map")?;
    for (key, value) in defaults.iter().filter(|(_, value)| !value.is_empty()) {
        if map.get(*key).is_none_or(Json::is_null) {
            map.insert((*key).into(), (*value).into());
        }
    }
    Ok(())
}

fn with_arguments(mut definition: Json, arguments: &Arguments) -> Result<Json, String> {
    let [kind, api_version, name, namespace, prefix] =
        ["kind", "api_version", "name", "namespace", "generate_name"].map(|name| arguments.text(name));
    set_defaults(&mut definition, &[("kind", &kind?), ("apiVersion", &api_version?), ("apiVersion", "v1")])?;
    if definition["metadata"].is_null() {
        definition["metadata"] = json!({});
    }
    set_defaults(
        &mut definition["metadata"],
        &[("name", &name?), ("namespace", &namespace?), ("generateName", &prefix?)],
    )?;
    for part in ["labels", "annotations"] {
        if !definition["metadata"][part].is_object() && !definition["metadata"][part].is_null() {
            return Err(format!("metadata.{part} must be a map"));
        }
    }
    if text(&definition["kind"]).is_empty() {
        return Err("the definition has no kind".into());
    }
    Ok(definition)
}

/// What the arguments of a module that takes no definition name.
pub fn query(arguments: &Arguments) -> Result<Query, String> {
    let named = Query::from(&Id::of(&with_arguments(json!({}), arguments)?));
    Ok(Query { labels: arguments.joined("label_selectors")?, fields: arguments.joined("field_selectors")?, ..named })
}

pub fn identify(cluster: &mut Cluster, definition: &Json) -> Result<Id, Stop> {
    let Id { api_version, kind, name, .. } = Id::of(definition);
    if name.is_empty() {
        return Err(format!("the {kind} has no name").into());
    }
    Ok(cluster.identify(definition)?.ok_or_else(|| format!("the cluster does not serve {api_version} {kind}"))?)
}

/// The server keeps no `stringData`, so it could not be compared.
pub fn encode_string_data(secret: &mut Json) -> Result<(), String> {
    let plain = secret.as_object_mut().and_then(|secret| secret.remove("stringData")).unwrap_or_default();
    if [&plain, &secret["data"]].iter().any(|part| !part.is_object() && !part.is_null()) {
        return Err("a Secret's data and stringData must each be a map".into());
    }
    for (key, value) in fields(&plain) {
        let value = value.as_str().or(value.is_null().then_some(""));
        let value = value.ok_or_else(|| format!("stringData.{key} must be a string; quote it"))?;
        secret["data"][key] = BASE64_STANDARD.encode(value).into();
    }
    Ok(())
}

/// The suffix of `append_hash`, which is that of `kubectl create --append-hash`.
pub fn content_hash(definition: &Json) -> String {
    let or_empty = |value: &Json| if value.is_null() { json!("") } else { value.clone() };
    let mut hashed = json!({"data": or_empty(&definition["data"]), "kind": definition["kind"], "name": definition["metadata"]["name"]});
    if definition["kind"] == "Secret" {
        hashed["type"] = or_empty(&definition["type"]);
    }
    // Python escapes all that is not ASCII.
    let escaped = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii)
            .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
    };
    let written: String = hashed.to_string().encode_utf16().map(escaped).collect();
    let digits = Sha256::digest(written).into_iter().take(5).flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"gh2k456789mbcdtf"[usize::from(digit)])).collect()
}

/// Leaves out the `hidden_fields`, such as `metadata.annotations[a.b/c]`.
pub fn hide_fields(object: &mut Json, arguments: &Arguments) -> Result<(), String> {
    for path in arguments.joined("hidden_fields")?.split(',') {
        let mut names = Vec::new();
        for part in path.split('[') {
            let (bracketed, dotted) = part.split_once(']').unwrap_or(("", part));
            names.extend([bracketed].into_iter().chain(dotted.split('.')).filter(|name| !name.is_empty()));
        }
        let Some(last) = names.pop() else { continue };
        let pointer: String = names.iter().map(|name| format!("/{}", name.replace('/', "~1"))).collect();
        if let Some(Json::Object(map)) = object.pointer_mut(&pointer) {
            map.remove(last);
        }
    }
    Ok(())
}
