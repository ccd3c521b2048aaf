//! A report for people to read.

use std::fmt::{self, Write};

use console::Style;
use serde_json::{Value, json};
use wasmop_model::json;
use wasmop_model::message::printable;

use super::change::{Action, Change, Field};
use super::fleet::Report;
use crate::difference;

const PARENTS_NAMED: usize = 3;

fn parents(count: usize) -> String {
    format!("{count} parent{}", if count == 1 { "" } else { "s" })
}

fn indented(out: &mut impl Write, depth: usize, text: &str) -> fmt::Result {
    text.lines().try_for_each(|line| writeln!(out, "{:depth$}{line}", ""))
}

/// The lines of a diff, without the heading of its first hunk.
fn lines(before: &Value, after: &Value) -> String {
    let hunks = match (before.as_str(), after.as_str()) {
        // Only YAML shows a change in the last line's end.
        (Some(old), Some(new))
            if (old.contains('\n') || new.contains('\n')) && old.ends_with('\n') == new.ends_with('\n') =>
        {
            difference::unified(old, new)
        }
        _ => difference::of_values(before, after),
    };
    hunks.split_once('\n').map_or("changes, in a masked value", |(_, lines)| lines).into()
}

fn write_change(out: &mut impl Write, change: &Change, whose: &str) -> fmt::Result {
    let style = match change.action {
        Action::Delete | Action::Recreate | Action::Fail | Action::Refuse | Action::Unknown | Action::Degrade => {
            Style::new().red()
        }
        Action::Release | Action::Adopt | Action::Update | Action::Default => Style::new().yellow(),
        Action::Create => Style::new().green(),
        Action::Status => Style::new().dim(),
    };
    let object = &change.object;
    let slash = if object.namespace.is_empty() { "" } else { "/" };
    let on = if object.cluster.is_empty() { "" } else { " on " };
    let name = format!("{} {}{slash}{}{on}{}", object.kind, object.namespace, object.name, object.cluster);
    writeln!(out, "{} {}{whose}", style.bold().apply_to(json::text(&json!(change.action))), printable(&name))?;
    indented(out, 2, &printable(&change.message))?;
    for Field { path, before, after } in &change.fields {
        indented(out, 2, &printable(path))?;
        indented(out, 4, &lines(before, after))?;
    }
    if !change.manifest.is_null() {
        indented(out, 2, &lines(&Value::Null, &change.manifest))?;
    }
    writeln!(out)
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grave = |change: &Change| change.harm().0 <= Action::Degrade;
        for first in [true, false] {
            for group in self.changes.iter().filter(|group| grave(&group.change) == first) {
                let named = group.parents[..group.count.min(PARENTS_NAMED)].join(", ");
                let more = if group.count > PARENTS_NAMED { ", …" } else { "" };
                write_change(out, &group.change, &format!(" ({}: {named}{more})", parents(group.count)))?;
            }
            for change in self.crds.iter().filter(|change| grave(change) == first) {
                write_change(out, change, "")?;
            }
        }
        let permissions = json!(self.permissions);
        if json::fields(&permissions).next().is_some() {
            writeln!(
                out,
                "{} permissions that the Reconciler {} does not grant",
                Style::new().yellow().bold().apply_to("needs"),
                self.reconciler
            )?;
            indented(out, 2, &lines(&Value::Null, &permissions))?;
            writeln!(out)?;
        }
        let counts = &self.parents;
        let rare = [(counts.failed, "would fail"), (counts.unknown, "unknown"), (counts.skipped, "skipped")];
        let rare: String =
            rare.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!(", {count} {word}")).collect();
        writeln!(
            out,
            "{}: {} would change, {} unchanged{rare}",
            parents(counts.total),
            counts.changed,
            counts.unchanged
        )
    }
}
