//! The status that the host writes: the plugin's fields and ours, among those of others.

use serde_json::Value;

use super::held::Notice;
use super::history::History;
use super::parent::Parent;
use super::parent_edit::ParentEdit;
use super::policy::Policy;
use super::verdict::{State, Verdict};
use crate::conditions::{DELETION_HELD, condition, merge_conditions, observed};
use crate::json;

const OURS: [&str; 3] = ["Ready", "Stalled", DELETION_HELD];

/// It holds for the parent in any state, so it can be tried again after a conflict.
#[derive(Clone, Copy)]
pub struct StatusUpdate<'a> {
    /// The plugin's. With none, those that are stored stay.
    pub fields: Option<&'a Value>,
    /// With none, the conditions stay as they are.
    pub verdict: Option<&'a Verdict>,
    /// As the pass found it.
    pub generation: Option<i64>,
}

impl StatusUpdate<'_> {
    /// Also gives the types of the plugin's conditions, for the history.
    pub fn edit(self, parent: &Parent, policy: Policy, history: &History) -> Option<(ParentEdit, Vec<String>)> {
        // Whether a parent would be ready is not known from a dry run.
        let verdict = self.verdict.filter(|_| !policy.preview);
        if self.fields.is_none() && verdict.is_none() {
            return None;
        }
        let (mut edit, mut condition_types) = (ParentEdit::of(parent), history.conditions.clone());
        let mut status = edit.draft["status"].take();
        if let Some(given) = self.fields {
            let written = parent.object.patched_fields(&policy.manager());
            set_plugin_fields(&mut status, given.clone(), &written, &mut condition_types);
        }
        if let Some(verdict) = verdict {
            set_verdict(&mut status, verdict, &history.held, self.generation);
        }
        edit.set_status(status, policy);
        Some((edit, condition_types))
    }
}

/// Replaces the plugin's part of a status. `written` is the field sets of our earlier writes, and
/// `condition_types` what the plugin last gave, for lists whose items `managedFields` does not tell apart.
fn set_plugin_fields(status: &mut Value, mut given: Value, written: &[Value], condition_types: &mut Vec<String>) {
    let mut conditions = json::items(&json::remove(&mut given, "/conditions").unwrap_or_default()).to_vec();
    conditions.retain(|condition| !OURS.contains(&json::text(&condition["type"])));
    let mut withdrawn = std::mem::replace(
        condition_types,
        conditions.iter().map(|condition| json::text(&condition["type"]).into()).collect(),
    );
    let keys = written.iter().flat_map(|fields| json::fields(&fields["f:status"]["f:conditions"]));
    let keys = keys.filter_map(|(key, _)| serde_json::from_str::<Value>(key.strip_prefix("k:")?).ok());
    withdrawn.extend(keys.map(|key| json::text(&key["type"]).to_owned()));
    let withdrawn: Vec<_> = withdrawn.iter().map(String::as_str).filter(|name| !OURS.contains(name)).collect();
    let conditions = merge_conditions(&status["conditions"], conditions, &withdrawn);

    let fields = json::object_at(status, &[]);
    let is_the_hosts = |name: &str| matches!(name, "conditions" | "observedGeneration");
    fields.retain(|name, _| {
        is_the_hosts(name) || written.iter().all(|fields| fields["f:status"].get(format!("f:{name}")).is_none())
    });
    fields.extend(std::mem::take(json::object_at(&mut given, &[])).into_iter().filter(|(name, _)| !is_the_hosts(name)));
    if !conditions.is_empty() || fields.contains_key("conditions") {
        fields.insert("conditions".into(), conditions.into());
    }
}

/// Sets `Ready`, `Stalled` and `observedGeneration`, as kstatus reads them, and `DeletionHeld`.
fn set_verdict(status: &mut Value, verdict: &Verdict, held: &[Notice], generation: Option<i64>) {
    let of_verdict = |name, holds| condition(name, holds, verdict.reason.name(), &verdict.message, generation);
    let mut conditions = vec![of_verdict("Ready", verdict.state == State::Ready)];
    conditions.extend((verdict.state == State::Stalled).then(|| of_verdict("Stalled", true)));
    if let Some(first) = held.first() {
        let messages: Vec<_> = held.iter().map(|notice| notice.message.as_str()).collect();
        conditions.push(condition(DELETION_HELD, true, first.hold.reason(), &messages.join(". Also "), generation));
    }
    let conditions = merge_conditions(&status["conditions"], conditions, &OURS);
    json::remove(status, "/observedGeneration");
    json::object_at(status, &[])
        .extend(observed(generation).into_iter().chain([("conditions".into(), conditions.into())]));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pass::Reason;

    #[test]
    fn the_plugins_dropped_fields_go_and_those_of_others_stay() {
        let mut status =
            json!({"old": 1, "foreign": 2, "conditions": [{"type": "Foreign"}, {"type": "Old"}, {"type": "Ready"}]});
        let written = [json!({"f:status": {"f:old": {}, "f:conditions": {}}})];
        set_plugin_fields(&mut status, json!({"new": 3}), &written, &mut vec!["Old".into()]);
        assert_eq!(status, json!({"new": 3, "foreign": 2, "conditions": [{"type": "Foreign"}, {"type": "Ready"}]}));
    }

    #[test]
    fn a_conditions_time_moves_only_with_its_status() {
        let time_after = |state| {
            let mut status =
                json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "then"}]});
            set_verdict(&mut status, &Verdict::new(state, Reason::Refused, "words"), &[], None);
            status["conditions"][0]["lastTransitionTime"].clone()
        };
        assert_eq!(time_after(State::Failed), "then");
        assert_ne!(time_after(State::Ready), "then");
    }
}
