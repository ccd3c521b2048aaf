//! Runs rewritten templates on minijinja.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Object, ObjectRepr, Rest, Value, ValueKind, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Output, State, functions};

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::python::print::to_text;
use crate::python::types::Python;
use crate::python::{methods, mutable, operators, time};
use crate::rewrite::rewrite;
use crate::source::{Origin, Source};
use crate::templar::{OMIT, Templar};
use crate::{filters, lookups, predicates, undefined};

type Native<T> = std::result::Result<T, minijinja::Error>;

thread_local! {
    static ENVIRONMENT: LazyLock<Environment<'static>> = const { LazyLock::new(environment) };
    /// minijinja knows a template by its index here, so a template in a loop is compiled once.
    static TEMPLATES: RefCell<Vec<Prepared>> = const { RefCell::new(Vec::new()) };
    static INDEXES: RefCell<BTreeMap<Source, usize>> = const { RefCell::new(BTreeMap::new()) };
    static PRINTED: RefCell<Printed> = const { RefCell::new(Printed::Nothing) };
}

struct Prepared {
    path: Option<String>,
    text: String,
    mutates: bool,
}

/// What the expressions of the current template have printed.
#[derive(Default)]
enum Printed {
    #[default]
    Nothing,
    /// One value, and the length of its text.
    One(Value, usize),
    Text,
}

pub(crate) struct Rendered {
    pub text: String,
    /// The value of the one expression that gave all of the text.
    pub value: Option<Value>,
}

pub(crate) fn render(source: &Source) -> Result<Rendered> {
    let index = prepare(source)?;
    let mutates = TEMPLATES.with_borrow(|templates| templates[index].mutates);
    let scope = Value::from_object(Scope { copies: mutates.then(Mutex::default) });
    let outer = PRINTED.take();
    let text = ENVIRONMENT.with(|environment| environment.get_template(&index.to_string())?.render(scope));
    let printed = PRINTED.replace(outer);
    let text = text.map_err(|error| locate(&error))?;
    Ok(match printed {
        Printed::One(value, length) if length == text.len() => Rendered { text, value: Some(value) },
        _ => Rendered { text, value: None },
    })
}

/// Calls one of minijinja's own functions.
pub(crate) fn call(function: &Value, arguments: &[Value]) -> Result<Value> {
    Ok(ENVIRONMENT.with(|environment| function.call(&mut environment.empty_state(), arguments))?)
}

fn prepare(source: &Source) -> Result<usize> {
    if let Some(index) = INDEXES.with_borrow(|indexes| indexes.get(source).copied()) {
        return Ok(index);
    }
    let rewritten = rewrite(source).map_err(|error| in_file(error, source.path.as_deref()))?;
    let index = TEMPLATES.with_borrow_mut(|templates| {
        templates.push(Prepared { path: source.path.clone(), text: rewritten.text, mutates: rewritten.mutates });
        templates.len() - 1
    });
    INDEXES.with_borrow_mut(|indexes| indexes.insert(source.clone(), index));
    Ok(index)
}

fn prepared<T>(name: &str, read: impl FnOnce(&Prepared) -> T) -> Option<T> {
    TEMPLATES.with_borrow(|templates| templates.get(name.parse::<usize>().ok()?).map(read))
}

/// Gives the innermost error, with its file and line if it is in a file.
fn locate(mut error: &minijinja::Error) -> Error {
    while let Some(cause) = std::error::Error::source(error).and_then(|cause| cause.downcast_ref()) {
        error = cause;
    }
    let path = error.name().and_then(|name| prepared(name, |template| template.path.clone())).flatten();
    in_file(Error::from(error), path.as_deref())
}

fn in_file(mut error: Error, path: Option<&str>) -> Error {
    match (path, error.line.take()) {
        (Some(path), Some(line)) => error.within(format_args!("{path}:{line}")),
        (Some(path), None) => error.within(path),
        (None, _) => error,
    }
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::empty();
    // The first parse has dealt with white space.
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment.set_loader(|name| Ok(prepared(name, |template| template.text.clone())));
    environment.set_recursion_limit(200);
    environment.set_formatter(print);
    environment.set_unknown_method_callback(methods::call);
    environment.add_filter("_defined", |value: &Value| -> Native<_> { Ok(undefined::check(value)?.clone()) });
    environment.add_filter("_changeable", |value: &Value| -> Native<_> { Ok(mutable::copy(value)?) });
    environment.add_filter("_iterable", |value: &Value| -> Native<_> { Ok(Value::from(value.items()?)) });
    environment.add_filter("_get", |value: &Value, key: &Value, written: bool| operators::get(value, key, written));
    environment.add_filter("_file", |name: &Value, optional: bool| -> Native<_> { Ok(include(name, optional)?) });
    environment.add_filter("_template", |text: &str| -> Native<_> { Ok(Templar::active()?.string(text)?) });
    environment.add_filter("_composed", |value: Value| match value.kind() {
        ValueKind::String => Value::from_object(Composed(value)),
        _ => value,
    });
    environment.add_filter("_operator", |left: &Value, symbol: &str, right: &Value| -> Native<_> {
        Ok(operators::apply(left, symbol, right)?)
    });
    environment.add_filter("_filter", |value: &Value, name: &str, rest: Rest<ValueOrKwargs>| -> Native<_> {
        Ok(filters::apply(name, value, Arguments::from(rest))?)
    });
    environment.add_filter("_test", |value: &Value, name: &str, rest: Rest<ValueOrKwargs>| -> Native<_> {
        Ok(predicates::apply(name, value, Arguments::from(rest))?)
    });
    environment
}

