//! The faults of one object, and the paths that name their places.

use std::fmt::{self, Display};

use serde_json::Value;
use wasmop_model::json;
use wasmop_model::schema::field_schema;

/// Beyond this many, the faults of an object are only counted.
const LISTED: usize = 20;
const SKIPPED_RULES: &str = "<nil>: Invalid value: null: some validation rules were not checked because the object \
                             was invalid; correct the existing errors to complete validation";

/// Why the API server would refuse an object. No fault quotes a value, which might be a secret.
#[derive(Debug, thiserror::Error)]
pub struct Invalid(Vec<String>);

#[derive(Default)]
pub struct Findings {
    pub faults: Vec<Fault>,
    pub warnings: Vec<String>,
    /// The write is of the status subresource.
    pub is_status: bool,
    pub has_skipped_rules: bool,
}

#[derive(PartialEq)]
pub struct Fault {
    pub remedy: String,
    pub complaint: String,
}

impl Fault {
    pub fn blocks_rules(&self) -> bool {
        let kinds =
            [": Required value", ": Unsupported value", ": Too long", ": Too many", " in body must be of type "];
        kinds.iter().any(|kind| self.complaint.contains(kind))
    }
}

impl Findings {
    /// One for which the server's own words are not known.
    pub fn fault(&mut self, path: &str, remedy: impl Display) {
        self.refuse(path, &remedy, format!("Invalid value: {remedy}"));
    }

    pub fn refuse(&mut self, path: &str, remedy: impl Display, complaint: impl Display) {
        let remedy = if path.is_empty() { remedy.to_string() } else { format!("{path}: {remedy}") };
        let complaint = format!("{}: {complaint}", if path.is_empty() { "<nil>" } else { path });
        self.faults.push(Fault { remedy, complaint });
    }

    /// A value that breaks a keyword of its schema.
    pub fn refuse_value(&mut self, path: &str, remedy: impl Display, value: impl Display, demand: impl Display) {
        let inner = path.strip_prefix("status.").filter(|_| self.is_status).unwrap_or(path);
        self.refuse(path, remedy, format!("Invalid value: {value}: {inner} in body {demand}"));
    }

    /// One that only a write can have.
    pub fn complain(&mut self, path: &str, complaint: impl Display) {
        self.refuse(path, &complaint, &complaint);
    }

    pub fn unchecked(&mut self, path: &str, what: impl Display) {
        self.warnings.push(format!("{path}: only the API server can check {what}").trim_start_matches(": ").into());
    }

    /// Gives the warnings.
    pub fn into_result(self) -> Result<Vec<String>, Invalid> {
        let mut remedies: Vec<_> = self.faults.into_iter().map(|fault| fault.remedy).collect();
        remedies.dedup();
        if remedies.is_empty() { Ok(self.warnings) } else { Err(Invalid(remedies)) }
    }

    pub fn as_the_server_says(&self) -> Result<(), String> {
        let complaints = self.faults.iter().map(|fault| fault.complaint.as_str());
        let complaints: Vec<_> = complaints.chain(self.has_skipped_rules.then_some(SKIPPED_RULES)).collect();
        match complaints[..] {
            _ if self.faults.is_empty() => Ok(()),
            [only] => Err(only.into()),
            _ => Err(format!("[{}]", complaints.join(", "))),
        }
    }
}

impl Display for Invalid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.0[..] {
            return formatter.write_str(only);
        }
        write!(formatter, "{} faults", self.0.len())?;
        self.0.iter().take(LISTED).try_for_each(|fault| write!(formatter, "\n  {fault}"))
    }
}

pub fn field_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

/// The fields or items of a value that have a schema, each with that schema and its path.
pub fn parts<'a>(
    value: &'a Value,
    schema: &'a Value,
    path: &'a str,
) -> impl Iterator<Item = (&'a Value, &'a Value, String)> {
    let fields = json::fields(value)
        .filter_map(|(name, field)| Some((field, field_schema(schema, name)?, field_path(path, name))));
    let items = json::items(value).iter().enumerate();
    fields.chain(items.filter_map(move |(index, item)| Some((item, schema.get("items")?, format!("{path}[{index}]")))))
}
