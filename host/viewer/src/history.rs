//! The operations that succeeded: who, what and when.

use serde::Serialize;
use serde_json::Value;
use wasmop_model::expression::Subject;
use wasmop_model::interface::options::View;
use wasmop_model::json;

use crate::operation::{text, texts};

const MAX_ENTRIES: usize = 200;

/// The current entry first.
#[derive(PartialEq, Serialize)]
pub struct History(pub Vec<Entry>);

#[derive(PartialEq, Serialize)]
pub struct Entry {
    id: String,
    pub operation: String,
    time: String,
    pub user: String,
    revisions: Vec<String>,
    sources: Vec<String>,
}

impl History {
    /// None if the plugin declares none.
    pub(crate) fn of(view: &View, parent: &Value) -> Option<Self> {
        let declared = view.history.as_ref()?;
        let source = |item: &Value| text(&Subject::new(item).value(&declared.source));
        let entry = |item: &Value| {
            let item = Subject::new(item);
            Entry {
                id: text(&item.value(&declared.id)),
                operation: text(&item.value(&declared.operation)),
                time: text(&item.value(&declared.time)),
                user: text(&item.value(&declared.user)),
                revisions: texts(&item.value(&declared.revision)),
                sources: json::items(&item.value(&declared.sources)).iter().map(source).collect(),
            }
        };
        let list = Subject::new(parent).value(&declared.list);
        Some(Self(json::items(&list).iter().rev().take(MAX_ENTRIES).map(entry).collect()))
    }
}
