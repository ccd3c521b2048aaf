//! The changes that a pass did not make, and how they are shown.

use std::collections::BTreeMap;

use serde_json::Value;

use super::child_write::Verb as WriteVerb;
use super::held::Notice;
use super::results::StepResult;
use crate::children::{Child, ChildKey, Family, Hold, Wanted};
use crate::interface::Mode;
use crate::masking::{Redactor, Secrets, Way};
use crate::message::shortened;
use crate::preview::{Body, Change, Keyholder, Verb, diff};
use crate::{Kind, Via, Write};

const REMARK_BYTES: usize = 1000;
const REFUSED: &str = "it is refused; the cause is shown with its diff";
/// Of other kinds, for an object that is the first of its own.
const MAX_SIBLINGS: usize = 4;

/// Null stands for no object, or for one whose content is not known.
#[derive(Clone)]
pub struct Unmade {
    pub key: ChildKey,
    pub kind: Kind,
    pub verb: Verb,
    pub before: Value,
    pub after: Value,
    pub held: Option<String>,
    /// In the API server's words.
    pub refusal: Option<String>,
    pub note: Option<String>,
}

/// A step that was not carried out.
pub struct Leftover<'a> {
    pub key: &'a ChildKey,
    pub wanted: Option<&'a Wanted>,
    pub child: Option<&'a Child>,
    pub result: StepResult,
}

impl Unmade {
    pub fn new(key: ChildKey, kind: Kind, verb: Verb) -> Self {
        Self { key, kind, verb, before: Value::Null, after: Value::Null, held: None, refusal: None, note: None }
    }

    /// Of a write that a dry run withheld. None if it leaves the object as it is.
    pub fn of_write(write: WriteVerb, key: &ChildKey, before: &Value, after: &Value) -> Option<Self> {
        let (verb, note) = match write {
            WriteVerb::Release | WriteVerb::HandOver => return None,
            WriteVerb::Create => (Verb::Create, None),
            WriteVerb::Delete => (Verb::Prune, None),
            WriteVerb::Recreate => (Verb::Update, Some("a field that cannot change differs, so it is made anew")),
            WriteVerb::Adopt => (Verb::Update, Some("it is no child yet, and is taken over")),
            WriteVerb::Update | WriteVerb::Patch | WriteVerb::Withdraw => (Verb::Update, None),
        };
        let named = Self::new(key.clone(), Kind::of(if before.is_null() { after } else { before }), verb);
        Some(Self { before: before.clone(), after: after.clone(), note: note.map(Into::into), ..named })
    }

    /// None if nothing that is shown of an object would change.
    fn shown(self, redactor: &Redactor, with_pruned: bool) -> Option<(Change, Option<String>)> {
        let Self { key, kind, verb, before, after, held, refusal, mut note } = self;
        let held = refusal.as_ref().map(|_| REFUSED.into()).or(held);
        let body = match verb {
            Verb::Keep => Body::Live,
            Verb::Prune if !with_pruned || before.is_null() => Body::Live,
            Verb::Create | Verb::Update if after.is_null() => {
                Body::Absent("the plugin did not say what it would become".into())
            }
            _ => match diff::between(&before, &after, key.patch == Some(Via::Status), redactor) {
                None if held.is_none() && note.is_none() => return None,
                None => Body::Plain(String::new()),
                Some(text) if text.len() > diff::MAX_BYTES => Body::Absent("it is too long to show".into()),
                Some(text) => {
                    note = note.or(text.is_empty().then(|| "only a Secret's value in it changes".into()));
                    Body::Plain(text)
                }
            },
        };
        let [held, refusal, note] =
            [held, refusal, note].map(|text| text.map(|text| shortened(&redactor.text(&text), REMARK_BYTES)));
        let (Kind { api_version, kind }, ChildKey { server, id, .. }) = (kind, key);
        let refusal = refusal.map(Body::Plain);
        let change = Change {
            verb,
            api_version,
            kind,
            namespace: id.namespace,
            name: id.name,
            server,
            held,
            refusal,
            note,
            body,
        };
        Some((change, before["metadata"]["uid"].as_str().map(Into::into)))
    }
}

