//! Label and field selectors, for objects that no server has filtered.

use serde_json::Value;

use crate::objects::text;

pub fn has_labels(object: &Value, selector: &str) -> bool {
    let label = |key: &str| object["metadata"]["labels"][key.trim()].as_str();
    terms(selector).all(|term| match (term.split_once('('), equation(term)) {
        (Some((head, values)), _) => {
            let (key, operator) = head.trim().rsplit_once(' ').unwrap_or_default();
            let is_listed = values.trim_end_matches(')').split(',').any(|value| label(key) == Some(value.trim()));
            is_listed == (operator == "in")
        }
        (None, Some((key, is_equal, value))) => (label(key) == Some(value)) == is_equal,
        (None, None) => term.strip_prefix('!').map_or(label(term).is_some(), |key| label(key).is_none()),
    })
}

pub fn has_fields(object: &Value, selector: &str) -> bool {
    terms(selector).all(|term| {
        let Some((path, is_equal, value)) = equation(term) else { return false };
        let field = path.split('.').fold(object, |field, name| &field[name]);
        let written = if field.is_string() || field.is_null() { text(field).to_owned() } else { field.to_string() };
        (written == value) == is_equal
    })
}

fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut is_in_set = false;
    let is_separator = move |letter| {
        is_in_set = letter == '(' || is_in_set && letter != ')';
        letter == ',' && !is_in_set
    };
    selector.split(is_separator).map(str::trim).filter(|term| !term.is_empty())
}

fn equation(term: &str) -> Option<(&str, bool, &str)> {
    let (left, right) = term.split_once('=')?;
    Some((left.trim_end_matches('!').trim(), !left.ends_with('!'), right.trim_start_matches('=').trim()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_selector_is_understood() {
        let pod = json!({"metadata": {"labels": {"app": "web"}}, "status": {"phase": "Running"}});
        for selector in ["", "app", "!db", "app=web", "app == web", "db!=x", "app in (db, web),app notin (db)"] {
            assert!(has_labels(&pod, selector), "{selector}");
        }
        for selector in ["db", "!app", "app=db", "app!=web", "app in (db)", "app,app notin (db,web)"] {
            assert!(!has_labels(&pod, selector), "{selector}");
        }
        assert!(has_fields(&pod, "status.phase=Running,spec.nodeName!=a"));
        assert!(!has_fields(&pod, "status.phase!=Running"));
    }
}
