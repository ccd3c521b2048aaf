//! Evaluates the project's text with a set of variables.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use minijinja::value::{Value, ValueKind};

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::host::Host;
use crate::python::literal::{self, Literal};
use crate::python::path;
use crate::python::print::to_text;
use crate::python::types::{MAX_DEPTH, Python, entries};
use crate::source::{self, Origin, Source};
use crate::variables::{Layer, Variable, Variables};
use crate::{condition, engine, lookups, undefined};

pub(crate) const OMIT: &str = "__omit_place_holder__8c1f4d0b6a7e49e3b25d90c7a1f3e6d45b8a2c90";
/// How many templates may be in evaluation at once, each waiting for a variable or lookup.
const MAX_NESTING: usize = 40;

thread_local! {
    // minijinja wants functions that are `Send` and `'static`, so they find their templar here.
    static ACTIVE: RefCell<Vec<Templar>> = const { RefCell::new(Vec::new()) };
}

/// Whether a value is `omit`.
pub fn is_omit(value: &Value) -> bool {
    value.as_str() == Some(OMIT)
}

/// Cheap to make: use one for each task, or for each item of a loop. It evaluates a variable once.
#[derive(Clone)]
pub struct Templar(Rc<State>);

struct State {
    host: Rc<dyn Host>,
    variables: Variables,
    search_path: Vec<String>,
    /// Each variable's value, and whether data went into it.
    evaluated: RefCell<BTreeMap<String, (Value, bool)>>,
    evaluating: RefCell<Vec<String>>,
    used_data: Cell<bool>,
}

impl Templar {
    /// `search_path` is Ansible's: the role's folder, those of the roles that include it, the task file's folder
    /// and the playbook's. A file is looked for in the `templates` or `files` of each, and then in the folder itself.
    pub fn new(host: Rc<dyn Host>, variables: Variables, search_path: Vec<String>) -> Self {
        let (evaluated, evaluating, used_data) = Default::default();
        Templar(Rc::new(State { host, variables, search_path, evaluated, evaluating, used_data }))
    }

    /// Templates every string in a value, and drops the entries that are `omit`. For the whole, see [`is_omit`].
    pub fn value(&self, value: &Value) -> Result<Value> {
        self.activated(|| settle(&self.expand(value)?, 0))
    }

    /// Templates one string, and prints the result.
    pub fn text(&self, text: &str) -> Result<String> {
        to_text(&self.string(text)?)
    }

    /// Evaluates an expression without braces, as in `debug`'s `var`.
    pub fn expression(&self, expression: &str) -> Result<Value> {
        self.activated(|| settle(&self.bare(expression)?, 0))
    }

    /// Evaluates one condition of `when`, `until`, `failed_when`, `changed_when` or `assert`.
    pub fn condition(&self, text: &str) -> Result<bool> {
        condition::evaluate(self, text)
    }

    /// Renders a file, as the `template` lookup does.
    pub fn template(&self, name: &str) -> Result<String> {
        self.template_with(name, &[])
    }

    /// Renders a file with settings of the `#jinja2:` header, such as `variable_start_string`.
    pub fn template_with(&self, name: &str, settings: &[(String, Value)]) -> Result<String> {
        let path = self.require("templates", name)?;
        let mut state = self.fork(Layer::default());
        state.search_path.push(path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned());
        let text = self.read(&path)?;
        let source = Source::new(&text, Origin::File(&path), settings)?;
        let rendered = Templar(Rc::new(state)).render(&source)?;
        self.0.used_data.set(true);
        Ok(source.restore_newlines(rendered.text))
    }

    /// The items of a `with_NAME` loop. `terms` is the keyword's value, not yet templated.
    pub fn lookup(&self, name: &str, terms: &Value) -> Result<Vec<Value>> {
        let terms = match (lookups::short_name(name), terms.kind()) {
            // Candidates that name an undefined variable are passed over.
            ("first_found", _) => self.expand_defined(terms)?,
            _ => self.value(terms)?,
        };
        let terms = if terms.is_list() { terms.items()? } else { vec![terms] };
        let items = self.activated(|| lookups::run(self, name, Arguments::positional(terms)))?;
        items.iter().map(|item| settle(item, 0)).collect()
    }

