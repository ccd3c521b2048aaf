//! Every write of a pass that its result alone decides. What depends on how these went is in the report.

use super::answer::Answer;
use super::check::Desired;
use super::decision::Decision;
use super::history::History;
use super::parent::Parent;
use super::parent_edit::Edited;
use super::parent_edit::ParentEdit;
use super::policy::Policy;
use super::results::Executed;
use super::snapshot::Snapshot;
use super::unmade::Leftover;
use super::verdict::{Stop, Verdict};
use super::witness::Witness;
use super::{finalizers, review};
use crate::children::record::Created;
use crate::children::{self, Circumstances, Evidence, Pruning, Step, Wanted};
use crate::interface::StatusWriter;
use crate::interface::options::Action;
use crate::masking::Secrets;
use crate::message::shortened;
use crate::{action, json, marks};

const REFUSAL_BYTES: usize = 1000;

/// The parent's edit comes first, so that a crash finds every child again.
pub struct Plan<'a> {
    pub parent: ParentEdit,
    /// In the order in which they are taken.
    pub children: Vec<(Step<'a>, Decision)>,
    /// A write is made only if those before it were.
    pub sequential: bool,
    /// Why no child may be written, if that is so.
    pub refusal: Option<Verdict>,
    /// What its deletions rest on.
    pub evidence: Evidence,
}

/// A plan that has been carried out.
pub struct Outcome<'a> {
    pub edited: Edited,
    /// The steps that were reached, each with how it went.
    pub taken: Vec<(Step<'a>, Decision, Executed)>,
    /// Why the others were not.
    pub stop: Option<Stop>,
    pub evidence: Evidence,
}

impl<'a> Outcome<'a> {
    /// The steps that were not carried out.
    pub fn leftovers(&self) -> Vec<Leftover<'a>> {
        let left = self.taken.iter().filter(|(.., executed)| !executed.result.is_carried_out());
        let leftover = |(step, _, executed): &(Step<'a>, Decision, Executed)| Leftover {
            key: step.key,
            wanted: step.wanted,
            child: step.child,
            result: executed.result.clone(),
        };
        left.map(leftover).collect()
    }
}

/// All that is decided from, other than the plugin's result.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub parent: &'a Parent,
    pub snapshot: &'a Snapshot,
    pub policy: Policy<'a>,
}

