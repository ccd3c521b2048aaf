//! `[secret]` in what a plugin said stands for any text.

use serde_json::Value;
use wasmop_model::masking::MASK;

fn fits_text(recorded: &str, text: &str) -> bool {
    let Some((start, rest)) = recorded.split_once(MASK) else { return recorded == text };
    let (middle, end) = rest.rsplit_once(MASK).unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.and_then(|text| middle.split(MASK).try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

pub fn fits(recorded: &Value, value: &Value) -> bool {
    match (recorded, value) {
        (Value::String(recorded), Value::String(text)) => fits_text(recorded, text),
        (Value::Array(recorded), Value::Array(items)) => {
            recorded.len() == items.len() && recorded.iter().zip(items).all(|(recorded, item)| fits(recorded, item))
        }
        (Value::Object(recorded), Value::Object(fields)) => {
            let is_among_fields = |(key, recorded): (&String, &Value)| match key.contains(MASK) {
                true => fields.iter().any(|(name, field)| fits_text(key, name) && fits(recorded, field)),
                false => fields.get(key).is_some_and(|field| fits(recorded, field)),
            };
            recorded.len() == fields.len() && recorded.iter().all(is_among_fields)
        }
        (Value::String(recorded), _) => recorded == MASK,
        _ => recorded == value,
    }
}

/// Spells each part of a value that fits as it was recorded, so that only real differences are left.
pub fn align(recorded: &Value, value: &mut Value) {
    match value {
        _ if fits(recorded, value) => value.clone_from(recorded),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| align(&recorded[index], item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| align(&recorded[key], field)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_masked_parts_of_a_text_are_free() {
        assert!(fits_text("a[secret]b[secret]c", "a1b2b3c") && fits_text("[secret]", ""));
        assert!(!["a1b2", "1b2c", "a12c"].iter().any(|text| fits_text("a[secret]b[secret]c", text)));
        assert!(!fits_text("ab[secret]ba", "aba"));
    }

    #[test]
    fn aligning_keeps_what_really_differs() {
        let mut value = json!({"password": "hunter2", "user": "b", "more": 1});
        align(&json!({"password": "[secret]", "user": "a"}), &mut value);
        assert_eq!(value, json!({"password": "[secret]", "user": "b", "more": 1}));
    }
}
