//! What Jinja calls tests: the `defined` of `x is defined`.

use minijinja::value::{Value, ValueKind};

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::filters::{self, short_name};
use crate::python::types::{Python, to_bool};
use crate::python::{methods, operators, pattern};
use crate::templar::Templar;
use crate::{undefined, versions};

type Test = fn(&Value, Arguments) -> Result<bool>;

pub(crate) fn apply(name: &str, value: &Value, arguments: Arguments) -> Result<bool> {
    find(name)?(value, arguments).map_err(|error| if error.undefined { error } else { error.within(name) })
}

pub(crate) fn find(name: &str) -> Result<Test> {
    Ok(match short_name(name) {
        "defined" => |value, _| Ok(!undefined::is(value)),
        "undefined" => |value, _| Ok(undefined::is(value)),
        "none" => |value, _| Ok(value.is_none()),
        "boolean" => |value, _| Ok(value.kind() == ValueKind::Bool),
        "true" => |value, _| Ok(value.kind() == ValueKind::Bool && value.is_true()),
        "false" => |value, _| Ok(value.kind() == ValueKind::Bool && !value.is_true()),
        "integer" => |value, _| Ok(value.is_integer()),
        "float" => |value, _| Ok(value.is_number() && !value.is_integer()),
        "number" => |value, _| Ok(value.float().is_ok()),
        "string" => |value, _| Ok(value.kind() == ValueKind::String),
        "mapping" => |value, _| Ok(value.is_map()),
        "sequence" => |value, _| Ok(is_collection(value)),
        "iterable" => |value, _| Ok(is_collection(undefined::check(value)?)),
        "callable" => |value, _| Ok(value.kind() == ValueKind::Plain || value.field("caller").is_some()),
        "escaped" => |value, _| Ok(value.is_safe()),
        "sameas" => |value, arguments| Ok(minijinja::tests::is_sameas(value, &arguments.bind(["other"])?[0])),
        "lower" => {
            |value, arguments| Ok(methods::string(&value.text()?, "islower", arguments)?.is_some_and(|is| is.is_true()))
        }
        "upper" => {
            |value, arguments| Ok(methods::string(&value.text()?, "isupper", arguments)?.is_some_and(|is| is.is_true()))
        }
        "odd" => |value, _| Ok(value.float()?.rem_euclid(2.0) == 1.0),
        "even" => |value, _| Ok(value.float()?.rem_euclid(2.0) == 0.0),
        "divisibleby" => |value, arguments| Ok(!operator(value, "%", arguments)?),
        "nan" | "isnan" => |value, _| Ok(value.float().is_ok_and(f64::is_nan)),
        "eq" | "equalto" | "==" => |value, arguments| operator(value, "==", arguments),
        "ne" | "!=" => |value, arguments| operator(value, "!=", arguments),
        "lt" | "lessthan" | "<" => |value, arguments| operator(value, "<", arguments),
        "le" | "<=" => |value, arguments| operator(value, "<=", arguments),
        "gt" | "greaterthan" | ">" => |value, arguments| operator(value, ">", arguments),
        "ge" | ">=" => |value, arguments| operator(value, ">=", arguments),
        "in" => |value, arguments| operator(value, "in", arguments),
        "contains" => |value, arguments| Ok(operators::apply(&arguments.bind(["value"])?[0], "in", value)?.is_true()),
        "subset" | "issubset" => |value, arguments| is_subset(value, &arguments.bind(["b"])?[0]),
        "superset" | "issuperset" => |value, arguments| is_subset(&arguments.bind(["b"])?[0], value),
        "any" => |value, _| value.items()?.iter().try_fold(false, |any, item| Ok(any || item.truth()?)),
        "all" => |value, _| value.items()?.iter().try_fold(true, |all, item| Ok(all && item.truth()?)),
        "truthy" => truthy,
        "falsy" => |value, arguments| Ok(!truthy(value, arguments)?),
        "match" => |value, arguments| matches(value, arguments, "match"),
        "search" | "regex" => |value, arguments| matches(value, arguments, "search"),
        "version" | "version_compare" => version,
        "failed" | "failure" => |value, _| flag(value, "failed"),
        "succeeded" | "success" | "successful" => |value, _| Ok(!flag(value, "failed")?),
        "skipped" | "skip" => |value, _| flag(value, "skipped"),
        "unreachable" => |value, _| flag(value, "unreachable"),
        "reachable" => |value, _| Ok(!flag(value, "unreachable")?),
        "started" | "finished" => |value, _| value.pairs().map(|_| true),
        "changed" | "change" => |value, _| match (value.field("changed"), value.field("results")) {
            (None, Some(results)) => {
                Ok(results.items()?.iter().any(|result| result.field("changed").is_some_and(|is| is.is_true())))
            }
            _ => flag(value, "changed"),
        },
        "abs" | "is_abs" => |value, _| Ok(value.text()?.starts_with('/')),
        "file" | "is_file" => |value, _| is_file(value),
        "directory" | "is_dir" => |value, _| is_folder(value),
        "exists" => |value, _| Ok(is_file(value)? || is_folder(value)?),
        "uri" | "url" => |value, arguments| {
            let [schemes] = arguments.bind(["schemes"])?;
            let text = value.text()?;
            let Some((scheme, _)) = text.split_once("://") else { return Ok(false) };
            Ok(schemes.is_absent() || operators::contains(&schemes, &Value::from(scheme))?)
        },
        "filter" => |value, _| Ok(filters::find(&value.text()?).is_ok()),
        "test" => |value, _| Ok(find(&value.text()?).is_ok()),
        _ => fail!("the test '{name}' is not supported; docs/ansible-templates.md lists those that are"),
    })
}

