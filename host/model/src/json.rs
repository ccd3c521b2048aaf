//! Reading, comparing and patching JSON.

mod bulk;

pub use bulk::{ParseError, measure, overlay, parse, shallow};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// As `to_string`, which takes twice as long by going through `Display`.
pub fn to_text(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Reads a value as a type. The error starts with the field's path under `root`.
pub fn typed<T: DeserializeOwned>(root: &str, value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => format!("{root}: {}", error.inner()),
        path => format!("{root}.{path}: {}", error.inner()),
    })
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A string's text; empty for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items; none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An object's fields; none for anything else.
pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The object at a path of keys, made where something else or nothing is there.
pub fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    match (value, path) {
        (Value::Object(fields), []) => fields,
        (Value::Object(fields), [key, rest @ ..]) => object_at(fields.entry(*key).or_insert(Value::Null), rest),
        (other, _) => {
            *other = Value::Object(Map::new());
            object_at(other, path)
        }
    }
}

/// Takes out the field or item at a JSON pointer.
pub fn remove(value: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = pointer.rsplit_once('/')?;
    match value.pointer_mut(parent)? {
        Value::Object(fields) => fields.remove(&unescape(key)),
        Value::Array(items) => key.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index)),
        _ => None,
    }
}

pub fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}

pub fn child_pointer(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Equality in which a null field is an absent one and `1.0` is `1`, as they are once stored.
pub fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| same(left, right))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.iter().all(|(key, value)| same(value, &right[key]))
                && theirs.iter().all(|(key, value)| value.is_null() || ours.contains_key(key))
        }
        _ => left == right,
    }
}

/// JSON pointers to the fields that are null, which a merge patch cannot write.
pub fn null_fields(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (index, item) in items(value).iter().enumerate() {
        found.extend(null_fields(item).iter().map(|rest| format!("/{index}{rest}")));
    }
    for (key, field) in fields(value) {
        found.extend(field.is_null().then(|| child_pointer("", key)));
        found.extend(null_fields(field).iter().map(|rest| child_pointer("", key) + rest));
    }
    found
}

fn keys_of_both<'a>(before: &'a Map<String, Value>, after: &'a Map<String, Value>) -> impl Iterator<Item = &'a String> {
    after.keys().chain(before.keys().filter(|key| !after.contains_key(*key)))
}

/// The JSON merge patch that turns one value into another, if they differ.
pub fn merge_patch(before: &Value, after: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return (!same(before, after)).then(|| after.clone());
    };
    let changes = keys_of_both(old, new).filter_map(|key| Some((key.clone(), merge_patch(&before[key], &after[key])?)));
    Some(Map::from_iter(changes)).filter(|patch| !patch.is_empty()).map(Value::Object)
}

/// JSON pointers to the fields that differ.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    fn walk(before: &Value, after: &Value, pointer: &str, paths: &mut Vec<String>) {
        match (before, after) {
            _ if same(before, after) => {}
            (Value::Object(old), Value::Object(new)) => {
                keys_of_both(old, new)
                    .for_each(|key| walk(&before[key], &after[key], &child_pointer(pointer, key), paths));
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    walk(old, new, &format!("{pointer}/{index}"), paths);
                }
            }
            _ => paths.push(pointer.into()),
        }
    }
    let mut paths = Vec::new();
    walk(before, after, "", &mut paths);
    paths
}

/// A short hash of a text, the same in every release: it is stored on objects.
pub fn short_hash(text: &str) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..10])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn random_value(random: &mut fastrand::Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 2 } else { 5 }) {
            0 => json!(random.u8(..3)),
            1 => json!(random.lowercase().to_string()),
            2 => (0..random.u8(..3)).map(|_| random_value(random, depth - 1)).collect(),
            _ => (0..random.u8(..4))
                .map(|_| (random.char('a'..'e').to_string(), random_value(random, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn a_merge_patch_turns_one_value_into_the_other() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut before, after) = (random_value(&mut random, 3), random_value(&mut random, 3));
            assert_eq!(changed_paths(&before, &after).is_empty(), before == after);
            if let Some(patch) = merge_patch(&before, &after) {
                json_patch::merge(&mut before, &patch);
            }
            assert_eq!(before, after);
        }
    }

    #[test]
    fn what_the_api_server_normalises_is_no_difference() {
        assert_eq!(merge_patch(&json!({"a": [1]}), &json!({"a": [1.0], "b": null})), None);
    }

    #[test]
    fn nesting_is_refused_just_past_the_limit_and_far_past_it() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(100)).is_ok());
        assert!(matches!(parse(&nested(101)), Err(ParseError::TooDeep)));
        assert!(matches!(parse(&nested(100_000)), Err(ParseError::TooDeep)));
    }

    #[test]
    fn many_tiny_maps_are_refused_but_text_that_looks_like_them_is_not() {
        let maps = format!("[{}0]", r#"{"":0},"#.repeat(200_000));
        assert!(matches!(parse(&maps), Err(ParseError::TooDense)));
        assert!(parse(&Value::from(maps).to_string()).is_ok());
    }

    #[test]
    fn stored_hashes_never_change() {
        assert_eq!(short_hash("abc"), "ba7816bf8f01cfea4141");
    }
}
