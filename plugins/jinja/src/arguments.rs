//! The arguments of a call, bound by position or by name as in Python.

use minijinja::value::{Kwargs, Rest, Value, ValueOrKwargs};

use crate::error::{Result, fail};
use crate::python::types::entries;
use crate::undefined;

#[derive(Debug, Clone, Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Value>,
    pub keywords: Vec<(String, Value)>,
}

impl Arguments {
    pub fn positional(positional: Vec<Value>) -> Self {
        Arguments { positional, keywords: Vec::new() }
    }

    pub fn new(mut positional: Vec<Value>) -> Self {
        let keywords = positional.pop_if(|last| last.is_kwargs()).map(|last| entries(&last)).unwrap_or_default();
        Arguments {
            positional,
            keywords: keywords.into_iter().map(|(name, value)| (name.to_string(), value)).collect(),
        }
    }

    /// In the form that minijinja's functions take.
    pub fn into_values(mut self) -> Vec<Value> {
        if !self.keywords.is_empty() {
            self.positional.push(Kwargs::from_iter(self.keywords).into());
        }
        self.positional
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.keywords.iter().map(|(_, value)| value))
    }

    pub fn defined(self) -> Result<Self> {
        for value in self.values() {
            undefined::check(value)?;
        }
        Ok(self)
    }

    /// Removes the first positional argument.
    pub fn shift(&mut self) -> Option<Value> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    /// Removes a keyword argument. One that was not given is `Value::UNDEFINED`.
    pub fn take(&mut self, name: &str) -> Value {
        let index = self.keywords.iter().position(|(keyword, _)| keyword == name);
        index.map_or(Value::UNDEFINED, |index| self.keywords.remove(index).1)
    }

    /// Gives a value for each name, `Value::UNDEFINED` if there is none, and refuses any other argument.
    pub fn bind<const N: usize>(mut self, names: [&str; N]) -> Result<[Value; N]> {
        let values = names.map(|name| self.shift().unwrap_or_else(|| self.take(name)));
        self.finish()?;
        Ok(values)
    }

    /// The positional arguments, once every keyword has been taken.
    pub fn rest(mut self) -> Result<Vec<Value>> {
        let rest = std::mem::take(&mut self.positional);
        self.finish()?;
        Ok(rest)
    }

    pub fn finish(self) -> Result<()> {
        if let Some((name, _)) = self.keywords.first() {
            fail!("the argument '{name}' is not supported");
        }
        if !self.positional.is_empty() {
            fail!("too many arguments");
        }
        Ok(())
    }
}

impl From<Rest<ValueOrKwargs>> for Arguments {
    fn from(rest: Rest<ValueOrKwargs>) -> Self {
        Arguments::new(rest.0.into_iter().map(Value::from).collect())
    }
}
