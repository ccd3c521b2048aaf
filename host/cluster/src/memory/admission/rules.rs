//! The CEL rules of `x-kubernetes-validations`.
//!
//! kube-cel is given one place's rules at a time, with the value as the API server shows it to a
//! rule. Left to itself it would run rules on nulls, and spell `a_b` as `a__b`.

use kube_cel::{ErrorKind, Validator};
use serde_json::{Map, Value, json};
use wasmop_model::json;
use wasmop_model::schema::field_schema;

use super::findings::{Findings, field_path, parts};

const RULES: &str = "x-kubernetes-validations";
const KEYWORDS: &str = "true false null in as break const continue else for function if import let loop package \
                        namespace return var void while";

pub fn are_in(schema: &Value) -> bool {
    schema.get(RULES).is_some() || json::fields(schema).any(|(_, inner)| are_in(inner))
}

/// `old` is null for a new object. Rules that compare with it are followed through maps, and not into lists.
pub fn check(object: &Value, old: &Value, schema: &Value, findings: &mut Findings) {
    check_at(&Validator::new(), object, old, schema, "", findings);
}

fn check_at(validator: &Validator, value: &Value, old: &Value, schema: &Value, path: &str, findings: &mut Findings) {
    if let Some(rules) = schema.get(RULES).filter(|_| !value.is_null()) {
        let mut types = types(schema);
        types[RULES] = rules.clone();
        let before = (!old.is_null()).then(|| shown(old, schema));
        for error in validator.validate(&types, &shown(value, schema), before.as_ref()).err().into_iter().flatten() {
            let place = field_path(path, &error.field_path);
            let place = place.trim_end_matches('.');
            match error.kind {
                ErrorKind::ValidationFailure => {
                    let complaint = format!("Invalid value: {}: {}", schema["type"], error.message);
                    findings.refuse(place, &error.message, complaint);
                }
                // The server has checked the rule's types, so any other error is a gap in kube-cel.
                ErrorKind::EvaluationError if is_about_the_value(&error) => {
                    findings.fault(
                        place,
                        format!("the rule `{}` needs a field, item or number that is not there", error.rule),
                    );
                }
                _ => findings.unchecked(place, format!("the rule `{}`", error.rule)),
            }
        }
    }
    for (part, schema, inner) in parts(value, schema, path) {
        let name = inner[path.len()..].trim_start_matches('.');
        check_at(validator, part, &old[name], schema, &inner, findings);
    }
}

fn is_about_the_value(error: &kube_cel::ValidationError) -> bool {
    use kube_cel::cel::ExecutionError::{DivisionByZero, IndexOutOfBounds, NoSuchKey, Overflow, RemainderByZero};
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    matches!(
        cause,
        Some(NoSuchKey(..) | IndexOutOfBounds(..) | DivisionByZero(..) | RemainderByZero(..) | Overflow(..))
    )
}

/// What a rule may call a declared field.
fn spellings(name: &str) -> Vec<String> {
    if KEYWORDS.split(' ').any(|keyword| keyword == name) {
        return vec![name.into(), format!("__{name}__")];
    }
    let escapes = [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];
    vec![escapes.into_iter().fold(name.into(), |name: String, (sign, word)| name.replace(sign, word))]
}

/// Only what kube-cel needs to convert a value. It leaves the keys of a map as they are, so every object is one.
fn types(schema: &Value) -> Value {
    let fields = json::fields(&schema["properties"])
        .flat_map(|(name, field)| spellings(name).into_iter().map(move |spelling| (spelling, types(field))));
    let inner = |key| schema.get(key).filter(|inner| inner.is_object()).map_or(json!({}), types);
    json!({
        "format": schema["format"],
        "properties": fields.collect::<Map<_, _>>(),
        "additionalProperties": inner("additionalProperties"),
        "items": inner("items"),
    })
}

fn shown(value: &Value, schema: &Value) -> Value {
    match value {
        Value::Number(number) if schema["type"] == "number" => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(|item| shown(item, &schema["items"])).collect(),
        Value::Object(fields) => {
            let mut visible = Map::new();
            for (name, field) in fields {
                let names = match schema["properties"].get(name) {
                    Some(_) if field.is_null() => continue,
                    Some(_) => spellings(name),
                    None => vec![name.clone()],
                };
                let field = shown(field, field_schema(schema, name).unwrap_or(&Value::Null));
                visible.extend(names.into_iter().map(|name| (name, field.clone())));
            }
            visible.into()
        }
        other => other.clone(),
    }
}
