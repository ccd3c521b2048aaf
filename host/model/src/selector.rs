//! Label selectors, in the API server's own grammar.

use std::str::FromStr;

use serde_json::Value;

use crate::names::{is_label_key, is_label_value};

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];
const SIGNS: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];

/// The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<(String, Operator)>);

#[derive(Clone, Debug)]
enum Operator {
    Exists,
    DoesNotExist,
    In(Vec<String>),
    NotIn(Vec<String>),
    GreaterThan(i64),
    LessThan(i64),
}

impl Selector {
    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|(key, operator)| {
            let found = labels[key].as_str();
            let is_among = |values: &[String]| values.iter().any(|value| Some(value.as_str()) == found);
            let number = found.and_then(|found| found.parse::<i64>().ok());
            match operator {
                Operator::Exists => found.is_some(),
                Operator::DoesNotExist => found.is_none(),
                Operator::In(values) => is_among(values),
                Operator::NotIn(values) => !is_among(values),
                Operator::GreaterThan(bound) => number.is_some_and(|number| number > *bound),
                Operator::LessThan(bound) => number.is_some_and(|number| number < *bound),
            }
        })
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim_matches(SPACES).is_empty() {
            return Ok(Self::default());
        }
        let mut in_parentheses = false;
        let terms = text.split(|letter| {
            in_parentheses = (in_parentheses || letter == '(') && letter != ')';
            letter == ',' && !in_parentheses
        });
        let parse = |term: &str| {
            requirement(&tokens(term)).ok_or_else(|| {
                let term = term.trim();
                format!("`{term}` is no label selector; write a=b, a!=b, `a in (b,c)`, `a notin (b,c)`, a>1, a or !a")
            })
        };
        terms.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(SPACES);
        let length = match text.find(|letter| SPACES.contains(&letter) || SIGNS.contains(&letter)) {
            _ if text.is_empty() => return tokens,
            _ if text.starts_with("==") || text.starts_with("!=") => 2,
            Some(0) => 1,
            end => end.unwrap_or(text.len()),
        };
        tokens.push(&text[..length]);
        text = &text[length..];
    }
}

fn requirement(tokens: &[&str]) -> Option<(String, Operator)> {
    let value = |text: &str| is_label_value(text).then(|| text.to_owned());
    let (key, operator) = match *tokens {
        [key] => (key, Operator::Exists),
        ["!", key] => (key, Operator::DoesNotExist),
        [key, "=" | "=="] => (key, Operator::In(vec![String::new()])),
        [key, "!="] => (key, Operator::NotIn(vec![String::new()])),
        [key, "=" | "==", text] => (key, Operator::In(vec![value(text)?])),
        [key, "!=", text] => (key, Operator::NotIn(vec![value(text)?])),
        [key, ">", text] => (key, Operator::GreaterThan(value(text)?.parse().ok()?)),
        [key, "<", text] => (key, Operator::LessThan(value(text)?.parse().ok()?)),
        [key, "in", "(", ref list @ .., ")"] => (key, Operator::In(values(list)?)),
        [key, "notin", "(", ref list @ .., ")"] => (key, Operator::NotIn(values(list)?)),
        _ => return None,
    };
    is_label_key(key).then(|| (key.into(), operator))
}

fn values(tokens: &[&str]) -> Option<Vec<String>> {
    // The server takes commas in pairs, and then expects more.
    let last_commas = tokens.iter().rev().take_while(|token| **token == ",").count();
    if last_commas > 0 && last_commas % 2 == 0 {
        return None;
    }
    let value = |between_commas: &[&str]| match *between_commas {
        [] => Some(String::new()),
        [text] if is_label_value(text) => Some(text.into()),
        _ => None,
    };
    tokens.split(|token| *token == ",").map(value).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_is_understood() {
        let selects = |text: &&str| text.parse::<Selector>().unwrap().matches(&json!({"a": "1", "x.io/b": "2"}));
        assert!(["", "a", "!c", "a>0", "a == 1,x.io/b!=3", "c!=1", "a in (0, 1),c notin (1)"].iter().all(selects));
        assert!(!["c", "!a", "a=2", "a!=1", "a<1", "c in (1)", "a notin (1,2)", "a,c"].iter().any(selects));
    }

    #[test]
    fn a_malformed_term_is_refused_rather_than_matching_nothing() {
        for text in ["a b", "=1", "a in 1", "a of (1)", "a in (1", "a>b", "a,", "a=b/c", "-a", "a/b/c"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
