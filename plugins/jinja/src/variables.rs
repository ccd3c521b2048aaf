//! Variables in layers, each either the project's text or data.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use minijinja::Value;

#[derive(Debug, Clone)]
pub(crate) enum Variable {
    Text(Value),
    Data(Value),
}

/// The variables of one source, such as a role's defaults or the facts. A clone is cheap.
#[derive(Debug, Clone, Default)]
pub struct Layer(Rc<BTreeMap<String, Variable>>);

/// Layers in order of precedence: a later one hides the variables of an earlier one.
#[derive(Debug, Clone, Default)]
pub struct Variables(Vec<Layer>);

impl Layer {
    /// Sets a variable that the project's author wrote. Its strings are templated when it is used.
    pub fn text(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        Rc::make_mut(&mut self.0).insert(name.into(), Variable::Text(value.into()));
    }

    /// Sets a variable that is never templated: a parent's field, an object, a fact, a loop's item or a result.
    pub fn data(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        Rc::make_mut(&mut self.0).insert(name.into(), Variable::Data(value.into()));
    }

    /// Adds the variables of `other`, which replace those of the same name.
    pub fn extend(&mut self, other: &Layer) {
        Rc::make_mut(&mut self.0).extend(other.0.iter().map(|(name, variable)| (name.clone(), variable.clone())));
    }
}

impl Variables {
    pub fn push(&mut self, layer: Layer) {
        self.0.push(layer);
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Variable> {
        self.0.iter().rev().find_map(|layer| layer.0.get(name))
    }

    pub(crate) fn names(&self) -> BTreeSet<&str> {
        self.0.iter().flat_map(|layer| layer.0.keys()).map(String::as_str).collect()
    }
}

impl FromIterator<Layer> for Variables {
    fn from_iter<I: IntoIterator<Item = Layer>>(layers: I) -> Self {
        Variables(layers.into_iter().collect())
    }
}
