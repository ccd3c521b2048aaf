//! Label selectors, as the API server takes them.

use serde_json::Value;

pub(super) struct Selector<'a>(Vec<(&'a str, Requirement<'a>)>);

enum Requirement<'a> {
    Exists,
    DoesNotExist,
    In(Vec<&'a str>),
    NotIn(Vec<&'a str>),
    GreaterThan(i64),
    LessThan(i64),
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self(Vec::new()));
        }
        let mut in_set = false;
        let terms = text.split(|letter| {
            in_set = letter == '(' || (in_set && letter != ')');
            letter == ',' && !in_set
        });
        let parse = |term| {
            parse_term(term).filter(|(key, _)| is_key(key)).ok_or_else(|| {
                format!("`{term}` is no label selector; write a=b, a!=b, `a in (b,c)`, `a notin (b,c)`, a or !a")
            })
        };
        terms.map(str::trim).map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|(key, requirement)| {
            let value = labels[key].as_str();
            let number = value.and_then(|value| value.parse::<i64>().ok());
            match requirement {
                Requirement::Exists => value.is_some(),
                Requirement::DoesNotExist => value.is_none(),
                Requirement::In(values) => value.is_some_and(|value| values.contains(&value)),
                Requirement::NotIn(values) => value.is_none_or(|value| !values.contains(&value)),
                Requirement::GreaterThan(bound) => number.is_some_and(|number| number > *bound),
                Requirement::LessThan(bound) => number.is_some_and(|number| number < *bound),
            }
        })
    }
}

fn parse_term(term: &str) -> Option<(&str, Requirement<'_>)> {
    if let Some(key) = term.strip_prefix('!') {
        return Some((key.trim(), Requirement::DoesNotExist));
    }
    let Some(end) = term.find(|letter: char| letter.is_whitespace() || "=!<>".contains(letter)) else {
        return Some((term, Requirement::Exists));
    };
    let (key, rest) = (&term[..end], term[end..].trim());
    let operator = ["==", "=", "!=", ">", "<", "in", "notin"].into_iter().find(|known| rest.starts_with(known))?;
    let operand = &rest[operator.len()..];
    let requirement = match operator {
        "==" | "=" => Requirement::In(vec![value(operand)?]),
        "!=" => Requirement::NotIn(vec![value(operand)?]),
        ">" => Requirement::GreaterThan(value(operand)?.parse().ok()?),
        "<" => Requirement::LessThan(value(operand)?.parse().ok()?),
        "in" => Requirement::In(set(operand)?),
        _ => Requirement::NotIn(set(operand)?),
    };
    Some((key, requirement))
}

fn set(text: &str) -> Option<Vec<&str>> {
    text.trim().strip_prefix('(')?.strip_suffix(')')?.split(',').map(value).collect()
}

fn value(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| text.is_empty() || is_name(text))
}

fn is_key(text: &str) -> bool {
    let Some((prefix, name)) = text.split_once('/') else { return is_name(text) };
    let is_dns_label = |label: &str| is_name(label) && !label.contains(|letter| matches!(letter, 'A'..='Z' | '_'));
    prefix.split('.').all(is_dns_label) && is_name(name)
}

fn is_name(text: &str) -> bool {
    let alphanumeric = |letter: char| letter.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|letter| alphanumeric(letter) || "-_.".contains(letter))
}
