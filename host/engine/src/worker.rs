//! One job from the queue: finding its parent, running the pass, and noting how it went.

use std::sync::Arc;
use std::time::Instant;

use wasmop_model::children::Hold;
use wasmop_model::message::shortened;
use wasmop_model::pass::{Clearance, History, Next, Parent, Policy, Report, State, Task, Trigger, Verdict, pending};
use wasmop_model::reconciler::FailedParent;
use wasmop_model::{Object, json, marks};

use crate::effects::World;
use crate::metrics::{self, ParentStatus};
use crate::pass::{self, ChildWatches, Context, Ended, Journal, Watched};
use crate::queue::Job;
use crate::rollout::{RolloutHealth, held_for_approval};
use crate::setup::Setup;
use crate::summary::{Summary, TrialSummary};

const ACCOUNT_BYTES: usize = 500;
const CAUSE_BYTES: usize = 300;

pub struct Worker<'a> {
    pub setup: &'a Arc<Setup>,
    pub clearance: &'a Clearance,
    pub parents: Watched,
    pub child_watches: &'a ChildWatches,
    /// The Reconciler has been removed, so no parent is selected any more.
    pub is_retired: bool,
}

pub struct Served {
    pub next: Next,
    pub summary: Option<Summary>,
    pub holds_finalizer: bool,
}

impl From<Next> for Served {
    fn from(next: Next) -> Self {
        Self { next, summary: None, holds_finalizer: false }
    }
}

impl Worker<'_> {
    /// `world` makes the one that the plugin is called in.
    pub async fn serve(mut self, job: &mut Job, world: impl FnOnce(&Parent) -> World) -> Served {
        let (setup, began) = (self.setup, Instant::now());
        let parent = match self.find_parent(job).await {
            Ok(parent) => parent,
            Err(next) => return next.into(),
        };
        job.memory.begin_pass(&parent, job.triggers);
        // Finalizers from when it was active must really come off.
        if setup.observes() && !self.is_retired {
            self.parents.connection = self.parents.connection.dry_run();
        }
        let policy = setup.policy(self.clearance, job.triggers, &self.parents.connection);
        let is_selected = !self.is_retired && setup.spec.target.selects(&parent.value);
        let mut context = Context::new(setup, policy, world(&parent), self.parents, self.child_watches);
        context.finds_preview = !policy.preview;

        let mut ended = pass::run(&context, Task::of(&parent, policy, self.is_retired), parent, &mut job.memory).await;

        let (history, parent) = (&mut job.memory.history, &ended.parent);
        history.version = parent.object.version;
        history.content = parent.object.content;
        log(&ended, policy, began);
        // Writing to a parent that has left the watch put it back in the cache, where no event would remove it.
        if !is_selected
            && let Some(cached) = context.parents.watch.get(&parent.id.namespace, &parent.id.name)
            && !setup.spec.target.matches_labels(&cached.value())
        {
            context.parents.watch.forget(&cached);
        }
        let ours = [marks::cleanup_finalizer(&setup.name), marks::plugin_finalizer(&setup.name)];
        let holds_finalizer = ours.iter().any(|name| parent.has_finalizer(name));
        let Report { verdict, again, .. } = &ended.report;
        let is_final = verdict.is_some() || !again;
        let next = match is_selected || verdict.is_some() || *again {
            true => Next::after(&ended.report, history, policy),
            false => Next::Never,
        };
        let summary = (is_selected && is_final).then(|| summarize(&context, &mut ended, history));
        Served { next, summary, holds_finalizer }
    }

    async fn find_parent(&self, job: &mut Job) -> Result<Parent, Next> {
        let ((namespace, name), history) = (&job.key, &mut job.memory.history);
        let resource = self.parents.watch.resource();
        // A child with a wrong label can name another shard's parent.
        if !self.setup.shard.holds(namespace, name) {
            return Err(Next::Never);
        }
        if let Some(object) = self.parents.watch.get(namespace, name) {
            return if history.can_ignore(&object, job.triggers) {
                Err(Next::AsPlanned)
            } else {
                Ok(Parent::new(resource, object))
            };
        }
        // Leaving a filtered watch is not being deleted.
        let was_ours = !history.uid.is_empty() || !job.triggers.are_among(&[Trigger::Child, Trigger::Read]);
        if !self.setup.spec.target.is_filtered() || !was_ours {
            return Err(Next::Never);
        }
        match self.parents.get(&resource.kind.object(namespace, name)).await {
            Ok(Some(live)) => Ok(Parent::new(resource, Arc::new(Object::new(&resource.kind, live, false)))),
            Ok(None) => Err(Next::Never),
            Err(_) => Err(Next::retry(history)),
        }
    }
}

