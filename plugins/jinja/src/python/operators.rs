//! Python's operators and subscripts.

use std::cmp::Ordering;

use minijinja::formatting::{FormatStyle, format};
use minijinja::value::{Value, ValueKind};

use crate::error::{Error, Result, fail};
use crate::python::print::repr;
use crate::python::time;
use crate::python::types::{Python, bounded, tuple};
use crate::undefined;

/// `value[key]`. Only a key that is `written` in the template is named in the error, since another may be secret.
pub(crate) fn get(value: &Value, key: &Value, written: bool) -> Value {
    if let Some(missing) = [value, key].into_iter().find(|operand| undefined::check(operand).is_err()) {
        return missing.clone();
    }
    let found = match value.kind() {
        ValueKind::String | ValueKind::Seq | ValueKind::Iterable if !key.is_integer() => {
            value.as_object().and_then(|list| list.get_value(key))
        }
        ValueKind::Map => value.as_object().and_then(|map| map.get_value(key)),
        _ => value.get_item(key).ok(),
    };
    found.filter(|found| !found.is_undefined()).unwrap_or_else(|| {
        let what = if key.is_integer() { "element" } else { "attribute" };
        let name = repr(key).ok().filter(|_| written || key.is_integer()).unwrap_or_else(|| "of that name".to_owned());
        undefined::because(format!("'{} object' has no {what} {name}", value.type_name()))
    })
}

pub(crate) fn apply(left: &Value, symbol: &str, right: &Value) -> Result<Value> {
    undefined::check(left)?;
    undefined::check(right)?;
    Ok(match symbol {
        "==" => Value::from(left == right),
        "!=" => Value::from(left != right),
        "<" => Value::from(compare(left, right)?.is_lt()),
        "<=" => Value::from(compare(left, right)?.is_le()),
        ">" => Value::from(compare(left, right)?.is_gt()),
        ">=" => Value::from(compare(left, right)?.is_ge()),
        "in" => Value::from(contains(right, left)?),
        "not in" => Value::from(!contains(right, left)?),
        "~" => Value::from(left.text()? + &right.text()?),
        _ => return arithmetic(left, symbol, right),
    })
}

pub(crate) fn contains(container: &Value, item: &Value) -> Result<bool> {
    match container.as_str() {
        Some(text) if is_text(item) => Ok(text.contains(&item.text()?)),
        Some(_) => Err(item.expected("a string on the left of 'in'")),
        None if container.is_map() => Ok(container.as_object().and_then(|map| map.get_value(item)).is_some()),
        None => Ok(container.items()?.contains(item)),
    }
}

pub(crate) fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    if left.is_list() && right.is_list() {
        let (left, right) = (left.items()?, right.items()?);
        return match left.iter().zip(&right).find(|(a, b)| a != b) {
            Some((a, b)) => compare(a, b),
            None => Ok(left.len().cmp(&right.len())),
        };
    }
    let order = match (left.as_str(), right.as_str()) {
        (Some(a), Some(b)) => Some(a.cmp(b)),
        _ if left.is_integer() && right.is_integer() => Some(left.cmp(right)),
        _ if is_number(left) && is_number(right) => left.float()?.partial_cmp(&right.float()?),
        _ => time::compare(left, right),
    };
    order.ok_or_else(|| unsupported(left, "<", right))
}

fn is_number(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Number | ValueKind::Bool)
}

/// A number counts, because ansible-core before 2.19 would have made text of a templated one.
fn is_text(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::String | ValueKind::Number)
}

fn unsupported(left: &Value, symbol: &str, right: &Value) -> Error {
    let undefined = undefined::check(left).and(undefined::check(right)).err();
    undefined.unwrap_or_else(|| {
        Error::new(format!("'{symbol}' is not supported between {} and {}", left.type_name(), right.type_name()))
    })
}

fn arithmetic(left: &Value, symbol: &str, right: &Value) -> Result<Value> {
    if is_number(left) && is_number(right) {
        return numbers(left, symbol, right);
    }
    let like_left = |items: Vec<Value>| if left.is_tuple() { tuple(items) } else { Value::from(items) };
    Ok(match (symbol, left.as_str()) {
        ("+", _) if is_text(left) && is_text(right) => Value::from(left.text()? + &right.text()?),
        ("+", _) if left.is_list() && right.is_list() => like_left([left.items()?, right.items()?].concat()),
        ("*", _) if left.is_integer() && (right.is_list() || is_text(right)) => arithmetic(right, symbol, left)?,
        ("*", text) if right.is_integer() && (text.is_some() || left.is_list()) => {
            let times = bounded(right.whole()?)?;
            bounded(times as i128 * left.len().unwrap_or(1) as i128)?;
            match text {
                Some(text) => Value::from(text.repeat(times)),
                None => like_left(vec![left.items()?; times].concat()),
            }
        }
        ("%", Some(text)) => percent(text, &if right.is_tuple() { right.items()? } else { vec![right.clone()] })?,
        _ => time::arithmetic(left, symbol, right).ok_or_else(|| unsupported(left, symbol, right))?,
    })
}

pub(crate) fn percent(text: &str, arguments: &[Value]) -> Result<Value> {
    let specifiers = text.replace("%%", "");
    let mut conversions = specifiers.split('%').skip(1).map(|rest| rest.chars().find(char::is_ascii_alphabetic));
    let mut converted = Vec::new();
    for argument in arguments {
        // This refuses what is undefined, at any depth.
        let shown = repr(argument)?;
        converted.push(match conversions.next().flatten() {
            Some('d' | 'i') if argument.is_number() && !argument.is_integer() => integer(argument.float()? as i128),
            Some('s') if argument.is_number() => Value::from(shown),
            _ => argument.clone(),
        });
    }
    Ok(Value::from(format(FormatStyle::Printf, text, &converted)?))
}

fn numbers(left: &Value, symbol: &str, right: &Value) -> Result<Value> {
    let (a, b) = (left.float()?, right.float()?);
    if b == 0.0 && matches!(symbol, "/" | "//" | "%") {
        fail!("division by zero");
    }
    if let (Ok(a), Ok(b)) = (left.whole(), right.whole())
        && symbol != "/"
        && (symbol != "**" || b >= 0)
    {
        // Python's remainder has the sign of the divisor.
        let remainder =
            || a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest });
        let result = match symbol {
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "//" => remainder().and_then(|rest| a.checked_sub(rest)?.checked_div(b)),
            "%" => remainder(),
            _ => u32::try_from(b).ok().and_then(|b| a.checked_pow(b)),
        };
        return result.map(integer).ok_or_else(|| Error::new("the result does not fit in 128 bits"));
    }
    Ok(Value::from(match symbol {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => (a / b).floor(),
        "%" => a - b * (a / b).floor(),
        _ => a.powf(b),
    }))
}

pub(crate) fn integer(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| Value::from(number), Value::from)
}
