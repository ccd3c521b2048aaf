//! Ansible's undefined value: it may be indexed, passed on and given a default, and any other use is an error.

use std::sync::Arc;

use minijinja::State;
use minijinja::value::{Object, ObjectRepr, Value};

use crate::error::{Error, Result};

#[derive(Debug)]
struct Undefined(String);

impl Object for Undefined {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, _: &mut State, _: &[Value]) -> std::result::Result<Value, minijinja::Error> {
        Err(self.error().into())
    }
}

impl Undefined {
    fn error(&self) -> Error {
        Error { undefined: true, ..Error::new(&self.0) }
    }
}

pub(crate) fn because(reason: impl Into<String>) -> Value {
    Value::from_object(Undefined(reason.into()))
}

pub(crate) fn named(name: &str) -> Value {
    because(format!("'{name}' is undefined"))
}

/// minijinja's own undefined value, which `x if false` gives, counts here but prints as nothing.
pub(crate) fn is(value: &Value) -> bool {
    value.is_undefined() || check(value).is_err()
}

pub(crate) fn check(value: &Value) -> Result<&Value> {
    match value.downcast_object_ref::<Undefined>() {
        Some(undefined) => Err(undefined.error()),
        None => Ok(value),
    }
}