fn log(ended: &Ended, policy: Policy, began: Instant) {
    let (reconciler, parent) = (policy.reconciler, ended.parent.id.short());
    let trigger = tracing::field::display(policy.triggers);
    let failure = ended.report.verdict.as_ref().filter(|verdict| verdict.is_failure());
    metrics::count_pass(reconciler, began.elapsed(), failure.map(|failure| &failure.reason));
    match failure {
        Some(Verdict { reason, message, .. }) => {
            tracing::warn!(reconciler, parent, trigger, reason = reason.name(), cause = message, "reconcile failed");
        }
        None => tracing::debug!(reconciler, parent, trigger, "reconciled"),
    }
}

fn summarize(context: &Context, ended: &mut Ended, history: &mut History) -> Summary {
    let pending = if context.policy.preview { pending_lines(context, ended, history) } else { Vec::new() };
    let (Ended { report, parent, .. }, policy) = (ended, context.policy);
    let (verdict, revision) = (report.verdict.as_ref(), &policy.clearance.revision);
    let trial = policy.clearance.on_trial.then(|| {
        let trouble = verdict.filter(|verdict| verdict.state != State::Ready);
        let account = trouble.map(|trouble| format!("{}: {}: {}", parent.id, trouble.reason.name(), trouble.message));
        let is_known = report.suspects.is_some() || parent.object.deleting;
        Box::new(TrialSummary {
            held_prunes: is_known.then(|| held_for_approval(history).map_or(0, |notice| notice.children)),
            digest: context.setup.digest().into(),
            account: shortened(&account.unwrap_or_default(), ACCOUNT_BYTES),
        })
    });
    // What the pass found stands only once the plugin has seen what was written.
    if let Some(suspects) = report.suspects.take().filter(|_| !report.again && !policy.preview) {
        history.review = Some((revision.clone(), suspects));
    }
    let has_no_suspects =
        history.review.as_ref().is_some_and(|(reviewed, suspects)| reviewed == revision && suspects.is_empty());
    let deleting_since = json::text(&parent.value["metadata"]["deletionTimestamp"]).parse().ok();
    let is_untold = |verdict: &&Verdict| verdict.is_failure() && !policy.preview && !verdict.is_shown_on(&parent.value);
    let failure = verdict.filter(is_untold).map(|failure| FailedParent {
        namespace: parent.id.namespace.clone(),
        name: parent.id.name.clone(),
        reason: failure.reason.name().into(),
        message: shortened(&failure.message, ACCOUNT_BYTES),
    });
    let view = policy.plugin.and_then(|plugin| plugin.options.view.as_ref());
    Summary {
        status: ParentStatus::of(&parent.value, view, verdict),
        failure: failure.map(Box::new),
        ready: verdict.is_some_and(|verdict| verdict.state == State::Ready),
        failed: verdict.is_some_and(Verdict::is_failure),
        health: RolloutHealth::of(report, history, policy.clearance.on_trial),
        trial,
        deleting_since: deleting_since.filter(|_| verdict.is_some()),
        wave_waiting_since: history.wave_waiting_since.filter(|_| context.world.has_called()),
        pending,
        held: if policy.preview { Vec::new() } else { history.held.clone() },
        reviewed: (parent.object.deleting || has_no_suspects).then(|| revision.clone()),
    }
}

/// What becoming active would do, and why that may not be all. Each child's write is logged too.
fn pending_lines(context: &Context, ended: &Ended, history: &History) -> Vec<String> {
    let (parent, mut lines) = (&ended.parent.id, Vec::new());
    for write in &ended.withheld {
        let line = || pending::line(parent, write.verb.name(), &write.key, &write.before, &write.after);
        if write.key.id != *parent || !write.key.server.is_empty() || write.key.patch.is_some() {
            Journal { setup: context.setup, parent, triggers: context.policy.triggers }.would_write(write);
            lines.push(line());
        } else if !Object::changes(&pending::without_marks(&write.before), &pending::without_marks(&write.after))
            .is_empty()
        {
            lines.push(format!("{}; what the plugin does after that is not shown", line()));
        }
    }
    let mut unknown = |cause: String| lines.push(format!("{parent}: unknown, as {}", shortened(&cause, CAUSE_BYTES)));
    if let Some(failure) = ended.report.verdict.as_ref().filter(|verdict| verdict.is_failure()) {
        unknown(format!("the pass fails: {}", failure.message));
    }
    for notice in &history.held {
        if let Hold::Unseen(what) = &notice.hold {
            unknown(format!("deletions are held back: {what}"));
        }
    }
    let secrets = context.world.secrets.lock();
    lines.iter().map(|line| secrets.mask(line)).collect()
}
