//! Telling users of the deletions that are held back, and taking their approval.

use std::collections::{BTreeMap, HashSet};

use super::parent::Parent;
use super::results::{Done, StepResult};
use crate::children::{ChildKey, Hold};
use crate::interface::Event;
use crate::masking::Secrets;
use crate::message::{shortened, some_of};
use crate::{json, marks};

/// In place of the names of children that cannot be listed.
pub const UNLISTED: &str = "*";
const CAUSE_BYTES: usize = 400;

/// The children that are held back for one cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub hold: Hold,
    pub children: u32,
    /// The plugin asked for one of them to go, and may be waiting for that.
    pub is_awaited: bool,
    /// What is held back, why, and the command that lets it go.
    pub message: String,
}

impl Hold {
    /// For the `DeletionHeld` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::PluginChanged => "PluginChanged",
            Self::Unseen(_) => "Unseen",
            Self::CascadeUnknown => "CascadeUnknown",
            Self::InUse(_) => "InUse",
            Self::HoldsData => "HoldsData",
            Self::EarlierParent => "EarlierParent",
            Self::PluginWaits => "PluginWaits",
            Self::OutOfReach => "OutOfReach",
            Self::Orphaned => "Orphaned",
        }
    }

    pub(super) fn cause(&self) -> String {
        match self {
            Self::PluginChanged => "nothing but a change of the Reconciler's plugin or config asks for it".into(),
            Self::Unseen(what) => format!("the plugin could not see everything ({})", shortened(what, CAUSE_BYTES)),
            Self::CascadeUnknown => {
                "the parent was deleted while wasmop was down, perhaps with --cascade=orphan".into()
            }
            Self::InUse(what) => format!("that would also delete {what}"),
            Self::HoldsData => "that would destroy data".into(),
            Self::EarlierParent => "this parent has never returned what an earlier one of its name left".into(),
            Self::PluginWaits => "the plugin returned no objects and asked to wait".into(),
            Self::OutOfReach => "the Reconciler's spec.permissions.manage no longer reaches there".into(),
            Self::Orphaned => "the parent was deleted with --cascade=orphan".into(),
        }
    }
}

impl Notice {
    fn new(hold: Hold, children: &[String], remedy: &str) -> Self {
        let message = format!("not deleting {}, since {}; {remedy}", some_of(children), hold.cause());
        Self { hold, children: children.len().try_into().unwrap_or(u32::MAX), is_awaited: false, message }
    }

    pub fn event(&self) -> Event {
        let is_routine = matches!(self.hold, Hold::PluginWaits | Hold::HoldsData | Hold::EarlierParent);
        Event { warning: !is_routine, reason: "DeletionHeld".into(), message: self.message.clone() }
    }
}

/// A kind and name as kubectl takes them.
fn kubectl_name(key: &ChildKey) -> String {
    let id = &key.id;
    let kind = format!("{}.{}", id.kind.to_lowercase(), id.group);
    let namespace = if id.namespace.is_empty() { String::new() } else { format!(" -n {}", quoted(&id.namespace)) };
    format!("{}{namespace}", quoted(&format!("{}/{}", kind.trim_end_matches('.'), id.name)))
}

/// Some kinds, such as a Role, can have any text as their name.
fn quoted(word: &str) -> String {
    match word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-./:".contains(letter)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn kubectl_name_of(parent: &Parent) -> String {
    kubectl_name(&ChildKey::new("", parent.id.clone()))
}

/// Makes a notice of each cause, and puts it in the results for the plugin. Also gives the holds that the parent's
/// annotation lifts, which get no notice.
pub fn notices(done: &mut [Done], parent: &Parent, secrets: &Secrets) -> (Vec<Notice>, HashSet<(Box<str>, Hold)>) {
    let mut by_hold: BTreeMap<Hold, Vec<_>> = BTreeMap::new();
    for Done { key, result, is_listed, .. } in done {
        if let StepResult::Held(held) = result {
            by_hold.entry(held.hold.clone()).or_default().push((&*key, *is_listed, held));
        }
    }
    let (mut notices, mut approved) = (Vec::new(), HashSet::new());
    for (hold, mut children) in by_hold {
        children.sort_by_key(|(key, ..)| *key);
        // An approval names the very objects that are held, so it covers nothing that is held later.
        let states: String = children.iter().flat_map(|(.., held)| [&*held.uid, &held.applied]).collect();
        let token = &json::short_hash(&format!("{}{states}", hold.reason()))[..10];
        if parent.annotation(marks::APPROVE_DELETIONS) == Some(token) {
            approved.extend(children.iter().map(|(.., held)| (held.uid.clone(), hold.clone())));
            continue;
        }
        let command =
            format!("kubectl annotate {} --overwrite {}={token}", kubectl_name_of(parent), marks::APPROVE_DELETIONS);
        let name = |key: &ChildKey, only_fields| {
            if only_fields || key.patch.is_some() { format!("fields of {key}") } else { format!("{key}") }
        };
        let names: Vec<_> = children.iter().map(|(key, _, held)| name(key, held.only_fields)).collect();
        let mut notice = Notice::new(hold, &names, &format!("to go ahead, run `{command}`"));
        notice.message = secrets.mask(&notice.message);
        for (_, is_listed, held) in children {
            notice.is_awaited |= is_listed;
            held.message.clone_from(&notice.message);
        }
        notices.push(notice);
    }
    (notices, approved)
}

pub fn out_of_reach(children: &[ChildKey], parent: &Parent, reconciler: &str) -> Option<Notice> {
    let first = children.first()?;
    if children.iter().all(|key| key.patch.is_some()) {
        let places: Vec<_> = children.iter().map(ToString::to_string).collect();
        let message = format!(
            "not withdrawing the patches of {}, since the Reconciler's spec.permissions.patch no longer reaches there; \
             restore the grant, or give them up: `kubectl annotate {} {}-`",
            some_of(&places),
            kubectl_name_of(parent),
            marks::record_annotation(reconciler)
        );
        return Some(Notice { message, ..Notice::new(Hold::OutOfReach, &places, "") });
    }
    let otherwise = if children.iter().any(|key| key.id.name == UNLISTED) {
        let record = marks::record_annotation(reconciler);
        format!("give them up: `kubectl annotate {} {record}-`", kubectl_name_of(parent))
    } else if first.server.is_empty() {
        format!("delete each by hand: `kubectl delete {}`", kubectl_name(first))
    } else {
        // A command would run against the user's current cluster, where the name may be somebody else's.
        "delete each by hand on its cluster".into()
    };
    let names: Vec<_> = children.iter().map(ToString::to_string).collect();
    Some(Notice::new(Hold::OutOfReach, &names, &format!("restore the grant, or {otherwise}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn a_name_stays_one_word_in_a_command() {
        let name = |kind: Kind, namespace, name| kubectl_name(&ChildKey::new("", kind.object(namespace, name)));
        assert_eq!(name(Kind::new("v1", "Secret"), "shop", "a"), "secret/a -n shop");
        assert_eq!(name(Kind::new("a.test/v1", "Role"), "", "it's $HOME"), r"'role.a.test/it'\''s $HOME'");
    }
}
