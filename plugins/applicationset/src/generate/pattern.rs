//! The regular expressions of filters.

use regex_lite::Regex;

use crate::problem::Problem;

/// One that a filter leaves out matches everything.
pub struct Pattern(Option<Regex>);

impl Pattern {
    pub fn new(filter: usize, field: &str, text: Option<&str>) -> Result<Self, Problem> {
        let compiled = text.map(Regex::new).transpose();
        compiled.map(Self).map_err(|error| {
            Problem::generation(format!("filters[{filter}].{field}: not a regular expression: {error}"))
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.matches_any([text])
    }

    pub fn matches_any<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        self.0.as_ref().is_none_or(|regex| texts.into_iter().any(|text| regex.is_match(text)))
    }
}