impl Leftover<'_> {
    /// Whether it stays undone until somebody acts. Waiting is part of any rollout, so it counts only in a parent that
    /// is stuck.
    pub fn is_lasting(&self, is_stuck: bool) -> bool {
        match &self.result {
            StepResult::Refused(_) => true,
            StepResult::Held(held) => held.hold != Hold::PluginWaits,
            StepResult::Waiting(_) => is_stuck && (self.key.patch.is_none() || self.child.is_some()),
            _ => false,
        }
    }

    /// Worked out with no server, which has refused it or was not asked.
    pub fn unmade(&self, family: &Family, notices: &[Notice]) -> Option<Unmade> {
        let unnamed = |why: &str| why.strip_prefix(&format!("{}: ", self.key)).unwrap_or(why).to_owned();
        let refusal = if let StepResult::Refused(why) = &self.result { Some(unnamed(why)) } else { None };
        let held = match &self.result {
            StepResult::Held(held) => {
                let notice = notices.iter().find(|notice| notice.hold == held.hold);
                Some(notice.map_or_else(|| held.hold.cause(), |notice| notice.message.clone()))
            }
            StepResult::Waiting(why) | StepResult::Unavailable(why) => Some(unnamed(why)),
            _ => None,
        };
        let (verb, after) = match (self.wanted, self.child) {
            (Some(wanted), _) if matches!(wanted.mode, Mode::Keep | Mode::Release) => return None,
            (Some(wanted), Some(target)) if wanted.sets_fields() => {
                (Verb::Update, Write::Merge(wanted.manifest.clone()).applied_to(&target.value))
            }
            _ if self.key.patch.is_some() => (Verb::Update, Value::Null),
            (Some(wanted), Some(child)) if wanted.stays() => {
                let applied = child.object.applied_fields(&family.manager()).unwrap_or_default();
                (Verb::Update, wanted.result_for(child, &applied))
            }
            (Some(wanted), None) if wanted.stays() => (Verb::Create, wanted.manifest.clone()),
            _ => (Verb::Prune, Value::Null),
        };
        let before = self.child.map(|child| child.value.clone()).unwrap_or_default();
        let kind = self.wanted.map_or_else(|| Kind::of(&before), |wanted| wanted.resource.kind.clone());
        Some(Unmade { before, after, held, refusal, ..Unmade::new(self.key.clone(), kind, verb) })
    }
}

/// Masked and in order, each with the UID of its object if that exists. Of two for one object, the first counts. A viewer
/// reads what would be pruned by itself, so that has a diff only `with_pruned`.
pub fn changes(unmade: Vec<Unmade>, mut secrets: Secrets, with_pruned: bool) -> Vec<(Change, Option<String>)> {
    let mut by_key = BTreeMap::new();
    for each in unmade {
        secrets.learn_within(&each.before);
        secrets.learn_within(&each.after);
        by_key.entry(each.key.clone()).or_insert(each);
    }
    let redactor = secrets.redactor(Way::Mask);
    let mut changes: Vec<_> = by_key.into_values().filter_map(|each| each.shown(&redactor, with_pruned)).collect();
    changes.sort_by_key(|(change, _)| change.verb);
    changes
}

/// The children whose readers may see an object that does not exist yet: one of its kind in its namespace, or else one
/// of each other kind there. True with the former.
pub fn siblings(change: &Change, family: &Family) -> (Vec<Keyholder>, bool) {
    let new = change.key();
    let mut by_kind = BTreeMap::new();
    for (key, child) in &family.children {
        if key.server == new.server && key.id.namespace == new.id.namespace && !child.object.deleting {
            let holder = || Keyholder { id: Some(key.id.clone()), uid: child.object.uid.to_string() };
            by_kind.entry((&key.id.group, &key.id.kind)).or_insert_with(holder);
        }
    }
    match by_kind.remove(&(&new.id.group, &new.id.kind)) {
        Some(alike) => (vec![alike], true),
        None => (by_kind.into_values().take(MAX_SIBLINGS).collect(), false),
    }
}