/// Text that the template put together, which may spell a list or a dict.
#[derive(Debug)]
struct Composed(Value);

impl Object for Composed {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Native<()> {
    let composed = value.downcast_object_ref::<Composed>().map(|composed| &composed.0);
    let shown = composed.unwrap_or(value);
    let text = if value.is_none() { String::new() } else { to_text(shown)? };
    // Calls such as `{{ names.append(name) }}` give None, which does not count beside another value.
    PRINTED.set(match PRINTED.take() {
        Printed::Nothing if composed.is_none() => Printed::One(value.clone(), text.len()),
        Printed::One(first, _) if first.is_none() && composed.is_none() => Printed::One(value.clone(), text.len()),
        earlier if value.is_none() => earlier,
        _ => Printed::Text,
    });
    match state.auto_escape() {
        AutoEscape::Html if !shown.is_safe() => Ok(out.write_str(&filters::text::escape(&text))?),
        _ => Ok(out.write_str(&text)?),
    }
}

/// The name under which minijinja loads the first of these files that exists.
fn include(names: &Value, optional: bool) -> Result<String> {
    let templar = Templar::active()?;
    let names = if names.is_list() { names.items()? } else { vec![names.clone()] };
    let names = names.iter().map(to_text).collect::<Result<Vec<_>>>()?;
    let source = match names.iter().find_map(|name| templar.find("templates", name)) {
        Some(path) => Source::new(&templar.read(&path)?, Origin::File(&path), &[])?,
        None if optional => Source::default(),
        None => fail!("the project has no file '{}' to include", names.join("' or '")),
    };
    Ok(prepare(&source)?.to_string())
}

/// The names that a template sees.
#[derive(Debug)]
struct Scope {
    /// A template that changes a variable changes its own copy.
    copies: Option<Mutex<BTreeMap<String, Value>>>,
}

impl Scope {
    fn get(&self, name: &str) -> Result<Value> {
        let Some(value) = Templar::active()?.resolve(name)? else {
            return Ok(global(name).unwrap_or_else(|| undefined::named(name)));
        };
        let Some(copies) = &self.copies else { return Ok(value) };
        let mut copies = mutable::lock(copies);
        if !copies.contains_key(name) {
            copies.insert(name.to_owned(), mutable::copy(&value)?);
        }
        Ok(copies[name].clone())
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        Some(self.get(name.as_str()?).unwrap_or_else(raise))
    }
}

/// The variable `vars`.
#[derive(Debug)]
struct AllVariables;

impl Object for AllVariables {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        Templar::active().ok()?.resolve(name.as_str()?).unwrap_or_else(|error| Some(raise(error)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(Templar::active().map(|templar| templar.names()).unwrap_or_default())
    }
}

/// minijinja raises such a value as soon as it is used.
fn raise(error: Error) -> Value {
    Value::from(minijinja::Error::from(error))
}

fn global(name: &str) -> Option<Value> {
    let function = |run: fn(Arguments) -> Result<Value>| {
        Value::from_function(move |rest: Rest<ValueOrKwargs>| -> Native<_> { Ok(run(Arguments::from(rest))?) })
    };
    Some(match name {
        "omit" => Value::from(OMIT),
        "vars" => Value::from_object(AllVariables),
        "hostvars" => Value::from_pairs([("localhost", Value::from_object(AllVariables))]),
        "ansible_managed" => Value::from("Ansible managed"),
        "lookup" => function(|arguments| lookups::call(arguments, false)),
        "query" | "q" => function(|arguments| lookups::call(arguments, true)),
        "now" => function(time::now),
        "undef" => function(|arguments| {
            let [hint] = arguments.bind(["hint"])?;
            Ok(undefined::because(hint.text_or("Mandatory variable has not been overridden")?))
        }),
        "dict" => function(methods::dict),
        "range" => {
            function(|arguments| call(&Value::from_function(functions::range), &arguments.defined()?.into_values()))
        }
        "namespace" => Value::from_function(functions::namespace),
        "cycler" => Value::from_function(|items: Rest<Value>| minijinja_contrib::globals::cycler(items.0)),
        "joiner" => Value::from_function(minijinja_contrib::globals::joiner),
        _ => return None,
    })
}
