//! Lookups that arrange their terms for a loop.

use minijinja::Value;

use super::{Lookup, split_term, whole};
use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::filters::{self, flatten, product, subelements, zip_longest};
use crate::python::operators::{integer, percent};
use crate::python::random::Random;
use crate::python::types::{Python, bounded, tuple};

pub(super) fn find(name: &str) -> Option<Lookup> {
    Some(match name {
        "list" => |_, arguments| arguments.rest(),
        "items" => |_, arguments| one_level(arguments.rest()?),
        "flattened" => |_, arguments| flatten(&Value::from(arguments.rest()?), i128::MAX, true),
        "indexed_items" => |_, arguments| {
            Ok(one_level(arguments.rest()?)?
                .into_iter()
                .enumerate()
                .map(|(index, item)| tuple([Value::from(index), item]))
                .collect())
        },
        "dict" => |_, arguments| {
            let items = |term: &Value| filters::apply("dict2items", term, Arguments::default());
            one_level(arguments.rest()?.iter().map(items).collect::<Result<_>>()?)
        },
        "nested" | "cartesian" => |_, arguments| rows(product(&lists(arguments)?)?),
        "together" => |_, arguments| rows(zip_longest(&lists(arguments)?, &Value::from(()))),
        "subelements" => |_, arguments| {
            let [items, path, flags] = arguments.bind(["", "", ""])?;
            let pairs = subelements(&items, &path, flags.field("skip_missing").is_some_and(|skip| skip.is_true()))?;
            let keys = path.text()?;
            let keys: Vec<_> = keys.split('.').collect();
            Ok(pairs.into_iter().map(|(item, element)| tuple([without(&item, &keys), element])).collect())
        },
        "random_choice" => |_, arguments| Ok(vec![Random::new(&Value::UNDEFINED)?.choose(&arguments.rest()?)?]),
        "sequence" => |_, mut arguments| {
            let terms = std::mem::take(&mut arguments.positional);
            let terms = if terms.is_empty() { vec![Value::from("")] } else { terms };
            Ok(terms
                .iter()
                .map(|term| sequence(&term.text()?, arguments.clone()))
                .collect::<Result<Vec<_>>>()?
                .concat())
        },
        _ => return None,
    })
}

fn one_level(items: Vec<Value>) -> Result<Vec<Value>> {
    flatten(&Value::from(items), 1, false)
}

fn lists(arguments: Arguments) -> Result<Vec<Vec<Value>>> {
    if arguments.positional.is_empty() {
        fail!("it needs at least one list");
    }
    arguments.rest()?.into_iter().map(|term| one_level(vec![term])).collect()
}

fn rows(rows: Vec<Vec<Value>>) -> Result<Vec<Value>> {
    rows.into_iter().map(|row| one_level(row).map(Value::from)).collect()
}

/// Unlike the filter, the `subelements` lookup takes the list out of its item.
fn without(item: &Value, path: &[&str]) -> Value {
    let kept = crate::entries(item).into_iter().filter_map(|(key, value)| match path {
        [last] if key.as_str() == Some(last) => None,
        [first, rest @ ..] if key.as_str() == Some(first) => Some((key, without(&value, rest))),
        _ => Some((key, value)),
    });
    Value::from_pairs(kept)
}

fn sequence(term: &str, mut arguments: Arguments) -> Result<Vec<Value>> {
    // The short form is `[start-]end[/stride][:format]`.
    for short in split_term(term, &mut arguments) {
        let (range, format) = short.split_once(':').unwrap_or((&short, "%d"));
        let (range, stride) = range.split_once('/').unwrap_or((range, "1"));
        let (start, end) = range.split_once('-').unwrap_or(("1", range));
        split_term(&format!("start={start} end={end} stride={stride} format={format}"), &mut arguments);
    }
    let [start, end, count, stride, format] = arguments.bind(["start", "end", "count", "stride", "format"])?;
    let narrow = |value: Value| whole(&value).map(|number| number.clamp(i64::MIN.into(), i64::MAX.into()));
    let (start, stride) = (narrow(start.or(1))?, narrow(stride.or(1))?);
    let count = match (end.is_absent(), count.is_absent()) {
        (true, false) => narrow(count)?,
        (false, true) if stride == 0 => 0,
        (false, true) => match narrow(end)? - start {
            distance if distance.signum() == -stride.signum() => fail!("the stride leads away from the end"),
            distance => distance / stride + 1,
        },
        _ => fail!("it needs either an end or a count"),
    };
    let format = format.text_or("%d")?;
    (0..bounded(count)?).map(|index| percent(&format, &[integer(start + index as i128 * stride)])).collect()
}
