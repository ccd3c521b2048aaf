//! Objects that are not plainly children: whose they are, and who keeps changing them.

use serde_json::Value;

use super::history::History;
use crate::children::managed_fields::{entries, is_apply_of};
use crate::children::{ChildKey, Family, Wanted, differences};
use crate::marks::{self, Mark};
use crate::{Via, json};

/// A child stays ours when somebody takes our marks off it, as `kubectl replace` does.
pub fn is_ours(key: &ChildKey, live: &Value, family: &Family, history: &History) -> bool {
    let applied_by_us = entries(live).iter().any(|entry| is_apply_of(entry, &family.manager()));
    let remembered = history.past.get(&key.tag()).is_some_and(|past| live["metadata"]["uid"] == *past.uid);
    match Mark::of(live) {
        Some(mark) => family.claims(&key.server, &mark, if applied_by_us { &Value::Null } else { live }),
        None if family.other_controller(live).is_some() => false,
        // The manager is the Reconciler's, so it does not tell us from a parent that lost this name to us.
        None => remembered || applied_by_us && (family.owns(live) || !history.was_refused(&key.id)),
    }
}

/// Why an object that is not ours may not be adopted. `other_parent` is the living parent that its mark names.
pub fn refusal(wanted: &Wanted, live: &Value, other_parent: Option<&str>, family: &Family) -> Option<String> {
    let earlier =
        live["metadata"]["labels"][marks::RECONCILER_LABEL].as_str().filter(|name| *name != family.reconciler);
    let cause = match (other_parent, family.other_controller(live)) {
        (Some(parent), _) => {
            format!("is a child of {parent}; have that one release it, or give one of the two another name")
        }
        (_, Some(owner)) if wanted.makes_a_child() || !wanted.options.ignore_controller => format!(
            "is controlled by {} {}; give it another name",
            json::text(&owner["kind"]),
            json::text(&owner["name"])
        ),
        _ if !wanted.options.adopt
            && let Some(earlier) = earlier =>
        {
            format!("was made under the Reconciler {earlier}; go back to that name, or have the plugin adopt it")
        }
        _ if !wanted.options.adopt && wanted.options.optional => "is not this parent's child, and is left alone".into(),
        _ if !wanted.options.adopt => {
            "is not this parent's child; give the child another name, or have the plugin set `patch` to change only some \
             of its fields, or `optional` to go on without it (`adopt` makes it a child, which is deleted like any other)".into()
        }
        _ => return None,
    };
    Some(format!("{} already exists and {cause}", wanted.key))
}

/// The field manager that keeps changing an object, and the paths at which it differs.
pub fn rival(wanted: &Wanted, live: &Value, family: &Family) -> (String, Vec<String>) {
    let paths = differences(&wanted.compared(), live);
    let owns_a_path = |entry: &&Value| {
        let fields = entry["fieldsV1"].to_string();
        paths
            .iter()
            .filter_map(|path| path.rsplit('/').find(|key| key.parse::<usize>().is_err()))
            .any(|key| fields.contains(&format!("\"f:{}\"", json::unescape(key))))
    };
    let ours = if wanted.options.patch { family.patch_manager(&wanted.key.server) } else { family.manager() };
    let is_status = wanted.key.patch == Some(Via::Status);
    let others = || {
        entries(live)
            .iter()
            .filter(|entry| entry["manager"] != *ours && (entry["subresource"] == "status") == is_status)
    };
    let latest = |candidates: Vec<&Value>| {
        candidates
            .into_iter()
            .max_by_key(|entry| json::text(&entry["time"]))
            .map(|entry| json::text(&entry["manager"]).to_owned())
    };
    let rival = latest(others().filter(owns_a_path).collect())
        .or_else(|| latest(others().collect()))
        .unwrap_or_else(|| "somebody".into());
    (rival, paths)
}
