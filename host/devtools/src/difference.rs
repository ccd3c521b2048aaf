//! Differences between two texts or values, for people to read.

use std::fmt::Write;

use console::Style;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use wasmop_model::manifests;
use wasmop_model::message::printable;

/// The hunks of a unified diff, coloured if standard output is a terminal. Empty if the texts are equal.
pub fn unified(old: &str, new: &str) -> String {
    let mut text = String::new();
    for hunk in TextDiff::from_lines(old, new).unified_diff().iter_hunks() {
        writeln!(text, "{}", Style::new().cyan().apply_to(hunk.header())).ok();
        for change in hunk.iter_changes() {
            let (sign, style) = match change.tag() {
                ChangeTag::Delete => ('-', Style::new().red()),
                ChangeTag::Insert => ('+', Style::new().green()),
                ChangeTag::Equal => (' ', Style::new()),
            };
            let line = printable(change.value().trim_end_matches('\n'));
            writeln!(text, "{}", style.apply_to(format!("{sign}{line}"))).ok();
        }
    }
    text
}

/// The same, of two values as YAML. Null stands for nothing at all.
pub fn of_values(old: &Value, new: &Value) -> String {
    let yaml = |value: &Value| match value {
        Value::Null => String::new(),
        value => manifests::to_yaml(value).unwrap_or_else(|_| format!("{value:#}\n")),
    };
    unified(&yaml(old), &yaml(new))
}
