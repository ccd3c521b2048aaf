//! Filters that take lists for sets. Results keep the order of first appearance.

use minijinja::Value;

use super::Filter;
use super::lists::{attribute, folded};
use crate::arguments::Arguments;
use crate::error::Result;
use crate::python::types::Python;
use crate::undefined;

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "unique" => |value, arguments| {
            let [case_sensitive, path] = arguments.bind(["case_sensitive", "attribute"])?;
            // Ansible heeds case if any item is a list or a dict, which Jinja's filter cannot hash.
            let items = value.items()?;
            let unhashable = path.is_absent() && items.iter().any(|item| item.is_map() || item.is_list());
            let case_sensitive = case_sensitive.or(unhashable);
            unique(items, |item| folded(attribute(item, &path), &case_sensitive))
        },
        "union" => |value, arguments| combine(value, arguments, |_, _| true),
        "intersect" => |value, arguments| combine(value, arguments, |left, right| left && right),
        "difference" => |value, arguments| combine(value, arguments, |left, right| left && !right),
        "symmetric_difference" => |value, arguments| combine(value, arguments, |left, right| left != right),
        _ => return None,
    })
}

fn unique(items: Vec<Value>, key: impl Fn(&Value) -> Value) -> Result<Value> {
    let (mut seen, mut kept) = (Vec::new(), Vec::new());
    for item in items {
        let key = key(&item);
        if !seen.contains(undefined::check(&key)?) {
            seen.push(key);
            kept.push(item);
        }
    }
    Ok(Value::from(kept))
}

fn combine(value: &Value, arguments: Arguments, keep: fn(bool, bool) -> bool) -> Result<Value> {
    let (left, right) = (value.items()?, arguments.bind(["b"])?[0].items()?);
    let kept = left.iter().chain(&right).filter(|item| keep(left.contains(item), right.contains(item)));
    unique(kept.cloned().collect(), Value::clone)
}
