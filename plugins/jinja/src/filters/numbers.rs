//! Filters of numbers, sizes and times.

use minijinja::Value;

use super::Filter;
use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::python::operators::{self, integer};
use crate::python::time;
use crate::python::types::Python;

/// Each is 1024 times the one before.
const UNITS: &str = "BKMGTPEZY";

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "int" => |value, arguments| {
            let [default, base] = arguments.bind(["default", "base"])?;
            let whole = value.as_str().map_or(value.whole().ok(), |text| parse_whole(text, base.or(10).whole().ok()?));
            let truncated = || number(value).ok().filter(|number| number.is_finite()).map(|number| number as i128);
            Ok(whole.or_else(truncated).map_or_else(|| default.or(0), integer))
        },
        "float" => |value, arguments| {
            let [default] = arguments.bind(["default"])?;
            Ok(number(value).map_or_else(|_| default.or(0.0), Value::from))
        },
        "abs" => |value, _| operators::apply(value, "*", &Value::from(if value.float()? < 0.0 { -1 } else { 1 })),
        "round" => round,
        "log" => |value, arguments| {
            let (value, base) = (value.float()?, arguments.bind(["base"])?[0].or(std::f64::consts::E).float()?);
            Ok(Value::from(if base == 10.0 { value.log10() } else { value.ln() / base.ln() }))
        },
        "pow" => |value, arguments| Ok(Value::from(value.float()?.powf(arguments.bind(["y"])?[0].float()?))),
        "root" => {
            |value, arguments| Ok(Value::from(value.float()?.powf(1.0 / arguments.bind(["base"])?[0].or(2).float()?)))
        }
        "human_to_bytes" => human_to_bytes,
        "human_readable" => |value, arguments| {
            let [bits, unit] = arguments.bind(["isbits", "unit"])?;
            let size = value.float()?;
            let fitting = (0..UNITS.len()).rfind(|power| size >= 1024f64.powi(*power as i32)).unwrap_or(0);
            let power = if unit.is_absent() { fitting } else { power_of(&unit.text()?)? };
            let suffix = match (power, bits.is_true()) {
                (0, true) => "bits".to_owned(),
                (0, false) => "Bytes".to_owned(),
                (_, bits) => format!("{}{}", &UNITS[power..=power], if bits { 'b' } else { 'B' }),
            };
            Ok(Value::from(format!("{:.2} {suffix}", size / 1024f64.powi(power as i32))))
        },
        "filesizeformat" => |value, arguments| {
            let [binary] = arguments.bind(["binary"])?;
            Ok(Value::from(minijinja_contrib::filters::filesizeformat(number(value)?, Some(binary.is_true()))))
        },
        "to_datetime" => time::to_datetime,
        "strftime" => time::strftime,
        _ => return None,
    })
}

fn number(value: &Value) -> Result<f64> {
    match value.as_str() {
        Some(text) => text.trim().replace('_', "").parse().map_err(|_| value.expected("a number")),
        None => value.float(),
    }
}

fn parse_whole(text: &str, base: i128) -> Option<i128> {
    let text = text.trim().to_lowercase().replace('_', "");
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, radix)| text.starts_with(prefix) && [0, *radix].contains(&base));
    let (digits, radix) =
        prefixed.map_or((&text[..], if base == 0 { 10 } else { base }), |(_, radix)| (&text[2..], radix));
    i128::from_str_radix(digits, (2..=36).contains(&radix).then_some(radix as u32)?).ok()
}

fn round(value: &Value, arguments: Arguments) -> Result<Value> {
    let [precision, method] = arguments.bind(["precision", "method"])?;
    let precision = precision.or(0).whole()?.clamp(-300, 300) as i32;
    let (number, scale) = (value.float()?, 10f64.powi(precision));
    let rounded = match method.text_or("common")?.as_str() {
        "ceil" => (number * scale).ceil() / scale,
        "floor" => (number * scale).floor() / scale,
        "common" if value.is_integer() && precision >= 0 => return Ok(value.clone()),
        "common" if value.is_integer() => {
            return Ok(integer(((number * scale).round_ties_even() / scale).round() as i128));
        }
        "common" if precision < 0 => (number * scale).round_ties_even() / scale,
        // Printing rounds the exact binary value, as Python does.
        "common" => format!("{number:.*}", precision as usize).parse().unwrap_or(number),
        _ => fail!("the method must be common, ceil or floor"),
    };
    Ok(Value::from(rounded))
}

fn power_of(unit: &str) -> Result<usize> {
    let letter = unit.chars().next().unwrap_or('B').to_ascii_uppercase();
    UNITS.find(letter).ok_or_else(|| Error::new("the unit must start with one of B, K, M, G, T, P, E, Z and Y"))
}

fn human_to_bytes(value: &Value, arguments: Arguments) -> Result<Value> {
    let [default_unit, bits] = arguments.bind(["default_unit", "isbits"])?;
    let text = value.text()?;
    let digits = text.trim_end().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let size: f64 = digits.trim().parse().map_err(|_| Error::new("expected a size such as 10 MB"))?;
    let unit = match text[digits.len()..].trim() {
        "" => default_unit.text_or("")?,
        unit => unit.to_owned(),
    };
    let (letter, word) = if bits.is_true() { ("b", "bit") } else { ("B", "byte") };
    if unit.len() > 1 && unit.get(1..) != Some(letter) && !unit.to_lowercase().ends_with(word) {
        fail!("expected a unit such as M or M{letter}");
    }
    Ok(integer((size * 1024f64.powi(power_of(&unit)? as i32)).round_ties_even() as i128))
}
