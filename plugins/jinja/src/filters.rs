//! The filters of Jinja, ansible.builtin and kubernetes.core, and the commonest of community.general.

mod choices;
mod dicts;
mod encodings;
mod lists;
mod numbers;
mod patterns;
mod sets;
pub(crate) mod text;
mod urls;

use minijinja::Value;

use crate::arguments::Arguments;
use crate::error::{Error, Result};
use crate::undefined;

pub use encodings::config_hash;
pub(crate) use lists::{flatten, product, subelements, zip_longest};

pub(crate) type Filter = fn(&Value, Arguments) -> Result<Value>;

/// A filter's, test's or lookup's name without its collection.
pub(crate) fn short_name(name: &str) -> &str {
    let collections =
        ["ansible.builtin.", "ansible.legacy.", "community.general.", "kubernetes.core.", "community.kubernetes."];
    collections.iter().find_map(|collection| name.strip_prefix(collection)).unwrap_or(name)
}

pub(crate) fn find(name: &str) -> Result<Filter> {
    let groups = [
        choices::find,
        lists::find,
        text::find,
        dicts::find,
        numbers::find,
        encodings::find,
        patterns::find,
        sets::find,
        urls::find,
    ];
    let found = groups.iter().find_map(|find| find(short_name(name)));
    found.ok_or_else(|| {
        Error::new(format!("the filter '{name}' is not supported; docs/ansible-templates.md lists those that are"))
    })
}

pub(crate) fn apply(name: &str, value: &Value, arguments: Arguments) -> Result<Value> {
    let filter = find(name)?;
    // What is undefined passes through other filters, to meet a `default` or to fail where it is used.
    if !matches!(short_name(name), "default" | "d" | "mandatory" | "ternary" | "type_debug")
        && let Some(missing) =
            [value].into_iter().chain(arguments.values()).find(|value| undefined::check(value).is_err())
    {
        return Ok(missing.clone());
    }
    filter(value, arguments).map_err(|error| if error.undefined { error } else { error.within(name) })
}

/// Applies one of minijinja's filters, whose meaning is Jinja's.
fn built_in(filter: Value, value: &Value, mut arguments: Arguments) -> Result<Value> {
    arguments.positional.insert(0, value.clone());
    crate::engine::call(&filter, &arguments.into_values())
}

/// Applies a filter of text that takes no arguments.
fn plain<T: Into<Value>>(value: &Value, arguments: Arguments, filter: fn(&str) -> T) -> Result<Value> {
    arguments.finish()?;
    Ok(filter(&crate::to_text(value)?).into())
}
