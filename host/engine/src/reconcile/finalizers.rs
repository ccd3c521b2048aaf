//! Which finalizers a parent has of ours, and which it should have.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Described;
use super::pass::Pass;
use wasmop_model::children::Family;
use wasmop_model::children::Wanted;
use wasmop_model::Kind;
use wasmop_model::marks;
use wasmop_model::marks::Mark;
use wasmop_model::json;

/// The children that go with their parent, as they are and as they are about to be.
fn going<'a>(family: &'a Family, wanted: &'a [Wanted]) -> impl Iterator<Item = (&'a Mark, bool)> + Clone {
    let wanted = wanted.iter().filter(|wanted| wanted.makes_a_child());
    let wanted = wanted.map(|wanted| (&wanted.mark, wanted.resource.kind.holds_data()));
    let live = family.children.values().filter(|child| !child.inherited);
    let live = live.map(|child| (&child.mark, Kind::of(&child.value).holds_data()));
    wanted.chain(live).filter(|(mark, _)| !mark.left_when_parent_deleted)
}

impl Described {
    /// The finalizers that the plugin names, for the host or for users to add.
    pub fn declared_finalizers(&self) -> Vec<String> {
        self.options.finalizer.iter().chain(&self.options.user_finalizers).cloned().collect()
    }
}

impl Pass<'_> {
    /// Those that the plugin declares, and those that were added for it, perhaps under an earlier name.
    pub fn removable_finalizers(&self) -> Vec<String> {
        let mut names = self.setup.plugin.as_ref().map(|plugin| plugin.declared_finalizers()).unwrap_or_default();
        for fields in self.parent.object.patched_fields(&self.journal.manager) {
            let entries = json::fields(&fields["f:metadata"]["f:finalizers"]);
            let added = entries.filter_map(|(entry, _)| serde_json::from_str::<String>(entry.strip_prefix("v:")?).ok());
            names.extend(added.filter(|name| !marks::is_reserved(name)));
        }
        names
    }

    /// The finalizers on the parent that its plugin answers for.
    pub fn plugin_finalizers(&self) -> Vec<String> {
        let names = self.removable_finalizers().into_iter().chain([marks::plugin_finalizer(&self.setup.name)]);
        names.filter(|name| self.parent.has_finalizer(name)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn will_be_finalized(&self, parent: &Value) -> bool {
        let declared = self.setup.plugin.iter().flat_map(|plugin| plugin.declared_finalizers());
        declared.chain([marks::plugin_finalizer(&self.setup.name)]).any(|name| marks::has_finalizer(parent, &name))
    }

    pub fn answers_for_a_finalizer(&self, parent: &Value) -> bool {
        marks::has_finalizer(parent, &marks::cleanup_finalizer(&self.setup.name)) || self.will_be_finalized(parent)
    }

    pub fn set_plugin_finalizer(&mut self, plugin: &Described) {
        let (draft, default_name) = (&mut self.parent.draft, marks::plugin_finalizer(&self.setup.name));
        let name = plugin.options.finalizer.as_ref().unwrap_or(&default_name);
        marks::set_finalizer(draft, &default_name, plugin.finalizes && *name == default_name);
        if plugin.finalizes {
            marks::set_finalizer(draft, name, true);
            // None can be added once deletion has begun, and finalizing may make children.
            marks::set_finalizer(draft, &marks::cleanup_finalizer(&self.setup.name), true);
        }
    }

    /// Whether the garbage collector would delete a child too early, or with no look at what is in it.
    pub fn must_order_deletion(&self, family: &Family, wanted: &[Wanted]) -> bool {
        let mut going = going(family, wanted);
        self.will_be_finalized(&self.parent.draft)
            || going.clone().map(|(mark, _)| mark.wave).collect::<BTreeSet<_>>().len() > 1
            || going.any(|(_, holds_data)| holds_data)
    }

    /// Holds the parent if the garbage collector alone would not clean up rightly. The finalizer
    /// comes off only after a pass that found nothing to do.
    pub fn set_cleanup_finalizer(&mut self, family: &Family, wanted: &[Wanted], settled: bool) {
        let needed = self.setup.spec.target.prune_unselected
            || self.setup.plugin.as_ref().is_some_and(|plugin| plugin.finalizes)
            || wanted.iter().any(|wanted| wanted.makes_a_child() && wanted.options.hold)
            || family.children.values().any(|child| child.is_held())
            || going(family, wanted).any(|(mark, _)| !mark.owned || family.orders_deletion);
        if !self.parent.object.deleting && (needed || settled) {
            marks::set_finalizer(&mut self.parent.draft, &marks::cleanup_finalizer(&self.setup.name), needed);
        }
    }
}
