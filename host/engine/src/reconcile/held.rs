//! Telling users of the deletions that are held back, and taking their approval.

use std::collections::BTreeMap;

use super::outcomes::{Carried, Done};
use super::pass::Pass;
use super::recovery::UNLISTED;
use wasmop_model::children::Child;
use wasmop_model::children::ChildKey;
use wasmop_model::children::Hold;
use wasmop_model::marks;
use wasmop_model::interface::Event;
use wasmop_model::json;
use wasmop_model::message::shortened;

const NAMED: usize = 5;
const CAUSE_BYTES: usize = 400;

/// One child whose deletion is held back.
#[derive(Debug, PartialEq)]
pub struct Held {
    pub hold: Hold,
    pub uid: Box<str>,
    /// The hash of what was last applied to it.
    pub applied: String,
    /// Not the child would go, but some of its fields.
    pub only_fields: bool,
    /// Filled in once all holds are known.
    pub message: String,
}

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

    fn cause(&self) -> String {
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

impl Held {
    pub fn new(hold: Hold, child: &Child) -> Self {
        let applied = json::text(&child.value["metadata"]["annotations"][marks::APPLIED]).into();
        Self { hold, uid: child.object.uid.clone(), applied, only_fields: false, message: String::new() }
    }
}

impl Notice {
    fn new(hold: Hold, children: &[String], remedy: &str) -> Self {
        let named = &children[..children.len().min(NAMED)];
        let more = if children.len() > NAMED { format!(" and {} more", children.len() - NAMED) } else { String::new() };
        let message = format!("not deleting {}{more}, since {}; {remedy}", named.join(", "), hold.cause());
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

impl Pass<'_> {
    fn kubectl_name(&self) -> String {
        kubectl_name(&ChildKey { server: String::new(), id: self.parent.id.clone() })
    }

    /// Makes a notice of each cause, and tells it to the plugin too.
    pub fn note_holds(&mut self, done: &mut [Done]) {
        let mut by_hold: BTreeMap<Hold, Vec<_>> = BTreeMap::new();
        for Done { key, carried, is_listed, .. } in done {
            if let Carried::Held(held) = carried {
                by_hold.entry(held.hold.clone()).or_default().push((&*key, *is_listed, held));
            }
        }
        let parent = self.kubectl_name();
        self.memory.held.retain(|notice| notice.hold == Hold::OutOfReach);
        for (hold, mut children) in by_hold {
            children.sort_by_key(|(key, ..)| *key);
            // An approval names the very objects that are held, so it covers nothing that is held later.
            let states: String = children.iter().flat_map(|(.., held)| [&*held.uid, &held.applied]).collect();
            let token = &json::short_hash(&format!("{}{states}", hold.reason()))[..10];
            if self.parent.stored["metadata"]["annotations"][marks::APPROVE_DELETIONS] == token {
                self.memory.approved.extend(children.iter().map(|(.., held)| (held.uid.clone(), hold.clone())));
                self.again = true;
                continue;
            }
            let command = format!("kubectl annotate {parent} --overwrite {}={token}", marks::APPROVE_DELETIONS);
            let name = |key, only_fields| if only_fields { format!("fields of {key}") } else { format!("{key}") };
            let names: Vec<_> = children.iter().map(|(key, _, held)| name(*key, held.only_fields)).collect();
            let mut notice = Notice::new(hold, &names, &format!("to go ahead, run `{command}`"));
            notice.message = self.mask(&notice.message);
            for (_, is_listed, held) in children {
                notice.is_awaited |= is_listed;
                held.message.clone_from(&notice.message);
            }
            self.memory.held.push(notice);
        }
        self.memory.held.sort_by(|one, other| one.hold.cmp(&other.hold));
    }

    pub fn note_out_of_reach(&mut self, children: &[ChildKey]) {
        self.memory.held.retain(|notice| notice.hold != Hold::OutOfReach);
        if let Some(first) = children.first() {
            let otherwise = if children.iter().any(|key| key.id.name == UNLISTED) {
                let record = marks::record_annotation(&self.setup.name);
                format!("give them up: `kubectl annotate {} {record}-`", self.kubectl_name())
            } else if first.server.is_empty() {
                format!("delete each by hand: `kubectl delete {}`", kubectl_name(first))
            } else {
                // A command would run against the user's current cluster, where the name may be somebody else's.
                "delete each by hand on its cluster".into()
            };
            let remedy = format!("restore the grant, or {otherwise}");
            self.memory.held.push(Notice::new(
                Hold::OutOfReach,
                &children.iter().map(ToString::to_string).collect::<Vec<_>>(),
                &remedy,
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wasmop_model::Kind;

    #[test]
    fn a_name_stays_one_word_in_a_command() {
        let name = |kind: Kind, namespace, name| {
            kubectl_name(&ChildKey { server: String::new(), id: kind.object(namespace, name) })
        };
        assert_eq!(name(Kind::new("v1", "Secret"), "shop", "a"), "secret/a -n shop");
        assert_eq!(name(Kind::new("a.test/v1", "Role"), "", "it's $HOME"), r"'role.a.test/it'\''s $HOME'");
    }
}
