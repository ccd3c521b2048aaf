//! What Jinja leaves to Python: types, printing, operators, methods, patterns and times.

pub(crate) mod literal;
pub(crate) mod methods;
pub(crate) mod mutable;
pub(crate) mod operators;
pub(crate) mod path;
pub(crate) mod pattern;
pub(crate) mod print;
pub(crate) mod random;
pub(crate) mod time;
pub(crate) mod types;
