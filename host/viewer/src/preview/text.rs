//! A preview for a terminal.

use console::{Style, style};
use wasmop_model::message::printable;

use crate::changes::{Change, Preview};

/// Each change with its diff.
pub fn text(preview: &Preview) -> String {
    preview.changes.iter().chain(&preview.kept).map(one).collect()
}

/// Such as `1 to create, 2 to update`.
pub fn totals(preview: &Preview) -> String {
    let count = |word| preview.changes.iter().filter(|change| change.change == word).count();
    let counted = ["create", "update", "prune"].map(|word| (count(word), format!("to {word}")));
    let all = counted.into_iter().chain([(preview.omitted, "more that the parent has no room to name".into())]);
    let parts: Vec<_> = all.filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let totals = if parts.is_empty() { "nothing would change".into() } else { parts.join(", ") };
    let revision = preview.revision.as_ref().map(|revision| format!(", at revision {}", line(revision)));
    totals + &revision.unwrap_or_default()
}

fn line(text: &str) -> String {
    printable(&text.replace('\n', " "))
}

fn one(change: &Change) -> String {
    let colour = match change.change {
        "create" => Style::new().green(),
        "update" => Style::new().yellow(),
        "prune" => Style::new().red(),
        _ => Style::new(),
    };
    let place = change.cluster.as_ref().map(|server| format!(" on {server}")).unwrap_or_default();
    let name = line(&format!("{}{place}", change.id()));
    let mut text = format!("{} {}\n", colour.bold().apply_to(change.change), style(name).bold());
    for (label, remark) in [("held", &change.held), ("note", &change.note), ("hidden", &change.hidden)] {
        text.extend(remark.iter().map(|remark| format!("  {label}: {}\n", line(remark))));
    }
    for row in change.diff.iter().flat_map(|diff| diff.lines()) {
        let colour = match row.chars().next() {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        text += &format!("{}\n", colour.apply_to(printable(row)));
    }
    text + "\n"
}
