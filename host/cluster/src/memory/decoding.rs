//! The values of a built-in kind that have the right JSON type, and that the API server still cannot read.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use wasmop_model::json;
use wasmop_model::schema::field_schema;

/// The server takes a missing number for 0.
static QUANTITY: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[+-]?[0-9]*\.?[0-9]*([eEinumkKMGTP]*[-+]?[0-9]*)$").ok());
const SUFFIXES: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The first fault, in the server's words, which name no field.
pub fn fault(value: &Value, schema: &Value) -> Option<String> {
    match (json::text(&schema["format"]), value) {
        (_, Value::Null) => None,
        (format @ ("int32" | "int64"), Value::Number(number)) if number.as_f64()?.fract() != 0.0 => {
            Some(format!("cannot convert float64 to {format}"))
        }
        ("quantity", _) => quantity_fault(value),
        ("int-or-string", _) => {
            let found = match value {
                Value::Object(_) => "object".into(),
                Value::Array(_) => "array".into(),
                Value::Bool(_) => "bool".into(),
                Value::Number(number) if number.as_f64()?.fract() != 0.0 => format!("number {number}"),
                _ => return None,
            };
            Some(format!("json: cannot unmarshal {found} into Go value of type int32"))
        }
        (_, Value::Object(fields)) => fields.iter().find_map(|(name, field)| fault(field, field_schema(schema, name)?)),
        (_, Value::Array(items)) => items.iter().find_map(|item| fault(item, &schema["items"])),
        _ => None,
    }
}

fn quantity_fault(value: &Value) -> Option<String> {
    if value.is_number() {
        return None;
    }
    let text = json::text(value).trim();
    let Some(parts) = QUANTITY.as_ref()?.captures(text).filter(|_| !text.is_empty()) else {
        return Some(
            "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'".into(),
        );
    };
    let suffix = parts.get(1)?.as_str();
    let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i64>().is_ok());
    (!is_exponent && !SUFFIXES.contains(&suffix)).then(|| "unable to parse quantity's suffix".into())
}
