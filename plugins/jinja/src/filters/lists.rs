//! Filters of lists.

use std::cmp::Ordering;

use minijinja::{Value, filters as jinja};

use super::{Filter, built_in};
use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::python::operators::{self, compare};
use crate::python::types::{Python, bounded, tuple};
use crate::{predicates, undefined};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "list" => |value, _| Ok(Value::from(value.items()?)),
        "length" | "count" => |value, _| match value.len() {
            Some(length) => Ok(Value::from(length)),
            None => Ok(Value::from(value.items()?.len())),
        },
        "first" => |value, _| Ok(value.items()?.into_iter().next().unwrap_or_else(empty)),
        "last" => |value, _| Ok(value.items()?.pop().unwrap_or_else(empty)),
        "reverse" => |value, _| match value.as_str() {
            Some(text) => Ok(Value::from(text.chars().rev().collect::<String>())),
            None => Ok(value.items()?.into_iter().rev().collect()),
        },
        "join" => |value, arguments| {
            let [separator, path] = arguments.bind(["d", "attribute"])?;
            let parts = value.items()?.iter().map(|item| attribute(item, &path).text()).collect::<Result<Vec<_>>>()?;
            Ok(Value::from(parts.join(&separator.text_or("")?)))
        },
        "sum" => |value, arguments| {
            let [path, start] = arguments.bind(["attribute", "start"])?;
            value.items()?.iter().try_fold(start.or(0), |sum, item| match attribute(item, &path) {
                item if item.as_str().is_some() => Err(item.expected("a number")),
                item => operators::apply(&sum, "+", &item),
            })
        },
        "sort" => |value, arguments| {
            let [reverse, case_sensitive, paths] = arguments.bind(["reverse", "case_sensitive", "attribute"])?;
            let paths: Vec<_> =
                paths.as_str().map_or(vec![paths.clone()], |paths| paths.split(',').map(Value::from).collect());
            let key = |item: &Value| paths.iter().map(|path| folded(attribute(item, path), &case_sensitive)).collect();
            Ok(Value::from(sorted(value.items()?, &key, reverse.is_true())?))
        },
        "min" => |value, arguments| extreme(value, arguments, false),
        "max" => |value, arguments| extreme(value, arguments, true),
        "map" => map,
        "select" => |value, arguments| select(value, &Value::UNDEFINED, arguments, true),
        "reject" => |value, arguments| select(value, &Value::UNDEFINED, arguments, false),
        "selectattr" => |value, mut arguments| select(value, &arguments.shift().unwrap_or_default(), arguments, true),
        "rejectattr" => |value, mut arguments| select(value, &arguments.shift().unwrap_or_default(), arguments, false),
        "groupby" => |value, arguments| built_in(Value::from_function(jinja::groupby), value, arguments),
        "batch" => |value, arguments| in_parts(Value::from_function(jinja::batch), value, arguments, "linecount"),
        "slice" => |value, arguments| in_parts(Value::from_function(jinja::slice), value, arguments, "slices"),
        "flatten" => |value, arguments| {
            let [levels, skip_nulls] = arguments.bind(["levels", "skip_nulls"])?;
            let levels = if levels.is_absent() { i128::MAX } else { levels.whole()? };
            Ok(Value::from(flatten(value, levels, skip_nulls.or(true).is_true())?))
        },
        "zip" => |value, mut arguments| {
            let strict = arguments.take("strict").is_true();
            let lists = lists(value, arguments)?;
            let shortest = lists.iter().map(Vec::len).min().unwrap_or(0);
            if strict && lists.iter().any(|list| list.len() != shortest) {
                fail!("the lists differ in length");
            }
            Ok(zip_longest(&lists, &Value::UNDEFINED).into_iter().take(shortest).map(tuple).collect())
        },
        "zip_longest" => |value, mut arguments| {
            let fill = arguments.take("fillvalue").or(());
            Ok(zip_longest(&lists(value, arguments)?, &fill).into_iter().map(tuple).collect())
        },
        "product" => |value, mut arguments| {
            let repeat = bounded(arguments.take("repeat").or(1).whole()?)?.min(64);
            Ok(product(&vec![lists(value, arguments)?; repeat].concat())?.into_iter().map(tuple).collect())
        },
        "permutations" => |value, arguments| arrangements(value, arguments, |chosen, next| !chosen.contains(&next)),
        "combinations" => |value, arguments| arrangements(value, arguments, |chosen, next| chosen.last() < Some(&next)),
        "subelements" => |value, arguments| {
            let [path, skip_missing] = arguments.bind(["subelements", "skip_missing"])?;
            Ok(subelements(value, &path, skip_missing.is_true())?
                .into_iter()
                .map(|(item, element)| tuple([item, element]))
                .collect())
        },
        _ => return None,
    })
}

fn empty() -> Value {
    undefined::because("the list is empty, so it has no first or last item")
}

/// Follows a path such as `metadata.name` or `ports.0`.
pub(super) fn attribute(item: &Value, path: &Value) -> Value {
    match path.as_str() {
        _ if path.is_absent() => item.clone(),
        None => operators::get(item, path, true),
        Some(path) => path.split('.').fold(item.clone(), |item, key| {
            operators::get(&item, &key.parse::<u64>().map_or_else(|_| Value::from(key), Value::from), true)
        }),
    }
}

pub(super) fn folded(key: Value, case_sensitive: &Value) -> Value {
    key.as_str().filter(|_| !case_sensitive.is_true()).map_or(key.clone(), |text| Value::from(text.to_lowercase()))
}

