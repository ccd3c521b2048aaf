//! YAML as Kubernetes reads it: `yes` is true, `0644` is octal, and the last of two equal keys wins.

use serde_json::Value;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options};

/// Far above the largest published bundles of CRDs.
const MOST_NODES: usize = 2_000_000;
const MOST_DOCUMENTS: usize = 20_000;

/// The documents that are not empty, and the error that ended them. It names the line.
pub fn leading(mut bytes: &[u8]) -> (Vec<Value>, Option<String>) {
    let mut documents = Vec::new();
    for document in serde_saphyr::read_with_options::<_, Value>(&mut bytes, options()) {
        match document {
            Ok(Value::Null) => {}
            Ok(document) => documents.push(document),
            Err(error) => return (documents, Some(error.to_string())),
        }
    }
    (documents, None)
}

pub fn all(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let (documents, error) = leading(bytes);
    error.map_or(Ok(documents), Err)
}

fn options() -> Options {
    let mut budget = Budget::default();
    (budget.max_nodes, budget.max_events, budget.max_documents) = (MOST_NODES, 2 * MOST_NODES, MOST_DOCUMENTS);
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.legacy_octal_numbers = true;
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    // The line may hold a password.
    options.with_snippet = false;
    options
}
