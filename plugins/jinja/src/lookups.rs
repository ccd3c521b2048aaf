//! `lookup`, `query`, and the lookups behind them and behind `with_NAME`.

mod cluster;
mod files;
mod loops;
mod passwords;

use minijinja::Value;

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
pub(crate) use crate::filters::short_name;
use crate::python::literal;
use crate::python::types::Python;
use crate::templar::Templar;

pub(crate) use passwords::check_password_file;

type Lookup = fn(&Templar, Arguments) -> Result<Vec<Value>>;

pub(crate) fn find(name: &str) -> Result<Lookup> {
    Ok(match short_name(name) {
        "template" => files::template,
        "file" => files::file,
        "fileglob" => files::glob,
        "first_found" => files::first_found,
        "k8s" => cluster::objects,
        "password" => passwords::password,
        "random_string" => passwords::random_string,
        "env" => env,
        "vars" => vars,
        "varnames" => variable_names,
        name if let Some(lookup) = loops::find(name) => lookup,
        "pipe" | "lines" | "url" | "dig" | "unvault" => {
            fail!(
                "the lookup '{name}' needs a machine or a network, which a plugin does not have; run the work in a Job"
            )
        }
        _ => fail!("the lookup '{name}' is not supported; docs/ansible-templates.md lists those that are"),
    })
}

pub(crate) fn run(templar: &Templar, name: &str, arguments: Arguments) -> Result<Vec<Value>> {
    templar.note_data();
    let found = find(name)?(templar, arguments.defined()?);
    found.map_err(
        |error| if short_name(name) == "template" { error } else { error.within(format_args!("lookup {name}")) },
    )
}

/// The functions `lookup` and `query`.
pub(crate) fn call(mut arguments: Arguments, as_list: bool) -> Result<Value> {
    let name = arguments.shift().unwrap_or_default().text()?;
    find(&name)?;
    let as_list = arguments.take("wantlist").is_true() || as_list;
    let ignore_errors = matches!(arguments.take("errors").as_str(), Some("ignore" | "warn"));
    // A result is never evaluated, whatever this says.
    arguments.take("allow_unsafe");
    let found = match run(&Templar::active()?, &name, arguments) {
        Err(error) if error.undefined => return Ok(crate::undefined::because(error.message)),
        Err(_) if ignore_errors && !as_list => return Ok(Value::from(())),
        Err(_) if ignore_errors => Vec::new(),
        found => found?,
    };
    let texts: Option<Vec<_>> = found.iter().map(Value::as_str).collect();
    Ok(match (found.as_slice(), texts) {
        ([only], _) if !as_list => only.clone(),
        ([_, ..], Some(texts)) if !as_list => Value::from(texts.join(",")),
        _ => Value::from(found),
    })
}

fn env(templar: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let default = arguments.take("default").or("");
    let read = |name: &Value| Ok(templar.host().env(name.text()?.trim()).map_or_else(|| default.clone(), Value::from));
    arguments.rest()?.iter().map(read).collect()
}

fn vars(templar: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let default = Some(arguments.take("default")).filter(|default| !default.is_undefined());
    let read = |name: &Value| {
        let found = templar.resolve(&name.text()?)?.or(default.clone());
        found.ok_or_else(|| Error { undefined: true, ..Error::new(format!("'{name}' is undefined")) })
    };
    arguments.rest()?.iter().map(read).collect()
}

fn variable_names(templar: &Templar, arguments: Arguments) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for pattern in arguments.rest()? {
        let regex = crate::python::pattern::compile(&pattern.text()?, &Value::UNDEFINED, &Value::UNDEFINED)?;
        found.extend(templar.names().into_iter().filter(|name| regex.find(&name.to_string()).is_some()));
    }
    Ok(found)
}

/// Moves the `key=value` words of a term into the keywords, and gives its other words.
fn split_term(term: &str, arguments: &mut Arguments) -> Vec<String> {
    let mut words = Vec::new();
    for word in term.split_whitespace() {
        match word.split_once('=') {
            Some((key, text)) => {
                arguments.take(key);
                let quoted = literal::parse(text).filter(|value| value.as_str().is_some());
                arguments.keywords.push((key.to_owned(), quoted.unwrap_or_else(|| Value::from(text))));
            }
            None => words.push(word.to_owned()),
        }
    }
    words
}

/// A number, which may have been written in a term.
fn whole(value: &Value) -> Result<i128> {
    value.as_str().map_or_else(|| value.whole(), |text| text.parse().map_err(|_| value.expected("an integer")))
}
