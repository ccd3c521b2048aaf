//! Why a parent may differ from what its plugin wants in ways that its preview does not show. A parent with nothing
//! pending has no preview, so that none is there means something only if a host is known to have looked.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use wasmop_model::{ObjectId, json, marks};

use crate::changes::Preview;
use crate::served::{Served, condition, idle};

const LONGEST_PASS: SignedDuration = SignedDuration::from_secs(15);

/// No host keeps its preview up to date.
pub(super) fn unserved(parent: &Value, serving: &[&Served], is_unverified: bool) -> Option<String> {
    let metadata = &parent["metadata"];
    if metadata["annotations"][marks::PAUSED] == "true" {
        return Some(format!("it is paused by the annotation {}", marks::PAUSED));
    }
    if metadata["deletionTimestamp"].is_string() {
        return Some("it is being deleted".into());
    }
    if serving.is_empty() && !is_unverified {
        return Some("no Reconciler that you can see serves it".into());
    }
    let id = ObjectId::of(parent);
    serving.iter().find_map(|&served| {
        let Served { name, reason, remarks, failures, .. } = served;
        let failure = failures.get(&(id.namespace.clone(), id.name.clone()));
        match reason.as_str() {
            "Observing" => Some(format!("the Reconciler {name} only observes")),
            "Suspended" => Some(format!("the Reconciler {name} is suspended")),
            _ if reason == "Pending" || idle(&[served], &id).is_some() => {
                Some(format!("the Reconciler {name} is not serving: {}", remarks.first().unwrap_or(reason)))
            }
            _ if let Some(cause) = failure => Some(format!("its last pass failed: {cause}")),
            _ if served.unnamed_failures > 0 => Some(format!("it may be one of the parents of {name} that fail")),
            _ if served.declared.writes_status && parent["status"].is_null() => {
                Some("no host has written its status yet".into())
            }
            _ => None,
        }
    })
}

/// For a parent that does not say which generation was seen: whether somebody has changed its spec a moment ago, and
/// after the host's last write. Not every edit leads to a write, so an older one is taken to have been seen.
pub(super) fn is_just_edited(parent: &Value, now: Timestamp) -> bool {
    let latest = |is_chosen: &dyn Fn(&Value) -> bool| {
        let entries = json::items(&parent["metadata"]["managedFields"]).iter().filter(|entry| is_chosen(entry));
        entries.filter_map(|entry| json::text(&entry["time"]).parse::<Timestamp>().ok()).max()
    };
    let edited = latest(&|entry| entry["fieldsV1"]["f:spec"].is_object());
    let written = latest(&|entry| {
        json::text(&entry["manager"]).starts_with(marks::MANAGER_PREFIX) && entry["fieldsV1"]["f:status"].is_object()
    });
    let is_recent = edited.is_some_and(|edited| now.duration_since(edited).abs() < LONGEST_PASS);
    seen_generation(parent).is_none() && written.is_some() && edited > written && is_recent
}

fn seen_generation(parent: &Value) -> Option<i64> {
    condition(parent, "Ready")["observedGeneration"].as_i64().or(parent["status"]["observedGeneration"].as_i64())
}

/// The host has not got to the end with it.
pub(super) fn unfinished(parent: &Value, sync: Option<&str>, preview: &Preview) -> Option<String> {
    let ready = condition(parent, "Ready");
    let seen = seen_generation(parent);
    if seen.zip(parent["metadata"]["generation"].as_i64()).is_some_and(|(seen, latest)| seen < latest) {
        return Some("the host has not seen its latest edit".into());
    }
    let is_empty = !preview.has_changes() && preview.kept.is_empty();
    let reason = json::text(&ready["reason"]);
    match sync {
        Some("Synced") if preview.changes.iter().any(|change| change.held.is_none()) => {
            Some("it has just been synced".into())
        }
        Some("Synced") => None,
        Some(word) => is_empty.then(|| format!("it is {word}, and the host has not stored what differs yet")),
        // With these two reasons the host stores all that it has left undone.
        None if ready["status"] == "True" || reason == "Degraded" || reason == "Refused" && !is_empty => None,
        None if ready.is_object() => Some(
            format!("it is not ready: {reason}: {}", json::text(&ready["message"])).trim_end_matches([':', ' ']).into(),
        ),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parent(status: &str, reason: &str, seen: i64) -> Value {
        let ready = json!({"type": "Ready", "status": status, "reason": reason, "observedGeneration": seen});
        json!({"metadata": {"generation": 2}, "status": {"conditions": [ready]}})
    }

    #[test]
    fn no_preview_means_no_change_only_after_a_whole_pass_over_the_latest_edit() {
        let is_stale = |parent: Value, sync| unfinished(&parent, sync, &Preview::default()).is_some();
        assert!(!is_stale(parent("True", "Healthy", 2), None) && !is_stale(parent("False", "Degraded", 2), None));
        assert!(is_stale(parent("True", "Healthy", 1), None));
        for reason in ["Progressing", "PluginFailed", "Refused", "Disputed"] {
            assert!(is_stale(parent("False", reason, 2), None), "{reason}");
        }
        assert!(!is_stale(json!({}), Some("Synced")));
        assert!(is_stale(json!({}), Some("OutOfSync")) && is_stale(json!({}), Some("Unknown")));
    }

    #[test]
    fn an_edit_after_the_hosts_last_write_is_unseen_for_a_while() {
        let at = |second: i64| Timestamp::from_second(second).unwrap();
        let entry =
            |manager, field: &str, second| json!({"manager": manager, "fieldsV1": {field: {}}, "time": at(second)});
        let is_unseen = |edited, now| {
            let entries = [entry("wasmop/a", "f:status", 100), entry("kubectl", "f:spec", edited)];
            is_just_edited(&json!({"metadata": {"managedFields": entries}}), at(now))
        };
        assert_eq!([is_unseen(105, 106), is_unseen(100, 101), is_unseen(105, 200)], [true, false, false]);
    }

    #[test]
    fn only_an_active_reconciler_keeps_a_preview_up() {
        let cause = |status, reason| unserved(&json!({}), &[&Served::read(&parent(status, reason, 2), None)], false);
        assert_eq!(cause("True", "Serving"), None);
        for (status, reason) in [("True", "Observing"), ("True", "Suspended"), ("False", "PluginUnavailable")] {
            assert!(cause(status, reason).is_some(), "{reason}");
        }
    }
}
