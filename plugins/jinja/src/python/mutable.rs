//! Lists and dicts that a template can change, as in `{% set _ = names.append(name) %}`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ObjectRepr, Value};

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::filters;
use crate::python::methods;
use crate::python::types::{MAX_DEPTH, Python, entries};

pub(crate) const MUTATING_METHODS: [&str; 11] =
    ["append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse", "update", "setdefault", "__setitem__"];

#[derive(Debug)]
struct List(Mutex<Vec<Value>>);

#[derive(Debug)]
struct Dict(Mutex<IndexMap<Value, Value>>);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &Value) -> Option<Value> {
        lock(&self.0).get(index.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(lock(&self.0).len())
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        key.as_object().is_none_or(|_| key.is_tuple()).then(|| lock(&self.0).get(key).cloned())?
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(lock(&self.0).keys().cloned().collect())
    }
}

/// A changeable copy. What is already changeable is shared, as in Python.
pub(crate) fn copy(value: &Value) -> Result<Value> {
    copy_nested(value, 0)
}

fn copy_nested(value: &Value, depth: usize) -> Result<Value> {
    if depth > MAX_DEPTH {
        fail!("a value is nested more than {MAX_DEPTH} deep");
    }
    if value.downcast_object_ref::<List>().is_some() || value.downcast_object_ref::<Dict>().is_some() {
        return Ok(value.clone());
    }
    if value.is_list() && !value.is_tuple() {
        let items: Result<_> = value.items()?.iter().map(|item| copy_nested(item, depth + 1)).collect();
        return Ok(Value::from_object(List(Mutex::new(items?))));
    }
    // Namespaces, loops and macros are maps to minijinja, and must stay what they are.
    if is_plain_dict(value) {
        let copied: Result<_> =
            entries(value).into_iter().map(|(key, item)| Ok((key, copy_nested(&item, depth + 1)?))).collect();
        return Ok(Value::from_object(Dict(Mutex::new(copied?))));
    }
    Ok(value.clone())
}

fn is_plain_dict(value: &Value) -> bool {
    value.downcast_object_ref::<IndexMap<Value, Value>>().is_some()
        || value.downcast_object_ref::<crate::python::literal::Literal>().is_some()
}

/// Calls one of the mutating methods.
pub(crate) fn call(target: &Value, method: &str, mut arguments: Arguments) -> Result<Value> {
    let target = copy(target)?;
    for argument in arguments.positional.iter_mut().chain(arguments.keywords.iter_mut().map(|(_, value)| value)) {
        refuse_cycle(&target, argument, 0)?;
        *argument = copy(argument)?;
    }
    match (target.downcast_object_ref::<List>(), target.downcast_object_ref::<Dict>()) {
        (Some(list), _) => change_list(&mut lock(&list.0), method, arguments),
        (_, Some(dict)) => change_dict(&mut lock(&dict.0), method, arguments),
        _ => fail!("'{} object' has no attribute '{method}'", target.type_name()),
    }
}

fn refuse_cycle(target: &Value, value: &Value, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH || (value.as_object().is_some() && minijinja::tests::is_sameas(target, value)) {
        fail!("a list or dict cannot hold itself, or be nested more than {MAX_DEPTH} deep");
    }
    let inner =
        if value.is_list() { value.items()? } else { entries(value).into_iter().map(|(_, item)| item).collect() };
    inner.iter().try_for_each(|item| refuse_cycle(target, item, depth + 1))
}

fn change_list(list: &mut Vec<Value>, method: &str, arguments: Arguments) -> Result<Value> {
    if method == "sort" {
        let mut arguments = arguments;
        arguments.keywords.push(("case_sensitive".to_owned(), Value::from(true)));
        *list = filters::apply("sort", &Value::from(list.clone()), arguments)?.items()?;
        return Ok(Value::from(()));
    }
    let [first, second] = arguments.bind(["", ""])?;
    let length = list.len() as i128;
    let position = |index: i128| if index < 0 { index + length } else { index };
    let existing = |index: i128| match position(index) {
        index if (0..length).contains(&index) => Ok(index as usize),
        _ => Err(Error::new("list index out of range")),
    };
    match method {
        "append" => list.push(first),
        "extend" => list.extend(first.items()?),
        "insert" => list.insert(position(first.whole()?).clamp(0, length) as usize, second),
        "__setitem__" => list[existing(first.whole()?)?] = second,
        "pop" => return Ok(list.remove(existing(first.or(-1).whole()?)?)),
        "remove" => {
            let Some(index) = list.iter().position(|item| *item == first) else {
                fail!("the item to remove is not in the list")
            };
            list.remove(index);
        }
        "clear" => list.clear(),
        "reverse" => list.reverse(),
        _ => fail!("'list object' has no attribute '{method}'"),
    }
    Ok(Value::from(()))
}

fn change_dict(dict: &mut IndexMap<Value, Value>, method: &str, arguments: Arguments) -> Result<Value> {
    if method == "update" {
        dict.extend(entries(&methods::dict(arguments)?));
        return Ok(Value::from(()));
    }
    let [key, value] = arguments.bind(["", ""])?;
    match method {
        "pop" => {
            let removed = dict.shift_remove(&key).or((!value.is_undefined()).then_some(value));
            return removed.ok_or_else(|| Error::new("the key to pop is not in the dict"));
        }
        "setdefault" => return Ok(dict.entry(key).or_insert(value.or(())).clone()),
        "__setitem__" => _ = dict.insert(key, value),
        "clear" => dict.clear(),
        _ => fail!("'dict object' has no attribute '{method}'"),
    }
    Ok(Value::from(()))
}
