//! The methods of strings, lists and dicts that minijinja-contrib lacks.

use minijinja::value::Value;
use minijinja::{ErrorKind, State};
use minijinja_contrib::pycompat::unknown_method_callback;

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::python::mutable::{self, MUTATING_METHODS};
use crate::python::types::{Python, bounded, entries, tuple};
use crate::python::{print, time};
use crate::undefined;

pub(crate) fn call(
    state: &mut State,
    value: &Value,
    method: &str,
    raw: &[Value],
) -> std::result::Result<Value, minijinja::Error> {
    undefined::check(value)?;
    // ansible-core before 2.19 would have made text of a templated number.
    let value = &if value.is_number() { Value::from(value.text()?) } else { value.clone() };
    if let Some(result) = own(value, method, Arguments::new(raw.to_vec()))? {
        return Ok(result);
    }
    match unknown_method_callback(state, value, method, raw) {
        // minijinja goes on to look for a macro of this name.
        Err(error) if error.kind() == ErrorKind::UnknownMethod => Err(minijinja::Error::new(
            error.kind(),
            format!("'{} object' has no attribute '{method}'", value.type_name()),
        )),
        Ok(result) if result.is_list() => Ok(Value::from(result.items()?)),
        result => result,
    }
}

fn own(value: &Value, method: &str, arguments: Arguments) -> Result<Option<Value>> {
    if let Some(text) = value.as_str() {
        return string(text, method, arguments.defined()?);
    }
    Ok(Some(match method {
        "get" if value.is_map() && !is_macro(value, method) => {
            let [key, default] = arguments.bind(["key", "default"])?;
            let found = value.get_item(undefined::check(&key)?)?;
            if found.is_undefined() { default.or(()) } else { found }
        }
        "items" if value.is_map() => entries(value).into_iter().map(|(key, item)| tuple([key, item])).collect(),
        "copy" if value.is_map() => Value::from_pairs(entries(value)),
        "copy" if value.is_list() => Value::from(value.items()?),
        "index" if value.is_list() => {
            let [wanted] = arguments.bind(["value"])?;
            Value::from(
                value
                    .items()?
                    .iter()
                    .position(|item| *item == wanted)
                    .ok_or_else(|| Error::new("the item is not in the list"))?,
            )
        }
        _ if MUTATING_METHODS.contains(&method) && !is_macro(value, method) => mutable::call(value, method, arguments)?,
        _ => return time::method(value, method, arguments),
    }))
}

/// Python's `dict(...)`.
pub(crate) fn dict(mut arguments: Arguments) -> Result<Value> {
    let mut pairs = Vec::new();
    match arguments.shift() {
        Some(map) if map.is_map() => pairs = entries(&map),
        Some(list) => {
            for pair in list.items()? {
                let [key, value] =
                    pair.items()?.try_into().map_err(|_| Error::new("expected pairs of a key and a value"))?;
                pairs.push((key, value));
            }
        }
        None => {}
    }
    pairs.extend(arguments.keywords.drain(..).map(|(name, value)| (Value::from(name), value)));
    arguments.finish()?;
    Ok(Value::from_pairs(pairs))
}

