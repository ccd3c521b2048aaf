//! Carries what a function did to a typed object over to the JSON that it was read from.

use serde_json::Value;

/// `original` with the changes that lead from `before` to `after`. Those two are what a type kept of it.
pub(crate) fn carry_over(original: &Value, before: &Value, after: &Value) -> Value {
    match (original, before, after) {
        (Value::Object(original), Value::Object(before), Value::Object(after)) => {
            let mut result = original.clone();
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
                let [original, before, after] =
                    [original, before, after].map(|fields| fields.get(key).unwrap_or(&Value::Null));
                if before == after {
                    continue;
                }
                if after.is_null() {
                    result.remove(key);
                } else {
                    result.insert(key.clone(), carry_over(original, before, after));
                }
            }
            result.into()
        }
        (Value::Array(original), Value::Array(before), Value::Array(after)) if original.len() == before.len() => {
            let item = |(item, origin): (&Value, Option<usize>)| match origin {
                Some(index) => carry_over(&original[index], &before[index], item),
                None => without_nulls(item, &[]),
            };
            after.iter().zip(origins(before, after)).map(item).collect()
        }
        _ => without_nulls(after, &[]),
    }
}

/// For each item of `after`, the item of `before` that it was. Items may have moved, and one of another name is new.
fn origins(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    type Test<'a> = &'a dyn Fn(&Value, &Value) -> bool;
    let tests: [Test; 4] = [
        &|old, new| old == new,
        &|old, new| !old["name"].is_null() && old["name"] == new["name"],
        &|old, new| old["name"].is_null() && shares_a_field(old, new),
        &|old, _| old["name"].is_null() && before.len() == after.len(),
    ];
    let (mut origins, mut taken) = (vec![None; after.len()], vec![false; before.len()]);
    for is_same in tests {
        for (new, origin) in after.iter().zip(&mut origins).filter(|(_, origin)| origin.is_none()) {
            *origin = (0..before.len()).find(|&index| !taken[index] && is_same(&before[index], new));
            if let Some(index) = *origin {
                taken[index] = true;
            }
        }
    }
    origins
}

fn shares_a_field(old: &Value, new: &Value) -> bool {
    old.as_object().into_iter().flatten().any(|(key, value)| !value.is_null() && new[key] == *value)
}

/// Leaves out the fields that are null, as a `None` is written, unless their key is in `kept`.
pub(crate) fn without_nulls(value: &Value, kept: &[&str]) -> Value {
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(key, field)| !field.is_null() || kept.contains(&key.as_str()));
            Value::Object(fields.map(|(key, field)| (key.clone(), without_nulls(field, kept))).collect())
        }
        Value::Array(items) => items.iter().map(|item| without_nulls(item, kept)).collect(),
        other => other.clone(),
    }
}
