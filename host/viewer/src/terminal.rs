//! The overview and the tree as text.

use console::{Alignment, Style, measure_text_width, pad_str, style, truncate_str};
use wasmop_model::ObjectId;
use wasmop_model::interface::HealthState;
use wasmop_model::message::printable;

use crate::Gap;
use crate::operation::{Operation, Phase, Step};
use crate::overview::Overview;
use crate::preview::totals;
use crate::served::Liveness;
use crate::summary::Summary;
use crate::tree::{Node, Tree};

const DIGEST_CHARACTERS: usize = "sha256:".len() + 12;
/// On a screen that is too small, a longer line is cut.
const MAX_WRAPS: usize = 2;
const MAX_STEPS: usize = 50;

/// One line, with nothing that a terminal would act on.
pub fn harmless(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn health(object: &Summary) -> String {
    let Some(state) = object.health else { return "-".into() };
    let (sign, style) = match state {
        HealthState::Healthy if object.stale => return style("? Healthy (stale)").yellow().to_string(),
        HealthState::Healthy => ('✓', Style::new().green()),
        HealthState::Suspended => ('‖', Style::new().magenta()),
        HealthState::Progressing => ('…', Style::new().blue()),
        HealthState::Missing => ('○', Style::new().yellow()),
        HealthState::Degraded => ('✗', Style::new().red()),
        HealthState::Unknown => ('?', Style::new().yellow()),
    };
    style.apply_to(format!("{sign} {}", state.name())).to_string()
}

/// A column that is empty in every row is left out.
fn table<const COLUMNS: usize>(titles: [&str; COLUMNS], rows: Vec<[String; COLUMNS]>) -> String {
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let line = |cells: &[String; COLUMNS]| {
        let used = (0..COLUMNS).filter(|&column| widths[column] > 0);
        let padded = used.map(|at| pad_str(&cells[at], widths[at].max(titles[at].len()), Alignment::Left, None));
        padded.collect::<Vec<_>>().join("   ").trim_end().to_owned() + "\n"
    };
    std::iter::once(&titles.map(|title| style(title).dim().to_string())).chain(&rows).map(line).collect()
}

pub fn overview(overview: &Overview) -> String {
    if overview.reconcilers.is_empty() {
        return "There are no Reconcilers. `wasmop inspect PLUGIN --reconciler` prints one to apply.\n".into();
    }
    let mut remarks = String::new();
    let mut rows = Vec::new();
    for served in &overview.reconcilers {
        let (name, (total, unhealthy)) = (harmless(&served.name), overview.counts(served));
        let colour = match served.host {
            Liveness::Running if served.ready => Style::new().green(),
            Liveness::Running | Liveness::Unknown if served.ready || served.is_hidden => Style::new().yellow(),
            _ => Style::new().red(),
        };
        let doubt = if served.ready && served.host == Liveness::Unknown { " (unconfirmed)" } else { "" };
        remarks.extend(served.rollout.iter().map(|line| format!("{name}: rollout: {}\n", harmless(line))));
        remarks.extend(served.remarks.iter().map(|line| format!("{name}: {}\n", harmless(line))));
        rows.push([
            name,
            harmless(served.kind.as_ref().map_or("", |kind| &kind.kind)),
            colour.apply_to(harmless(&served.reason) + doubt).to_string(),
            total.to_string(),
            unhealthy.to_string(),
            harmless(&served.plugin),
            format!("{:.DIGEST_CHARACTERS$}", harmless(&served.digest)),
            served.report.as_ref().map(|place| format!("ConfigMap {}", harmless(place))).unwrap_or_default(),
        ]);
    }
    let reconcilers =
        table(["RECONCILER", "KIND", "STATE", "PARENTS", "UNHEALTHY", "PLUGIN", "DIGEST", "REPORTED IN"], rows);
    let row = |parent: &Summary| {
        let sync = harmless(parent.sync.as_deref().unwrap_or_default());
        [harmless(&parent.namespace), name(parent), health(parent), sync, harmless(&parent.message)]
    };
    let parents = match overview.unhealthy() {
        _ if overview.parents.is_empty() => "No parents were found.\n".into(),
        none if none.is_empty() && overview.stale() > 0 => String::new(),
        none if none.is_empty() && !overview.gaps.is_empty() => {
            "Nothing unhealthy is in sight, but see the warnings.\n".into()
        }
        none if none.is_empty() => "No parent is unhealthy.\n".into(),
        some => table(["NAMESPACE", "PARENT", "HEALTH", "SYNC", "REASON"], some.into_iter().map(row).collect()),
    };
    let stale = match overview.stale() {
        0 => String::new(),
        1 => "The state of 1 parent is out of date, so it may be unhealthy.\n".into(),
        count => format!("The state of {count} parents is out of date, so they may be unhealthy.\n"),
    };
    [reconcilers, remarks, parents, stale].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn name(object: &Summary) -> String {
    harmless(&format!("{}/{}", object.kind, object.name))
}

pub fn warnings(gaps: &[Gap]) -> String {
    gaps.iter().map(|gap| format!("warning: {}\n", harmless(&gap.to_string()))).collect()
}

pub fn tree(tree: &Tree) -> String {
    nodes(&tree.nodes.iter().collect::<Vec<_>>()) + &owner(tree) + &pending(tree) + &last_operation(tree, MAX_STEPS)
}

fn owner(tree: &Tree) -> String {
    let parent = tree.nodes.first().and_then(|root| ObjectId::from_path(root.parent.as_deref()?));
    parent.map(|parent| harmless(&format!("It is a child of {parent}.")) + "\n").unwrap_or_default()
}

fn pending(Tree { preview, nodes, .. }: &Tree) -> String {
    let Some(root) = nodes.first().filter(|_| preview.has_changes()) else { return String::new() };
    let doubt = preview.stale.as_ref().map(|cause| format!("; that may be out of date, as {cause}"));
    let Summary { kind, namespace, name, .. } = &root.summary;
    let place = if namespace.is_empty() { String::new() } else { format!(" -n {namespace}") };
    let command = format!("wasmop diff {}/{name}{place}", kind.to_lowercase());
    harmless(&format!("{}{}; see `{command}`", totals(preview), doubt.unwrap_or_default())) + "\n"
}

/// With the steps that are still of interest.
fn last_operation(tree: &Tree, most: usize) -> String {
    let Some(shown) = &tree.operation else { return String::new() };
    let steps = shown.steps.iter().filter(|step| shown.dry_run || step.phase != Phase::Succeeded && !shown.mended);
    let mut lines: Vec<_> = steps.map(step).collect();
    if lines.len() > most {
        let more = lines.drain(most..).count();
        lines.push(format!("  … and {more} more steps\n"));
    }
    format!("\n{}{}", operation(shown), lines.concat())
}

pub fn operation(operation: &Operation) -> String {
    let Operation { title, user, started_at, message, .. } = operation;
    let part = |before: &str, text: &str| if text.is_empty() { String::new() } else { format!("{before}{text}") };
    let (state, verb) = match operation.phase {
        Phase::Running => (Style::new().blue(), "is running"),
        Phase::Succeeded => (Style::new().green(), "succeeded"),
        Phase::Failed if operation.mended && !operation.dry_run => (Style::new(), "failed, which is since mended"),
        Phase::Failed => (Style::new().red(), "failed"),
    };
    let revisions: Vec<_> = operation.revisions.iter().map(|revision| short_revision(revision)).collect();
    let what = [part(" of ", &revisions.join(", ")), part(" by ", user), part(" at ", started_at)].concat();
    format!("{}\n", state.apply_to(harmless(&format!("{title}{what} {verb}{}", part(": ", message)))))
}

pub fn step(step: &Step) -> String {
    let Step { kind, namespace, name, message, .. } = step;
    let sign = match step.phase {
        Phase::Running => style('…').blue(),
        Phase::Succeeded => style('✓').green(),
        Phase::Failed => style('✗').red(),
    };
    let text = format!("{kind} {}: {message}", format!("{namespace}/{name}").trim_start_matches('/'));
    format!("  {sign} {}\n", harmless(&text).trim_end_matches(':'))
}

fn short_revision(revision: &str) -> &str {
    let is_commit = revision.len() >= 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_commit { &revision[..7] } else { revision }
}

/// The tree and its warnings, with the parent kept on the screen. What is healthy is the first to go.
pub fn screenful(tree: &Tree, rows: usize, columns: usize) -> String {
    let columns = columns.max(1);
    let height = |line: &str| measure_text_width(line).div_ceil(columns).max(1);
    // The cursor takes a row.
    let fits = |text: &str| text.lines().map(height).sum::<usize>() < rows;
    let whole = self::tree(tree) + &warnings(&tree.gaps);
    if fits(&whole) {
        return whole;
    }
    let cut = |text: String| -> String {
        text.lines().map(|line| format!("{}\n", truncate_str(line, MAX_WRAPS * columns, "…"))).collect()
    };
    let notes = cut(pending(tree) + &last_operation(tree, 0) + &warnings(&tree.gaps));
    let drawn = |shown: &[&Node]| {
        let left_out = match tree.nodes.len() - shown.len() {
            0 => String::new(),
            count => format!("{}\n", style(format!("… and {count} more; without --watch all are drawn")).dim()),
        };
        cut(nodes(shown)) + &left_out + &notes
    };
    let is_troubled = troubled(&tree.nodes);
    let mut ranked: Vec<_> = (0..tree.nodes.len()).collect();
    ranked.sort_by_key(|&at| !is_troubled[at]);
    let first = |count: usize| {
        let mut chosen = ranked[..count].to_vec();
        chosen.sort_unstable();
        drawn(&chosen.into_iter().map(|at| &tree.nodes[at]).collect::<Vec<_>>())
    };
    (1..=rows.min(ranked.len())).rev().map(first).find(|text| fits(text)).unwrap_or_else(|| first(ranked.len().min(1)))
}

/// Whether each node, or any below it, needs attention.
fn troubled(nodes: &[Node]) -> Vec<bool> {
    let (mut marks, mut marked_depth) = (vec![false; nodes.len()], 0);
    for (mark, node) in marks.iter_mut().zip(nodes).rev() {
        if node.summary.needs_attention() || node.change.is_some() || node.depth < marked_depth {
            *mark = true;
            marked_depth = node.depth;
        }
    }
    marks
}

fn nodes(nodes: &[&Node]) -> String {
    let row = |(node, branch): (&Node, String)| {
        let summary = &node.summary;
        [
            format!("{}{}", style(branch).dim(), name(summary)),
            harmless(&summary.namespace),
            harmless(&node.server),
            node.ready.clone().unwrap_or_default(),
            health(summary),
            harmless(summary.sync.as_deref().unwrap_or_default()),
            node.change.unwrap_or_default().into(),
            match summary.message.as_str() {
                "" if node.is_folded => style("its children are in its own tree").dim().to_string(),
                message => harmless(message),
            },
        ]
    };
    let depths: Vec<_> = nodes.iter().map(|node| node.depth).collect();
    let rows = nodes.iter().copied().zip(branches(&depths)).map(row).collect();
    table(["NAME", "NAMESPACE", "CLUSTER", "READY", "HEALTH", "SYNC", "CHANGE", "REASON"], rows)
}

/// The lines that lead to each node.
fn branches(depths: &[usize]) -> Vec<String> {
    // Going upwards: whether a later node of each depth has the same owner.
    let mut continues = Vec::new();
    let branch = |&depth: &usize| {
        continues.resize(depth + 1, false);
        let piece = |level: usize| match (level == depth, continues[level]) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        };
        let branch: String = (1..=depth).map(piece).collect();
        continues[depth] = true;
        branch
    };
    let mut branches: Vec<_> = depths.iter().rev().map(branch).collect();
    branches.reverse();
    branches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_runs_down_only_to_a_later_sibling() {
        assert_eq!(branches(&[0, 1, 2, 2, 1, 2]), ["", "├─ ", "│  ├─ ", "│  └─ ", "└─ ", "   └─ "]);
    }
}
