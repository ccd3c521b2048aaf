//! Finds what cannot work in a template, without evaluating it.

use minijinja::Value;

use crate::error::{Error, Result};
use crate::source::{Origin, Source, is_template};
use crate::{condition, lookups, rewrite};

#[derive(Debug, Default)]
pub struct Report {
    /// Syntax errors, and filters, tests and lookups that do not exist here.
    pub problems: Vec<Error>,
    /// The `apiVersion` and `kind` that `k8s` lookups read, where they are written out.
    pub kinds: Vec<(String, String)>,
    /// The files that `template` lookups and includes name, where they are written out.
    pub templates: Vec<String>,
}

/// Checks a string of a task or a variable.
pub fn check(text: &str) -> Report {
    if is_template(text) { report(Source::new(text, Origin::Value, &[])) } else { Report::default() }
}

/// Checks the content of a template file.
pub fn check_file(text: &str) -> Report {
    report(Source::new(text, Origin::File(""), &[]))
}

/// Checks a condition, or another expression without braces.
pub fn check_condition(text: &str) -> Report {
    match text.trim() {
        "" => Report::default(),
        text if condition::has_templates(text) => check(text),
        text => report(Ok(Source::expression(text))),
    }
}

/// Checks the NAME of a `with_NAME` loop.
pub fn check_lookup(name: &str) -> Result<()> {
    lookups::find(name).map(|_| ())
}

fn report(source: Result<Source>) -> Report {
    let rewritten = match source.and_then(|source| rewrite::rewrite(&source)) {
        Ok(rewritten) => rewritten,
        Err(error) => return Report { problems: vec![error], ..Report::default() },
    };
    let mut report = Report::default();
    for used in rewritten.uses {
        let text = |index: usize| used.positional.get(index).and_then(Option::as_ref).and_then(Value::as_str);
        let keyword = |name: &str| used.keywords.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_ref());
        let found = match (used.role, text(0)) {
            (rewrite::Role::Filter, _) => crate::filters::find(&used.name).and_then(|_| {
                // These filters take the name of another filter or of a test.
                match (crate::filters::short_name(&used.name), text(0), text(1)) {
                    ("map", Some(name), _) => crate::filters::find(name).map(|_| ()),
                    ("select" | "reject", Some(name), _) | ("selectattr" | "rejectattr", _, Some(name)) => {
                        crate::predicates::find(name).map(|_| ())
                    }
                    _ => Ok(()),
                }
            }),
            (rewrite::Role::Test, _) => crate::predicates::find(&used.name).map(|_| ()),
            (rewrite::Role::Include, name) => {
                report.templates.extend(name.map(str::to_owned));
                Ok(())
            }
            (rewrite::Role::Lookup, None) => Ok(()),
            (rewrite::Role::Lookup, Some(name)) => {
                match (lookups::short_name(name), keyword("api_version"), keyword("kind")) {
                    ("template", ..) => report.templates.extend(text(1).map(str::to_owned)),
                    ("k8s", None, Some(Some(kind))) => report.kinds.push(("v1".to_owned(), kind.to_string())),
                    ("k8s", Some(Some(version)), Some(Some(kind))) => {
                        report.kinds.push((version.to_string(), kind.to_string()));
                    }
                    _ => {}
                }
                check_lookup(name)
            }
        };
        report.problems.extend(found.err().map(|error| error.at(used.line)));
    }
    report
}
