//! Filters that choose a value.

use minijinja::Value;

use super::Filter;
use crate::error::{Error, fail};
use crate::python::operators::integer;
use crate::python::random::Random;
use crate::python::types::Python;
use crate::undefined;

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "default" | "d" => |value, arguments| {
            let [default, if_false] = arguments.bind(["default_value", "boolean"])?;
            let missing = undefined::is(value) || (if_false.is_true() && !value.is_true());
            Ok(if missing { default.or("") } else { value.clone() })
        },
        "mandatory" => |value, arguments| {
            let [message] = arguments.bind(["msg"])?;
            match undefined::check(value) {
                Err(error) => Err(Error::new(message.text_or(&error.message)?)),
                Ok(value) => Ok(value.clone()),
            }
        },
        "ternary" => |value, arguments| {
            let [if_true, if_false, if_none] = arguments.bind(["true_val", "false_val", "none_val"])?;
            if if_true.is_undefined() || if_false.is_undefined() {
                fail!("it needs a value for true and a value for false");
            }
            Ok(match value.truth()? {
                true => if_true,
                false if value.is_none() && !if_none.is_absent() => if_none,
                false => if_false,
            })
        },
        "bool" => |value, _| {
            let is_true =
                value.as_str().is_some_and(|text| matches!(text.to_lowercase().as_str(), "yes" | "on" | "1" | "true"));
            Ok(if value.is_none() { value.clone() } else { Value::from(is_true || *value == Value::from(1)) })
        },
        "type_debug" => |value, _| Ok(Value::from(value.type_name())),
        "random" => |value, arguments| {
            let [start, step, seed] = arguments.bind(["start", "step", "seed"])?;
            let mut random = Random::new(&seed)?;
            if !value.is_integer() {
                return random.choose(&value.items()?);
            }
            let (start, step) = (start.or(0).whole()?, step.or(1).whole()?.max(1));
            let choices = value.whole()?.saturating_sub(start).saturating_add(step - 1) / step;
            Ok(integer(start + step * random.below(choices)?))
        },
        "shuffle" => |value, arguments| {
            let mut items = value.items()?;
            Random::new(&arguments.bind(["seed"])?[0])?.shuffle(&mut items)?;
            Ok(Value::from(items))
        },
        _ => return None,
    })
}
