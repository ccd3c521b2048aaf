//! Filters of dicts.

use indexmap::IndexMap;
use minijinja::Value;

use super::Filter;
use super::lists::{flatten, folded, sorted};
use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::json::{self, from_json, to_json};
use crate::python::print::double_quoted;
use crate::python::types::{Python, entries, tuple};
use crate::python::{methods, operators};
use crate::undefined;

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "combine" => combine,
        "items" => |value, _| Ok(value.pairs()?.into_iter().map(|(key, item)| tuple([key, item])).collect()),
        "dict" => |value, _| methods::dict(Arguments::positional(vec![value.clone()])),
        "dict_kv" => |value, arguments| Ok(Value::from_pairs([(arguments.bind(["key"])?[0].clone(), value.clone())])),
        "attr" => |value, arguments| Ok(operators::get(value, &arguments.bind(["name"])?[0], true)),
        "dict2items" => |value, arguments| {
            let [key_name, value_name] = arguments.bind(["key_name", "value_name"])?;
            let item = |(key, item)| Value::from_pairs([(key_name.or("key"), key), (value_name.or("value"), item)]);
            Ok(value.pairs()?.into_iter().map(item).collect())
        },
        "items2dict" => |value, arguments| {
            let [key_name, value_name] = arguments.bind(["key_name", "value_name"])?;
            if !value.is_list() {
                return Err(value.expected("a list"));
            }
            let entry =
                |item: &Value| Ok((required(item, &key_name.or("key"))?, required(item, &value_name.or("value"))?));
            Ok(Value::from_pairs(value.items()?.iter().map(entry).collect::<Result<Vec<_>>>()?))
        },
        "dictsort" => |value, arguments| {
            let [case_sensitive, by, reverse] = arguments.bind(["case_sensitive", "by", "reverse"])?;
            let side = Value::from(usize::from(by.as_str() == Some("value")));
            let pairs = value.pairs()?.into_iter().map(|(key, item)| tuple([key, item])).collect();
            Ok(Value::from(sorted(
                pairs,
                &|pair| folded(operators::get(pair, &side, true), &case_sensitive),
                reverse.is_true(),
            )?))
        },
        "extract" => |key, arguments| {
            let [container, more] = arguments.bind(["container", "morekeys"])?;
            let more = if more.is_list() { more.items()? } else { Vec::from_iter((!more.is_absent()).then_some(more)) };
            Ok([key].into_iter().chain(&more).fold(container, |container, key| operators::get(&container, key, false)))
        },
        "rekey_on_member" => |value, arguments| {
            let [member, duplicates] = arguments.bind(["key", "duplicates"])?;
            let items = if value.is_map() {
                entries(value).into_iter().map(|(_, item)| item).collect()
            } else {
                value.items()?
            };
            let mut keyed = IndexMap::new();
            for item in items {
                if keyed.insert(required(&item, &member)?, item).is_some() && duplicates.as_str() != Some("overwrite") {
                    fail!("two items have the same {member}");
                }
            }
            Ok(Value::from_pairs(keyed))
        },
        "json_query" => json_query,
        _ => return None,
    })
}

fn required(item: &Value, key: &Value) -> Result<Value> {
    undefined::check(item)?;
    let found = operators::get(item, key, true);
    undefined::check(&found).cloned().map_err(|error| Error::new(error.message))
}

fn combine(value: &Value, mut arguments: Arguments) -> Result<Value> {
    let recursive = arguments.take("recursive").is_true();
    let lists = arguments.take("list_merge").text_or("replace")?;
    if !matches!(lists.as_str(), "replace" | "keep" | "append" | "prepend" | "append_rp" | "prepend_rp") {
        fail!("list_merge must be replace, keep, append, prepend, append_rp or prepend_rp");
    }
    let all = Value::from([vec![value.clone()], arguments.rest()?].concat());
    // Ansible merges from the last to the first, which shows when lists are appended.
    let mut dicts = flatten(&all, 1, true)?.into_iter().rev();
    let last = dicts.next().unwrap_or_else(|| Value::from_pairs(Vec::<(Value, Value)>::new()));
    dicts.try_fold(last, |high, low| merge(&low, &high, recursive, &lists))
}

fn merge(low: &Value, high: &Value, recursive: bool, lists: &str) -> Result<Value> {
    let mut merged: IndexMap<_, _> = low.pairs()?.into_iter().collect();
    if low == high {
        return Ok(high.clone());
    }
    for (key, new) in high.pairs()? {
        let item = match merged.get(&key) {
            Some(old) if recursive && old.is_map() && new.is_map() => merge(old, &new, recursive, lists)?,
            Some(old) if old.is_list() && new.is_list() => {
                let (mut old, new) = (old.items()?, new.items()?);
                old.retain(|item| !(lists.ends_with("_rp") && new.contains(item)));
                Value::from(match lists {
                    "replace" => new,
                    "keep" => old,
                    "append" | "append_rp" => [old, new].concat(),
                    _ => [new, old].concat(),
                })
            }
            _ => new,
        };
        merged.insert(key, item);
    }
    Ok(Value::from_pairs(merged))
}

fn json_query(value: &Value, arguments: Arguments) -> Result<Value> {
    let query = arguments.bind(["expr"])?[0].text()?;
    // The parser recurses without a limit of its own.
    if query.len() > 4096 || query.matches(['(', '[', '{', '!', '&', '|', '.', '*']).count() > 200 {
        fail!("the query is longer than 4096 bytes, or has more than 200 operators and brackets");
    }
    let failed =
        |error: jmespath::JmespathError| Error::new(format!("the query fails at its character {}", error.offset + 1));
    let compiled =
        jmespath::compile(&query).or_else(|error| jmespath::compile(&quote_literals(&query)).map_err(|_| error));
    let found = compiled.map_err(failed)?.search(to_json(value)?).map_err(failed)?;
    Ok(from_json(&serde_json::to_value(&*found).map_err(|error| Error::new(error.to_string()))?))
}

/// Python's JMESPath takes what is between backticks for a string if it is not JSON.
fn quote_literals(query: &str) -> String {
    let parts = query.split('`').enumerate().map(|(index, part)| {
        let is_bare = index % 2 == 1 && json::parse(part).is_err();
        if is_bare { double_quoted(part.trim_start()) } else { part.to_owned() }
    });
    parts.collect::<Vec<_>>().join("`")
}
