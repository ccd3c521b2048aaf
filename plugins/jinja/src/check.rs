//! Finds what cannot work in a template, without evaluating it.

use crate::error::{Error, Result};
use crate::filters::short_name;
use crate::rewrite::{Role, Use, rewrite};
use crate::source::{Origin, Source, is_template};
use crate::{condition, filters, lookups, predicates};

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
    let rewritten = match source.and_then(|source| rewrite(&source)) {
        Ok(rewritten) => rewritten,
        Err(error) => return Report { problems: vec![error], ..Report::default() },
    };
    let mut report = Report::default();
    for used in rewritten.uses {
        if let Err(error) = report.add(&used) {
            report.problems.push(error.at(used.line));
        }
    }
    report
}

impl Report {
    fn add(&mut self, used: &Use) -> Result<()> {
        let text = |index: usize| used.positional.get(index)?.as_ref()?.as_str().filter(|text| !is_template(text));
        let keyword = |name: &str| used.keywords.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_ref());
        match (used.role, text(0)) {
            (Role::Filter, first) => {
                filters::find(&used.name)?;
                // These filters take the name of another filter or of a test.
                match (short_name(&used.name), first, text(1)) {
                    ("map", Some(name), _) => _ = filters::find(name)?,
                    ("select" | "reject", Some(name), _) | ("selectattr" | "rejectattr", _, Some(name)) => {
                        predicates::find(name)?;
                    }
                    _ => {}
                }
            }
            (Role::Test, _) => _ = predicates::find(&used.name)?,
            (Role::Include, name) => self.templates.extend(name.map(str::to_owned)),
            (Role::Lookup, None) => {}
            (Role::Lookup, Some(name)) => {
                check_lookup(name)?;
                match (short_name(name), text(1), keyword("api_version"), keyword("kind")) {
                    ("template", Some(file), ..) => self.templates.push(file.to_owned()),
                    ("password", Some(term), ..) => lookups::check_password_file(term)?,
                    ("password", None, ..) => {
                        let term = used.positional.get(1).and_then(|term| term.as_ref()?.as_str());
                        let start = term.and_then(|term| term.split('{').next()).unwrap_or_default().trim();
                        if !"/dev/null".starts_with(start) {
                            lookups::check_password_file(start)?;
                        }
                    }
                    ("k8s", _, None, Some(Some(kind))) => self.kinds.push(("v1".to_owned(), kind.to_string())),
                    ("k8s", _, Some(Some(version)), Some(Some(kind))) => {
                        self.kinds.push((version.to_string(), kind.to_string()))
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
