//! Lookups of the project's files.

use minijinja::Value;
use wildmatch::WildMatch;

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::filters::flatten;
use crate::python::types::{Python, entries};
use crate::python::{literal, path};
use crate::templar::Templar;
use crate::variables::Layer;

pub(super) fn template(templar: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let mut layer = Layer::default();
    for (name, value) in entries(&arguments.take("template_vars")) {
        layer.data(name.text()?, value);
    }
    let convert = arguments.take("convert_data").or(true).is_true();
    arguments.take("jinja2_native");
    let templar = templar.with(layer);
    let render = |name: &Value| {
        let text = templar.template_with(&name.text()?, &arguments.keywords)?;
        Ok(literal::convert(&text).filter(|_| convert).unwrap_or_else(|| Value::from(text)))
    };
    arguments.positional.iter().map(render).collect()
}

pub(super) fn file(templar: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let (strip_start, strip_end) = (arguments.take("lstrip").is_true(), arguments.take("rstrip").or(true).is_true());
    let read = |name: &Value| {
        let content = templar.host().read(&templar.require("files", &name.text()?)?).unwrap_or_default();
        let Ok(text) = str::from_utf8(&content) else { return Ok(Value::from_bytes(content)) };
        let text = if strip_start { text.trim_start() } else { text };
        Ok(Value::from(if strip_end { text.trim_end() } else { text }))
    };
    arguments.rest()?.iter().map(read).collect()
}

pub(super) fn glob(templar: &Templar, arguments: Arguments) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for term in flatten(&Value::from(arguments.rest()?), 1, true)? {
        let term = term.text()?;
        let (folder, pattern) = path::split(&term);
        let wildcard = WildMatch::new(pattern);
        for folder in templar.candidates("files", folder) {
            let folder = if folder == "." { "" } else { &folder };
            let mut names = templar.host().list(folder);
            names.retain(|name| wildcard.matches(name) && (pattern.starts_with('.') || !name.starts_with('.')));
            names.sort();
            found.extend(names.iter().map(|name| Value::from(format!("/{}", path::join(folder, name)))));
            if !names.is_empty() {
                break;
            }
        }
    }
    Ok(found)
}

pub(super) fn first_found(templar: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let (files, paths) = (arguments.take("files"), arguments.take("paths"));
    let mut skip = arguments.take("skip").is_true();
    let mut candidates = Vec::new();
    for term in flatten(&Value::from([vec![files], arguments.rest()?].concat()), i128::MAX, true)? {
        skip |= term.field("skip").is_some_and(|skip| skip.is_true());
        let files =
            names(&if term.is_map() { term.field("files").unwrap_or_default() } else { term.clone() }, &[',', ';'])?;
        let folders = names(&term.field("paths").unwrap_or_else(|| paths.clone()), &[',', ';', ':'])?;
        let folders = if folders.is_empty() { vec![String::new()] } else { folders };
        candidates.extend(folders.iter().flat_map(|folder| files.iter().map(|file| path::join(folder, file))));
    }
    // Ansible chooses among these folders by the task's module.
    let find =
        |name: &String| ["files", "templates", "vars", "tasks"].iter().find_map(|folder| templar.find(folder, name));
    match candidates.iter().find_map(find) {
        Some(path) => Ok(vec![Value::from(format!("/{path}"))]),
        None if skip => Ok(Vec::new()),
        None => fail!("the project has none of these files: {}", candidates.join(", ")),
    }
}

fn names(value: &Value, separators: &[char]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in flatten(&Value::from(vec![value.clone()]), i128::MAX, true)? {
        names.extend(item.text()?.split(separators).filter(|name| !name.is_empty()).map(str::to_owned));
    }
    Ok(names)
}
