//! Label selectors as kubectl takes them.

use std::str::FromStr;

use serde_json::Value;

/// The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    key: String,
    /// None stands for any value.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Term { key, values, negated }| {
            let found = labels[key].as_str();
            found.is_some_and(|found| values.as_ref().is_none_or(|values| values.iter().any(|value| value == found)))
                != *negated
        })
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_parentheses = false;
        let terms = text.split(|letter| {
            in_parentheses = (in_parentheses || letter == '(') && letter != ')';
            letter == ',' && !in_parentheses
        });
        let parse = |term: &str| {
            Term::parse(term).ok_or_else(|| {
                format!("`{term}` is no label selector; write a=b, a!=b, `a in (b,c)`, `a notin (b,c)`, a or !a")
            })
        };
        terms.map(str::trim).filter(|term| !term.is_empty()).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Term {
    fn parse(term: &str) -> Option<Self> {
        let (key, values, negated) = if let Some((head, set)) = term.split_once('(') {
            let (key, operator) = head.trim().split_once(' ')?;
            let negated = ["in", "notin"].iter().position(|known| *known == operator.trim())? == 1;
            (key, Some(set.strip_suffix(')')?.split(',').collect()), negated)
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Some(vec![value]), true)
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Some(vec![value]), false)
        } else {
            term.strip_prefix('!').map_or((term, None, false), |key| (key, None, true))
        };
        let word = |text: &str| {
            let text = text.trim();
            text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter)).then(|| text.into())
        };
        let values = match values {
            Some(values) => Some(values.into_iter().map(word).collect::<Option<_>>()?),
            None => None,
        };
        Some(Self { key: word(key).filter(|key: &String| !key.is_empty())?, values, negated })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_is_understood() {
        let selects = |text: &&str| text.parse::<Selector>().unwrap().matches(&json!({"a": "1", "x.io/b": "2"}));
        assert!(["", "a", "!c", "a=1", "a == 1,x.io/b!=3", "c!=1", "a in (0, 1),c notin (1)"].iter().all(selects));
        assert!(!["c", "!a", "a=2", "a!=1", "c in (1)", "a notin (1,2)", "a,c"].iter().any(selects));
    }

    #[test]
    fn a_malformed_term_is_refused_rather_than_matching_nothing() {
        assert!(
            ["a b", "=1", "a in 1", "a of (1)", "a in (1", "a>1"].iter().all(|text| text.parse::<Selector>().is_err())
        );
    }
}
