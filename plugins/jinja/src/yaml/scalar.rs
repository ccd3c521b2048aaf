//! The type of a plain scalar, by the rules of YAML 1.1 as PyYAML applies them.

use minijinja::Value;

use crate::python::operators::integer;

pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::from(()),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::from(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::from(false),
        ".nan" | ".NaN" | ".NAN" => Value::from(f64::NAN),
        _ => number(text).unwrap_or_else(|| Value::from(text)),
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
    if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        return Some(Value::from(f64::from(sign) * f64::INFINITY));
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) && !text.starts_with('.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let Some((before, after)) = digits.split_once('.') else {
        return Some(integer(whole(&digits)? * i128::from(sign)));
    };
    // An exponent needs its sign: `1.0e3` is a string.
    let exponent = after.trim_start_matches(|c: char| c.is_ascii_digit());
    if !exponent.is_empty() && !exponent.strip_prefix(['e', 'E'])?.starts_with(['-', '+']) {
        return None;
    }
    let before = if before.contains(':') { base_60(before)?.to_string() } else { before.to_owned() };
    Some(Value::from(format!("{before}.{after}").parse::<f64>().ok()? * f64::from(sign)))
}

fn whole(digits: &str) -> Option<i128> {
    let radix =
        |digits: &str, radix| i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['-', '+']));
    match digits.strip_prefix('0') {
        Some("") => Some(0),
        Some(rest) if rest.starts_with('x') => radix(&rest[1..], 16),
        Some(rest) if rest.starts_with('b') => radix(&rest[1..], 2),
        Some(rest) => radix(rest, 8),
        None => base_60(digits),
    }
}

/// `1:30` is 90.
fn base_60(digits: &str) -> Option<i128> {
    let mut parts = digits.split(':');
    let first: i128 = parts.next()?.parse().ok()?;
    parts.try_fold(first, |sum, part| {
        let digit = part.parse::<u8>().ok().filter(|digit| *digit < 60 && part.len() <= 2 && !part.starts_with('+'))?;
        sum.checked_mul(60)?.checked_add(digit.into())
    })
}
