//! A Secret as a viewer may show it.

use serde_json::Value;

use super::MASK;
use super::redactor::Way;
use super::secrets::{Secrets, VALUE_FIELDS};
use crate::json;
use crate::marks::LAST_APPLIED;

/// Every value goes, and so does each label and annotation that repeats one, whole or in part.
pub fn hide_values(secret: &mut Value) {
    json::object_at(secret, &[]).insert("kind".into(), "Secret".into());
    let mut secrets = Secrets::default();
    secrets.learn(secret);
    secrets.learn_within(secret);
    let redactor = secrets.redactor(Way::Mask);
    let gives_away = |text: &str| {
        // Other tools keep copies of what they applied too, which may hold earlier values.
        VALUE_FIELDS.iter().any(|field| text.contains(&format!("\"{field}\"")))
            || secrets.mask(text) != text
            || redactor.text(text) != text
    };
    hide(secret, &gives_away);
}

fn hide(secret: &mut Value, gives_away: &dyn Fn(&str) -> bool) {
    for field in VALUE_FIELDS {
        match secret.get_mut(field) {
            Some(Value::Object(values)) => values.values_mut().for_each(|value| *value = MASK.into()),
            Some(other) => *other = MASK.into(),
            None => {}
        }
    }
    for notes in ["/metadata/labels", "/metadata/annotations"] {
        for (key, note) in secret.pointer_mut(notes).and_then(Value::as_object_mut).into_iter().flatten() {
            if key == LAST_APPLIED
                && let Ok(mut applied @ Value::Object(_)) = json::parse(json::text(note))
            {
                hide(&mut applied, gives_away);
                *note = applied.to_string().into();
            } else if key == LAST_APPLIED || gives_away(json::text(note)) {
                *note = MASK.into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_goes_without_its_newline_inside_json_and_as_part_of_a_document() {
        let login = json!({"registry.test": {"username": "robot", "password": "opensesame"}}).to_string();
        let mut secret = json!({
            "metadata": {
                "name": "login",
                "labels": {"copy": "swordfish", "team": "shop"},
                "annotations": {"quoted": json!({"key": "hun\"ter2"}).to_string(), "part": "opensesame", "by": "robot"},
            },
            "stringData": {"line": "swordfish\n", "odd": "hun\"ter2", ".dockercfg": login},
        });
        hide_values(&mut secret);
        assert_eq!(secret["metadata"]["labels"], json!({"copy": MASK, "team": "shop"}));
        assert_eq!(secret["metadata"]["annotations"], json!({"quoted": MASK, "part": MASK, "by": "robot"}));
    }

    #[test]
    fn no_value_is_left_in_a_secret_or_its_annotations() {
        let earlier = json!({"stringData": {"password": "earlier-one"}}).to_string();
        for applied in [earlier.as_str(), "stringData: {password: earlier-one}"] {
            let annotations = json!({LAST_APPLIED: applied, "copy": earlier, "hint": "it is hunter2", "team": "shop"});
            let mut secret = json!({"metadata": {"annotations": annotations}, "data": {"password": "aHVudGVyMg=="}});
            hide_values(&mut secret);
            let shown = secret.to_string();
            assert!(["earlier-one", "hunter2", "aHVudGVyMg"].iter().all(|value| !shown.contains(value)), "{shown}");
            assert_eq!(secret["data"], json!({"password": MASK}));
            assert_eq!(secret["metadata"]["annotations"]["team"], "shop");
        }
    }
}
