//! Kubernetes objects as YAML or JSON.

use serde_json::Value;

use crate::json;

/// `2.0` is `2` by the time that kubectl has sent it and the API server has stored it.
pub fn make_whole_numbers_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 2f64.powi(63))
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// YAML or JSON documents of any shape.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    // No snippets: the line at fault may be part of a Secret. Octal as kubectl reads it.
    // One anchor may be used any number of times: what all aliases expand to is limited anyway.
    let options = serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        budget: serde_saphyr::budget! { max_documents: 100_000, max_nodes: 4_000_000, max_events: 8_000_000, max_depth: 100, enforce_alias_anchor_ratio: false },
    };
    let for_users = |message: String| message.replace("set DuplicateKeyPolicy in Options if acceptable", "remove one");
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| for_users(error.to_string()))
}

pub fn parse(text: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for (index, document) in documents(text)?.into_iter().filter(|document| !document.is_null()).enumerate() {
        objects.extend(members(document).map_err(|cause| format!("document {} {cause}", index + 1))?);
    }
    Ok(objects)
}

/// The items of a List, or else the one object.
pub fn members(mut document: Value) -> Result<Vec<Value>, String> {
    let is_list = json::text(&document["kind"]).ends_with("List") && document["items"].is_array();
    let members = match if is_list { document["items"].take() } else { document } {
        Value::Array(members) => members,
        single => vec![single],
    };
    match ["apiVersion", "kind"].iter().find(|field| members.iter().any(|object| !object[field].is_string())) {
        Some(field) => Err(format!("has no `{field}`, so it is not a Kubernetes object")),
        None => Ok(members),
    }
}

/// One YAML document.
pub fn to_yaml(value: &impl serde::Serialize) -> anyhow::Result<String> {
    Ok(serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "apiVersion: v1\nkind: A\nx: {a: 1}\ny2: {a: 1}\n";

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let variants = [
            CLEAN.replace('\n', "\r\n"),
            format!("\u{feff}{CLEAN}"),
            format!("---\n# only\ta comment\n---\n{CLEAN}---\n"),
            "apiVersion: v1\nkind: A\nx: &shared {a: 1}\ny2: {<<: *shared}\n".into(),
            r#"{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "A", "x": {"a": 1}, "y2": {"a": 1}}]}"#.into(),
        ];
        for variant in variants {
            assert_eq!(parse(&variant), parse(CLEAN), "{variant}");
        }
    }

    #[test]
    fn an_anchor_may_be_used_often_but_not_to_blow_a_file_up() {
        let often = format!("a: &a {{b: 1}}\nlist: [{}]", "*a,".repeat(500));
        assert_eq!(json::items(&documents(&often).unwrap()[0]["list"]).len(), 500);
        let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
        assert!(documents(&format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>())).is_err());
    }

    #[test]
    fn broken_yaml_is_reported_with_its_line_and_without_its_content() {
        let error = parse("apiVersion: v1\nkind: Secret\ndata: {password: hunter2\n").unwrap_err();
        assert!(error.contains("line") && !error.contains("hunter2"), "{error}");
    }
}