/// A stable merge sort, since comparing may fail and the standard sort may then panic.
pub(super) fn sorted(items: Vec<Value>, key: &dyn Fn(&Value) -> Value, reverse: bool) -> Result<Vec<Value>> {
    let keyed: Vec<_> = items.into_iter().map(|item| (key(&item), item)).collect();
    let before = if reverse { Ordering::Greater } else { Ordering::Less };
    Ok(merge_sort(keyed, before)?.into_iter().map(|(_, item)| item).collect())
}

fn merge_sort(mut items: Vec<(Value, Value)>, before: Ordering) -> Result<Vec<(Value, Value)>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut right = merge_sort(items.split_off(items.len() / 2), before)?.into_iter().peekable();
    let mut merged = Vec::new();
    for left in merge_sort(items, before)? {
        while let Some(next) = right.peek()
            && compare(&next.0, &left.0)? == before
        {
            merged.extend(right.next());
        }
        merged.push(left);
    }
    merged.extend(right);
    Ok(merged)
}

fn extreme(value: &Value, arguments: Arguments, largest: bool) -> Result<Value> {
    let [case_sensitive, path] = arguments.bind(["case_sensitive", "attribute"])?;
    let ranked = sorted(value.items()?, &|item| folded(attribute(item, &path), &case_sensitive), largest)?;
    Ok(ranked.into_iter().next().unwrap_or_else(empty))
}

/// Jinja's `map` and `select` take anything false, such as None, for an empty list.
fn items_if_any(value: &Value) -> Result<Vec<Value>> {
    if value.is_true() { value.items() } else { Ok(Vec::new()) }
}

fn map(value: &Value, mut arguments: Arguments) -> Result<Value> {
    let items = items_if_any(value)?;
    if let Some(name) = arguments.shift() {
        let name = name.text()?;
        return items.iter().map(|item| super::apply(&name, item, arguments.clone())).collect();
    }
    let [path, default] = arguments.bind(["attribute", "default"])?;
    if path.is_absent() {
        fail!("it needs a filter's name or an attribute");
    }
    let found = items.iter().map(|item| attribute(item, &path));
    Ok(found.map(|found| if undefined::is(&found) && !default.is_absent() { default.clone() } else { found }).collect())
}

fn select(value: &Value, path: &Value, mut arguments: Arguments, wanted: bool) -> Result<Value> {
    let test = arguments.shift().map(|name| name.text()).transpose()?;
    let mut kept = Vec::new();
    for item in items_if_any(value)? {
        let passes = match &test {
            Some(test) => predicates::apply(test, &attribute(&item, path), arguments.clone())?,
            None => attribute(&item, path).truth()?,
        };
        if passes == wanted {
            kept.push(item);
        }
    }
    Ok(Value::from(kept))
}

fn in_parts(filter: Value, value: &Value, arguments: Arguments, count: &str) -> Result<Value> {
    let [count, fill] = arguments.bind([count, "fill_with"])?;
    built_in(filter, value, Arguments::positional(vec![Value::from(bounded(count.whole()?)?), fill]))
}

pub(crate) fn flatten(value: &Value, levels: i128, skip_nulls: bool) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for item in value.items()? {
        if item.is_list() && levels > 0 {
            flat.extend(flatten(&item, levels - 1, skip_nulls)?);
        } else if !(skip_nulls && (item.is_none() || matches!(item.as_str(), Some("None" | "null")))) {
            flat.push(item);
        }
    }
    Ok(flat)
}

fn lists(first: &Value, others: Arguments) -> Result<Vec<Vec<Value>>> {
    [first].into_iter().chain(&others.rest()?).map(Python::items).collect()
}

pub(crate) fn zip_longest(lists: &[Vec<Value>], fill: &Value) -> Vec<Vec<Value>> {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest).map(|index| lists.iter().map(|list| list.get(index).unwrap_or(fill).clone()).collect()).collect()
}

pub(crate) fn product(lists: &[Vec<Value>]) -> Result<Vec<Vec<Value>>> {
    let mut rows = vec![Vec::new()];
    for list in lists {
        bounded(rows.len() as i128 * list.len() as i128)?;
        rows = rows
            .iter()
            .flat_map(|row| list.iter().map(move |item| [row, std::slice::from_ref(item)].concat()))
            .collect();
    }
    Ok(rows)
}

fn arrangements(value: &Value, arguments: Arguments, may_follow: fn(&[usize], usize) -> bool) -> Result<Value> {
    let items = value.items()?;
    let length = bounded(arguments.bind(["r"])?[0].or(items.len()).whole()?)?;
    let mut rows = vec![Vec::new()];
    for _ in 0..length {
        bounded(rows.len() as i128 * items.len() as i128)?;
        let longer = |row: &Vec<usize>| -> Vec<_> {
            (0..items.len()).filter(|next| may_follow(row, *next)).map(|next| [row, &[next][..]].concat()).collect()
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(rows.iter().map(|row| tuple(row.iter().map(|index| items[*index].clone()))).collect())
}

/// Each item, paired with each element of the list that it has at `path`.
pub(crate) fn subelements(value: &Value, path: &Value, skip_missing: bool) -> Result<Vec<(Value, Value)>> {
    let items =
        if value.is_map() { value.pairs()?.into_iter().map(|(_, item)| item).collect() } else { value.items()? };
    let keys = path.as_str().map_or_else(|| path.items(), |path| Ok(path.split('.').map(Value::from).collect()))?;
    let mut pairs = Vec::new();
    for item in items {
        let elements = keys.iter().fold(item.clone(), |item, key| operators::get(&item, key, true));
        match undefined::check(&elements) {
            Err(_) if skip_missing => {}
            Err(error) => return Err(Error::new(error.message)),
            Ok(_) if !elements.is_list() => return Err(elements.expected("a list")),
            Ok(_) => pairs.extend(elements.items()?.into_iter().map(|element| (item.clone(), element))),
        }
    }
    Ok(pairs)
}