fn is_collection(value: &Value) -> bool {
    value.is_list() || value.is_map() || value.kind() == ValueKind::String
}

fn operator(value: &Value, symbol: &str, arguments: Arguments) -> Result<bool> {
    Ok(operators::apply(value, symbol, &arguments.bind(["other"])?[0])?.is_true())
}

fn is_subset(part: &Value, whole: &Value) -> Result<bool> {
    let whole = whole.items()?;
    Ok(part.items()?.iter().all(|item| whole.contains(item)))
}

fn truthy(value: &Value, arguments: Arguments) -> Result<bool> {
    let [convert] = arguments.bind(["convert_bool"])?;
    to_bool(value).filter(|_| convert.is_true()).map_or_else(|| value.truth(), Ok)
}

fn matches(value: &Value, arguments: Arguments, usual: &str) -> Result<bool> {
    let [pattern, ignore_case, multiline, kind] =
        arguments.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    let (text, kind) = (value.text()?, kind.text_or(usual)?);
    let end = if kind == "fullmatch" { r"\Z" } else { "" };
    let found = pattern::compile(&(pattern.text()? + end), &ignore_case, &multiline)?.find(&text);
    Ok(found.is_some_and(|found| kind == "search" || found.start() == 0))
}

fn version(value: &Value, arguments: Arguments) -> Result<bool> {
    let [other, operator, strict, scheme] = arguments.bind(["version", "operator", "strict", "version_type"])?;
    let scheme = scheme.text_or(if strict.is_true() { "strict" } else { "loose" })?;
    let order = versions::compare(&value.text()?, &other.text()?, &scheme)?;
    Ok(match operator.text_or("eq")?.as_str() {
        "==" | "=" | "eq" => order.is_eq(),
        "!=" | "<>" | "ne" => order.is_ne(),
        "<" | "lt" => order.is_lt(),
        "<=" | "le" => order.is_le(),
        ">" | "gt" => order.is_gt(),
        ">=" | "ge" => order.is_ge(),
        _ => return Err(Error::new("the operator must be one of ==, !=, <, <=, > and >=")),
    })
}

fn flag(result: &Value, name: &str) -> Result<bool> {
    if !result.is_map() {
        return Err(result.expected("a registered result"));
    }
    Ok(result.field(name).is_some_and(|flag| flag.is_true()))
}

fn is_file(path: &Value) -> Result<bool> {
    Ok(Templar::active()?.find(".", &format!("/{}", path.text()?)).is_some())
}

fn is_folder(path: &Value) -> Result<bool> {
    let templar = Templar::active()?;
    Ok(templar
        .candidates(".", &format!("/{}", path.text()?))
        .iter()
        .any(|folder| !templar.host().list(folder).is_empty()))
}