    /// A variable's value, or `None` if there is no such variable.
    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.resolve(name)?.map(|value| settle(&value, 0)).transpose()
    }

    /// The path of a file on the search path. `folder` is `templates`, `files`, `vars` or `tasks`.
    pub fn find(&self, folder: &str, name: &str) -> Option<String> {
        self.candidates(folder, name).into_iter().find(|path| self.0.host.read(path).is_some())
    }

    pub(crate) fn candidates(&self, folder: &str, name: &str) -> Vec<String> {
        let mut paths = Vec::new();
        if !name.starts_with('/') {
            for base in &self.0.search_path {
                paths.extend([format!("{base}/{folder}/{name}"), format!("{base}/{name}")]);
            }
        }
        // `role_path` and `playbook_dir` start at the root, which is /opt/ansible in operator-sdk's image.
        paths.push(name.trim_start_matches('/').trim_start_matches("opt/ansible/").to_owned());
        paths
            .iter()
            .map(|path| path::normalize(path.trim_start_matches('/')))
            .filter(|path| !path.starts_with(".."))
            .collect()
    }

    pub(crate) fn require(&self, folder: &str, name: &str) -> Result<String> {
        self.find(folder, name).ok_or_else(|| {
            Error::new(format!("the project has no file '{name}'; put it in the role's {folder} folder"))
        })
    }

    pub(crate) fn read(&self, path: &str) -> Result<String> {
        let content = self.0.host.read(path).ok_or_else(|| Error::new(format!("the project has no file '{path}'")))?;
        String::from_utf8(content).map_err(|_| Error::new(format!("{path} is not UTF-8 text")))
    }

    pub(crate) fn active() -> Result<Templar> {
        ACTIVE.with_borrow(|active| active.last().cloned()).ok_or_else(|| Error::new("no template is being evaluated"))
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.0.host
    }

    pub(crate) fn names(&self) -> Vec<Value> {
        self.0.variables.names().into_iter().map(Value::from).collect()
    }

    /// With more variables, as `template_vars` gives them.
    pub fn with(&self, layer: Layer) -> Templar {
        Templar(Rc::new(self.fork(layer)))
    }

    fn fork(&self, layer: Layer) -> State {
        let mut variables = self.0.variables.clone();
        variables.push(layer);
        State {
            host: self.0.host.clone(),
            variables,
            search_path: self.0.search_path.clone(),
            evaluated: RefCell::default(),
            evaluating: self.0.evaluating.clone(),
            used_data: Cell::new(true),
        }
    }

    pub(crate) fn note_data(&self) {
        self.0.used_data.set(true);
    }

    /// Also tells whether anything but the project's own text went into the result.
    pub(crate) fn tracking<T>(&self, evaluate: impl FnOnce() -> T) -> (T, bool) {
        let before = self.0.used_data.replace(false);
        let result = evaluate();
        let used = self.0.used_data.get();
        self.0.used_data.set(before || used);
        (result, used)
    }

    /// A variable whose text needs something undefined is itself undefined, so `default` applies to it.
    pub(crate) fn resolve(&self, name: &str) -> Result<Option<Value>> {
        let text = match self.0.variables.get(name) {
            None => return Ok(None),
            Some(Variable::Data(value)) => {
                self.note_data();
                return Ok(Some(value.clone()));
            }
            Some(Variable::Text(text)) => text,
        };
        if let Some((value, used_data)) = self.0.evaluated.borrow().get(name) {
            self.0.used_data.set(self.0.used_data.get() || *used_data);
            return Ok(Some(value.clone()));
        }
        if self.0.evaluating.borrow().iter().any(|waiting| waiting == name) {
            fail!("the variable '{name}' is defined by itself: {} -> {name}", self.0.evaluating.borrow().join(" -> "));
        }
        self.0.evaluating.borrow_mut().push(name.to_owned());
        let (result, used_data) = self.tracking(|| self.expand(text));
        self.0.evaluating.borrow_mut().pop();
        let value = match result.map_err(|error| error.within(format_args!("in the variable '{name}'"))) {
            Err(error) if error.undefined => undefined::because(error.message),
            result => result?,
        };
        self.0.evaluated.borrow_mut().insert(name.to_owned(), (value.clone(), used_data));
        Ok(Some(value))
    }

    fn expand(&self, value: &Value) -> Result<Value> {
        match value.kind() {
            // `!unsafe` text is marked as minijinja's safe string.
            ValueKind::String if !value.is_safe() => match value.as_str() {
                Some(text) if source::is_template(text) => self.string(text),
                _ => Ok(value.clone()),
            },
            ValueKind::Seq => value.items()?.iter().map(|item| self.expand(item)).collect(),
            ValueKind::Map => value.map_values(|item| self.expand(item)),
            _ => Ok(value.clone()),
        }
    }

    fn expand_defined(&self, value: &Value) -> Result<Value> {
        match value.kind() {
            ValueKind::Seq => value.items()?.iter().map(|item| self.expand_defined(item)).collect(),
            ValueKind::Map => value.map_values(|item| self.expand_defined(item)),
            _ => match self.value(value) {
                Err(error) if error.undefined => Ok(Value::from(Vec::<Value>::new())),
                result => result,
            },
        }
    }

    pub(crate) fn string(&self, text: &str) -> Result<Value> {
        if !source::is_template(text) {
            return Ok(Value::from(text));
        }
        let source = Source::new(text, Origin::Value, &[])?;
        let rendered = self.render(&source)?;
        Ok(match rendered.value {
            Some(value) if value.kind() != ValueKind::String => value,
            Some(_) => Value::from(source.restore_newlines(rendered.text)),
            None => {
                let text = source.restore_newlines(rendered.text);
                literal::convert(&text).unwrap_or_else(|| Value::from(text))
            }
        })
    }

    pub(crate) fn bare(&self, expression: &str) -> Result<Value> {
        let rendered = self.render(&Source::expression(expression))?;
        Ok(rendered.value.unwrap_or_else(|| Value::from(rendered.text)))
    }

    fn render(&self, source: &Source) -> Result<engine::Rendered> {
        self.activated(|| engine::render(source))
    }

    fn activated<T>(&self, evaluate: impl FnOnce() -> Result<T>) -> Result<T> {
        if ACTIVE.with_borrow(Vec::len) >= MAX_NESTING {
            fail!("variables and templates refer to each other more than {MAX_NESTING} deep");
        }
        ACTIVE.with_borrow_mut(|active| active.push(self.clone()));
        let result = evaluate();
        ACTIVE.with_borrow_mut(Vec::pop);
        result
    }
}

/// Makes a result plain: nothing undefined, omitted or changeable is left in it.
fn settle(value: &Value, depth: usize) -> Result<Value> {
    undefined::check(value)?;
    if depth > MAX_DEPTH {
        fail!("a value is nested more than {MAX_DEPTH} deep");
    }
    match value.kind() {
        _ if value.downcast_object_ref::<Literal>().is_some_and(|literal| !literal.text.contains(OMIT)) => {
            Ok(value.clone())
        }
        ValueKind::Seq | ValueKind::Iterable => {
            value.items()?.iter().filter(|item| !is_omit(item)).map(|item| settle(item, depth + 1)).collect()
        }
        ValueKind::Map => {
            let kept = entries(value).into_iter().filter(|(_, item)| !is_omit(item));
            let settled: Result<Vec<_>> = kept.map(|(key, item)| Ok((key, settle(&item, depth + 1)?))).collect();
            Ok(Value::from_pairs(settled?))
        }
        ValueKind::Undefined => Ok(Value::from("")),
        _ => Ok(value.clone()),
    }
}
