//! Destroying needs evidence. Every deletion of a child asks `Evidence::permits` first.

use std::collections::HashSet;

use super::{Child, ChildKey, ChildTag};
use crate::interface::options::Fate;
use crate::{Kind, json};

/// Why a child, or some of its fields, would go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The plugin no longer returns it.
    Dropped,
    /// The plugin returns it in `delete` mode.
    Asked {
        adopts: bool,
    },
    /// An immutable field changes. With the object's `whenDropped`.
    Recreate(Option<Fate>),
    /// The plugin returns it with fewer fields than were applied.
    FieldsDropped,
    /// Among those are keys of a Secret, which may have no other copy, or they are a patch's.
    KeysDropped,
    ParentDeleted,
}

/// Why it stays.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hold {
    /// Nothing shows that the plugin's previous digest or config would have deleted it too.
    PluginChanged,
    /// The call could not see this.
    Unseen(String),
    CascadeUnknown,
    /// This child of another parent would go with it.
    InUse(String),
    HoldsData,
    EarlierParent,
    PluginWaits,
    /// The Reconciler's grants no longer cover it.
    OutOfReach,
    /// The parent was deleted with `--cascade=orphan`.
    Orphaned,
}

/// What a parent's deletion asked for its children.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cascade {
    Delete,
    Orphan,
    Unknown,
}

/// The children whose deletion may follow from nothing but a change of plugin.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Suspects {
    #[default]
    None,
    Only(HashSet<ChildTag>),
    /// The plugin is new to this parent, so all that it has not written itself.
    NotWrittenBy(String),
}

/// All that a decision to delete rests on, other than the child itself.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The plugin returned no objects, and a reason to come back.
    pub waits: bool,
    /// A read of the call's that got no answer. The plugin was told so.
    pub failed_read: Option<String>,
    /// The APIs that were missing from the call's discovery. The plugin was not told.
    pub partial_discovery: Option<String>,
    pub suspects: Suspects,
    /// With the time of the parent's deletion.
    pub cascade: Option<(Cascade, String)>,
    /// The holds that a user has lifted, each from the child of one UID.
    pub approved: HashSet<(Box<str>, Hold)>,
}

impl Suspects {
    pub fn include(&self, key: &ChildKey, child: &Child) -> bool {
        match self {
            Self::None => false,
            Self::Only(tags) => tags.contains(&key.tag()),
            Self::NotWrittenBy(revision) => child.stamp.as_ref().is_none_or(|stamp| stamp.by != *revision),
        }
    }
}

impl Evidence {
    /// An approval lifts one hold. Any other still stands.
    pub fn unless_approved(&self, hold: Hold, child: &Child) -> Result<(), Hold> {
        if self.approved.contains(&(child.object.uid.clone(), hold.clone())) { Ok(()) } else { Err(hold) }
    }

    pub fn permits(&self, cause: Cause, key: &ChildKey, child: &Child) -> Result<(), Hold> {
        let hold_if = |applies: bool, hold: Hold| if applies { self.unless_approved(hold, child) } else { Ok(()) };
        let is_dropped = cause == Cause::Dropped;
        let is_unasked = matches!(cause, Cause::Recreate(fate) if fate != Some(Fate::Delete));
        let needs_a_child = matches!(cause, Cause::Dropped | Cause::ParentDeleted | Cause::Asked { adopts: false });
        hold_if(child.inherited && needs_a_child, Hold::EarlierParent)?;
        hold_if(is_dropped && child.mark.left_when_dropped, Hold::HoldsData)?;
        hold_if(is_unasked && Kind::of(&child.value).holds_data(), Hold::HoldsData)?;

        if let Some((cascade, since)) = &self.cascade {
            // What a plugin makes while it finalizes is not what the user spoke of.
            let was_there = json::text(&child.value["metadata"]["creationTimestamp"]) <= since.as_str();
            let is_covered = was_there && !matches!(cause, Cause::FieldsDropped | Cause::KeysDropped);
            hold_if(is_covered && *cascade == Cascade::Orphan, Hold::Orphaned)?;
            return hold_if(is_covered && *cascade == Cascade::Unknown, Hold::CascadeUnknown);
        }
        let failed_read = self.failed_read.iter().filter(|_| is_dropped || cause == Cause::KeysDropped);
        for unseen in self.partial_discovery.iter().chain(failed_read) {
            self.unless_approved(Hold::Unseen(unseen.clone()), child)?;
        }
        hold_if(is_dropped && self.waits, Hold::PluginWaits)?;
        hold_if(cause != Cause::FieldsDropped && self.suspects.include(key, child), Hold::PluginChanged)
    }
}

#[cfg(test)]
mod tests;