pub(crate) fn string(text: &str, method: &str, arguments: Arguments) -> Result<Option<Value>> {
    Ok(Some(match method {
        "split" | "rsplit" => {
            let [separator, limit] = arguments.bind(["sep", "maxsplit"])?;
            let parts = usize::try_from(limit.or(-1).whole()?).map_or(usize::MAX, |limit| limit.saturating_add(1));
            split(text, &separator, parts, method == "rsplit")?.into_iter().collect()
        }
        "partition" | "rpartition" => {
            let [separator] = arguments.bind(["sep"])?;
            let separator = separator.text()?;
            let (found, otherwise) = match method {
                "partition" => (text.split_once(&separator), [text, "", ""]),
                _ => (text.rsplit_once(&separator), ["", "", text]),
            };
            tuple(found.map_or(otherwise, |(before, after)| [before, &separator, after]).map(Value::from))
        }
        "removeprefix" => Value::from(text.strip_prefix(&arguments.bind(["prefix"])?[0].text()?).unwrap_or(text)),
        "removesuffix" => Value::from(text.strip_suffix(&arguments.bind(["suffix"])?[0].text()?).unwrap_or(text)),
        "find" | "rfind" | "index" | "rindex" => {
            let [wanted, start] = arguments.bind(["sub", "start"])?;
            let skipped = bounded(start.or(0).whole()?)?;
            let rest: String = text.chars().skip(skipped).collect();
            let found = if method.starts_with('r') { rest.rfind(&wanted.text()?) } else { rest.find(&wanted.text()?) };
            match found {
                Some(at) => Value::from(skipped + rest[..at].chars().count()),
                None if method.ends_with("find") => Value::from(-1),
                None => fail!("substring not found"),
            }
        }
        "ljust" | "rjust" | "center" | "zfill" => {
            let [width, fill] = arguments.bind(["width", "fillchar"])?;
            let width = bounded(width.whole()?)?;
            let missing = width.saturating_sub(text.chars().count());
            let (before, fill) = match method {
                "ljust" => (0, fill.text_or(" ")?),
                "rjust" => (missing, fill.text_or(" ")?),
                "center" => (missing / 2 + (missing & width & 1), fill.text_or(" ")?),
                _ => (missing, "0".to_owned()),
            };
            let (sign, text) = text.split_at(usize::from(method == "zfill" && text.starts_with(['-', '+'])));
            Value::from([sign, &fill.repeat(before), text, &fill.repeat(missing - before)].concat())
        }
        "join" => {
            let items = arguments.bind(["iterable"])?[0].items()?;
            Value::from(items.iter().map(print::to_text).collect::<Result<Vec<_>>>()?.join(text))
        }
        "title" => {
            let previous = std::iter::once(' ').chain(text.chars());
            let cased = previous.zip(text.chars()).map(|(previous, c)| match previous.is_alphabetic() {
                true => c.to_lowercase().to_string(),
                false => c.to_uppercase().to_string(),
            });
            Value::from(cased.collect::<String>())
        }
        "swapcase" => {
            let swapped = text
                .chars()
                .map(|c| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() });
            Value::from(swapped.collect::<String>())
        }
        "islower" => Value::from(text.chars().any(char::is_lowercase) && !text.chars().any(char::is_uppercase)),
        "isupper" => Value::from(text.chars().any(char::is_uppercase) && !text.chars().any(char::is_lowercase)),
        "isdigit" | "isnumeric" | "isdecimal" | "isalpha" | "isalnum" | "isspace" if text.is_empty() => {
            Value::from(false)
        }
        "isdecimal" => Value::from(text.chars().all(|c| c.is_ascii_digit())),
        "casefold" => Value::from(text.to_lowercase()),
        "encode" | "decode" => Value::from(text),
        _ => return Ok(None),
    }))
}

fn split<'a>(text: &'a str, separator: &Value, parts: usize, from_right: bool) -> Result<Vec<&'a str>> {
    let mut found = Vec::new();
    if separator.is_absent() {
        let mut rest = if from_right { text.trim_end() } else { text.trim_start() };
        while !rest.is_empty() {
            let cut = match from_right {
                true => rest.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest.trim_end())),
                false => rest.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start())),
            };
            let word;
            (word, rest) = cut.filter(|_| found.len() + 1 < parts).unwrap_or((rest, ""));
            found.push(word);
        }
    } else {
        match separator.text()?.as_str() {
            "" => fail!("the separator is empty"),
            separator if from_right => found.extend(text.rsplitn(parts, separator)),
            separator => found.extend(text.splitn(parts, separator)),
        }
    }
    if from_right {
        found.reverse();
    }
    Ok(found)
}

/// An imported file is a map of macros, which may be named like methods.
fn is_macro(value: &Value, name: &str) -> bool {
    value.field(name).is_some_and(|field| field.field("caller").is_some() && field.field("arguments").is_some())
}
