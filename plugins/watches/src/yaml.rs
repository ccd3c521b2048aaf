//! A project's YAML files, read as Kubernetes reads YAML.

use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options};

use crate::Files;

/// Far above the largest published CRDs.
const MOST_NODES: usize = 2_000_000;

/// The documents of a file that are not empty; none if it is absent. An error names the file and the line.
pub fn documents(files: &dyn Files, path: &str) -> Result<Vec<Value>, String> {
    parse(path, &files.read(path).unwrap_or_default())
}

/// The same, of a file's content.
pub fn parse(path: &str, content: &[u8]) -> Result<Vec<Value>, String> {
    let mut budget = Budget::default();
    (budget.max_nodes, budget.max_events, budget.enforce_alias_anchor_ratio) = (MOST_NODES, 2 * MOST_NODES, false);
    let mut options = Options::default();
    (options.budget, options.duplicate_keys) = (Some(budget), DuplicateKeyPolicy::LastWins);
    (options.legacy_octal_numbers, options.with_snippet) = (true, false);
    let mut documents: Vec<Value> =
        serde_saphyr::from_slice_multiple_with_options(content, options).map_err(|error| format!("{path}: {error}"))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// The items of a list; none for any other value.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
