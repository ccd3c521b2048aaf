//! Taking the values out of a Secret, before anything else looks at it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wasmop_model::{Kind, Object, json};

const MASK: &str = "[secret]";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
/// A shorter value would be found in annotations by chance.
const SHORTEST_SOUGHT: usize = 6;

/// The object as it may be shown.
pub(crate) fn masked(object: &Object) -> Value {
    let mut value = object.value();
    if Kind::of(&value).is_secret() {
        mask(&mut value);
    }
    value
}

fn mask(secret: &mut Value) {
    let stored = VALUE_FIELDS.iter().flat_map(|field| json::fields(&secret[field])).map(|(_, value)| json::text(value));
    let decoded = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
    let mut sought: Vec<_> = stored.flat_map(|text| [Some(text.to_owned()), decoded(text)]).flatten().collect();
    sought.retain(|text| text.len() >= SHORTEST_SOUGHT);
    // Other tools keep copies of what they applied too, which may hold earlier values.
    sought.extend(VALUE_FIELDS.map(|field| format!("\"{field}\"")));

    for field in VALUE_FIELDS {
        match secret.get_mut(field) {
            Some(Value::Object(values)) => values.values_mut().for_each(|value| *value = MASK.into()),
            Some(other) => *other = MASK.into(),
            None => {}
        }
    }
    for (key, text) in secret.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if key == LAST_APPLIED {
            let applied = json::parse(json::text(text)).ok().filter(Value::is_object);
            *text = applied.map_or(MASK.into(), |mut applied| {
                mask(&mut applied);
                applied.to_string().into()
            });
        } else if sought.iter().any(|value| json::text(text).contains(value)) {
            *text = MASK.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_value_is_left_in_a_secret_or_its_annotations() {
        let earlier = json!({"stringData": {"password": "earlier-one"}}).to_string();
        for applied in [earlier.as_str(), "stringData: {password: earlier-one}"] {
            let annotations = json!({LAST_APPLIED: applied, "copy": earlier, "hint": "it is hunter2", "team": "shop"});
            let mut secret = json!({"metadata": {"annotations": annotations}, "data": {"password": "aHVudGVyMg=="}});
            mask(&mut secret);
            let shown = secret.to_string();
            assert!(["earlier-one", "hunter2", "aHVudGVyMg"].iter().all(|value| !shown.contains(value)), "{shown}");
            assert_eq!(secret["data"], json!({"password": MASK}));
            assert_eq!(secret["metadata"]["annotations"]["team"], "shop");
        }
    }
}