impl Inputs<'_> {
    /// Brings back a record that was lost.
    pub fn edit_record(self) -> ParentEdit {
        let mut edit = ParentEdit::of(self.parent);
        self.snapshot.record.write(&mut edit.draft, self.policy.reconciler);
        edit
    }

    /// What is written before the plugin is called, and the action that the call is to take.
    pub fn edit_before_call(self) -> (ParentEdit, Option<Action>) {
        let mut edit = self.edit_record();
        let Some(plugin) = self.policy.plugin else { return (edit, None) };
        // The call may make something outside the cluster.
        if !self.parent.object.deleting {
            finalizers::set_for_plugin(&mut edit.draft, plugin, self.policy.reconciler);
        }
        // Where Reconcilers share a parent, an action is for one that has some.
        let takes_actions = !plugin.options.actions.is_empty() || plugin.status_writer != StatusWriter::Nobody;
        if !takes_actions || self.snapshot.unobserved.is_some() {
            return (edit, None);
        }
        let action = action::pending(&mut edit.draft, &plugin.options.actions);
        (edit, action)
    }

    /// Notes the children's places, and holds the parent if they need that. `spare_namespace` is for the witness of a
    /// parent that has none.
    pub fn edit_before_children(
        self,
        desired: &Desired,
        answer: &Answer,
        history: &History,
        secrets: &Secrets,
        spare_namespace: &str,
    ) -> ParentEdit {
        let Self { parent, snapshot, policy } = self;
        let (family, mut edit) = (&snapshot.family, self.edit_record());
        if !parent.object.deleting && finalizers::needs_cleanup(family, &desired.wanted, policy) {
            marks::set_finalizer(&mut edit.draft, &marks::cleanup_finalizer(policy.reconciler), true);
        }
        // A plugin's own status, and all that goes with it, is stored before any object is written.
        if policy.status_writer() == StatusWriter::Plugin {
            self.add_plugins_changes(&mut edit, answer, history, secrets);
        }
        let has_children = family.at_stake().next().is_some() || !desired.wanted.is_empty();
        let lacks_witness = snapshot.has_lost_witness || Witness::noted_on(parent, policy.reconciler).is_none();
        let may_get_one = !parent.object.deleting && !policy.preview && !history.witness_refused;
        if has_children && lacks_witness && may_get_one && finalizers::any_is_ours(&edit.draft, policy) {
            edit.new_witness = Some(Witness::new(family, spare_namespace));
        }
        edit.dismiss_witness(parent, policy, history.cascade);
        edit
    }

    /// The plugin's patch, its answer to an action, and its status if it writes its own.
    pub(super) fn add_plugins_changes(
        self,
        edit: &mut ParentEdit,
        answer: &Answer,
        history: &History,
        secrets: &Secrets,
    ) {
        if let Some(patch) = answer.patch.as_ref().filter(|patch| history.fruitless_patch.as_ref() != Some(patch)) {
            edit.merge_plugins_patch(patch.clone(), self.policy.reconciler);
        }
        if self.policy.status_writer() == StatusWriter::Plugin
            && let Some(status) = &answer.status
        {
            edit.set_status(status.clone(), self.policy);
        }
        if let Some(id) = &answer.action {
            let refused = answer.options.refuse_action.as_ref().map(|why| shortened(&secrets.mask(why), REFUSAL_BYTES));
            action::answer(&mut edit.draft, id, refused, self.policy.plugin.map(|plugin| &plugin.options));
        }
    }

    /// What is known apart from any call.
    pub(super) fn evidence_without_call(self, history: &History) -> Evidence {
        let since = json::text(&self.parent.value["metadata"]["deletionTimestamp"]).to_owned();
        let cascade = history.cascade.filter(|_| self.snapshot.family.deleting).map(|cascade| (cascade, since));
        Evidence { cascade, approved: history.approved.clone(), ..Evidence::default() }
    }

    pub fn evidence(self, answer: &Answer, history: &History) -> Evidence {
        Evidence {
            waits: answer.waits(),
            failed_read: answer.failed_read.clone(),
            partial_discovery: answer.partial_discovery.clone(),
            suspects: review::suspects(&self.snapshot.family, history, self.policy),
            ..self.evidence_without_call(history)
        }
    }

    pub fn prunes(self, answer: &Answer) -> bool {
        answer.prunes() && !self.snapshot.family.deleting
    }

    pub(super) fn created(self) -> Result<Created, Verdict> {
        Created::read(&self.parent.value, self.policy.reconciler).map_err(Verdict::invalid_record)
    }

    /// Whether the children must get no owner reference. See `Family::orders_deletion`.
    pub fn orders_deletion(self, wanted: &[Wanted]) -> bool {
        finalizers::must_order_deletion(self.parent, &self.snapshot.family, wanted, self.policy)
    }

    /// What is to happen to each child. They outlive the parent's edit, so `snapshot` is given again.
    pub fn steps<'s>(
        self,
        snapshot: &'s Snapshot,
        desired: &'s Desired,
        answer: &Answer,
        evidence: &Evidence,
        history: &mut History,
    ) -> Result<Vec<Step<'s>>, Verdict> {
        let pruning = if self.prunes(answer) { Pruning::Dropped } else { Pruning::None };
        let circumstances = Circumstances {
            pruning,
            withdrawal: pruning,
            refused: &history.refused,
            created: &self.created()?,
            past: &history.past,
            preview: self.policy.preview,
            evidence,
            unserved: &desired.unserved,
        };
        let steps = children::plan(&desired.wanted, &snapshot.family, &circumstances);
        history.note_waves(&steps);
        history.check_for_runaway(&steps, self.policy.triggers)?;
        Ok(steps)
    }
}
