//! Which finalizers a parent has of ours, and which it should have.

use std::collections::BTreeSet;

use serde_json::Value;

use super::parent::Parent;
use super::policy::Policy;
use crate::children::{Family, Wanted};
use crate::marks::{self, Mark};
use crate::{Declaration, Kind, json};

/// What comes off a parent once all else of a pass is written.
#[derive(Debug, PartialEq)]
pub struct Release {
    pub finalizers: Vec<String>,
    /// Its children in `create` mode were pruned, so they are made again if it is selected again.
    pub forgets_created: bool,
}

/// The children that go with their parent, as they are and as they are about to be.
fn going<'a>(family: &'a Family, wanted: &'a [Wanted]) -> impl Iterator<Item = (&'a Mark, bool)> + Clone {
    let wanted = wanted.iter().filter(|wanted| wanted.makes_a_child());
    let wanted = wanted.map(|wanted| (&wanted.mark, wanted.resource.kind.holds_data()));
    let live = family.children.values().filter(|child| !child.inherited);
    let live = live.map(|child| (&child.mark, Kind::of(&child.value).holds_data()));
    wanted.chain(live).filter(|(mark, _)| !mark.left_when_parent_deleted)
}

/// Those that the plugin declares, and those that were added for it, perhaps under an earlier name.
pub fn removable(parent: &Parent, policy: Policy) -> Vec<String> {
    let mut names = policy.plugin.map(Declaration::finalizers).unwrap_or_default();
    for fields in parent.object.patched_fields(&policy.manager()) {
        let entries = json::fields(&fields["f:metadata"]["f:finalizers"]);
        let added = entries.filter_map(|(entry, _)| serde_json::from_str::<String>(entry.strip_prefix("v:")?).ok());
        names.extend(added.filter(|name| !marks::is_reserved(name)));
    }
    names
}

/// The finalizers on the parent that its plugin answers for.
pub fn of_plugin(parent: &Parent, policy: Policy) -> Vec<String> {
    let names = removable(parent, policy).into_iter().chain([marks::plugin_finalizer(policy.reconciler)]);
    names.filter(|name| parent.has_finalizer(name)).collect::<BTreeSet<_>>().into_iter().collect()
}

fn will_be_finalized(parent: &Value, policy: Policy) -> bool {
    let declared = policy.plugin.into_iter().flat_map(Declaration::finalizers);
    declared.chain([marks::plugin_finalizer(policy.reconciler)]).any(|name| marks::has_finalizer(parent, &name))
}

pub fn any_is_ours(parent: &Value, policy: Policy) -> bool {
    marks::has_finalizer(parent, &marks::cleanup_finalizer(policy.reconciler)) || will_be_finalized(parent, policy)
}

pub fn set_for_plugin(parent: &mut Value, plugin: &Declaration, reconciler: &str) {
    let default_name = marks::plugin_finalizer(reconciler);
    let name = plugin.options.finalizer.as_ref().unwrap_or(&default_name);
    marks::set_finalizer(parent, &default_name, plugin.finalizes && *name == default_name);
    if plugin.finalizes {
        marks::set_finalizer(parent, name, true);
        // None can be added once deletion has begun, and finalizing may make children.
        marks::set_finalizer(parent, &marks::cleanup_finalizer(reconciler), true);
    }
}

/// Whether the garbage collector would delete a child too early, or with no look at what is in it.
pub fn must_order_deletion(parent: &Parent, family: &Family, wanted: &[Wanted], policy: Policy) -> bool {
    let mut going = going(family, wanted);
    will_be_finalized(&parent.value, policy)
        || going.clone().map(|(mark, _)| mark.wave).collect::<BTreeSet<_>>().len() > 1
        || going.any(|(_, holds_data)| holds_data)
}

/// Whether the garbage collector alone would not clean up rightly, so that the host must hold the parent.
pub fn needs_cleanup(family: &Family, wanted: &[Wanted], policy: Policy) -> bool {
    let patches = wanted.iter().filter(|wanted| wanted.sets_fields()).map(|wanted| &wanted.key);
    patches.chain(family.patched.keys()).any(|key| !family.is_parent(key))
        || policy.spec.target.prune_unselected
        || policy.plugin.is_some_and(|plugin| plugin.finalizes)
        || wanted.iter().any(|wanted| wanted.makes_a_child() && wanted.options.hold)
        || family.children.values().any(|child| child.is_held())
        || going(family, wanted).any(|(mark, _)| !mark.owned || family.orders_deletion)
}
