//! One pass over one parent: what it is to do, and how it ends.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Setup;
use super::controller::Shared;
use super::journal::Journal;
use super::memory::{Memory, jittered};
use super::parent::Parent;
use super::queue::{Job, Next, Trigger, Triggers};
use super::review::Clearance;
use super::summary::Summary;
use super::verdict::{Outlook, Stop, Verdict};
use wasmop_model::children::Cascade;
use wasmop_model::children::ChildTag;
use wasmop_cluster::Address;
use wasmop_model::Object;
use wasmop_model::marks;
use crate::effects::Dependencies;
use crate::effects::World;
use wasmop_model::interface::Event;
use wasmop_model::reconciler::ReconcilerMode;
use wasmop_model::json;
use crate::metrics;

const PAUSED_POLL: Duration = Duration::from_secs(10);
/// A shorter requeue counts as a repeat, and is slowed if it goes on.
const AT_ONCE: Duration = Duration::from_millis(100);

pub struct Pass<'a> {
    pub controller: &'a Shared,
    pub setup: &'a Arc<Setup>,
    pub memory: &'a mut Memory,
    pub triggers: Triggers,
    pub parent: Parent,
    /// As the pass found it. None without a status subresource, where every status write moves it.
    pub generation: Option<i64>,
    pub world: Arc<World>,
    pub journal: Journal,
    /// The plugin's fields, where the host writes the status.
    pub status: Option<Value>,
    pub events: Vec<Event>,
    pub called: bool,
    /// Something has changed that the plugin or the plan has not seen.
    pub again: bool,
    pub requeue: Option<Duration>,
    /// When a disputed child may be written again.
    pub retry_in: Option<Duration>,
    pub clearance: Clearance,
    /// The children whose deletion may still follow from a change of plugin alone, once that is known.
    pub suspects_left: Option<Vec<ChildTag>>,
    /// The content of the parent when it was last found edited.
    last_edit: Option<u64>,
    began: Instant,
}

/// With no verdict, the parent's conditions stay as they are.
pub type Ending = Result<Option<Verdict>, Stop>;

pub async fn run(
    controller: &Shared,
    setup: &Arc<Setup>,
    clearance: Clearance,
    cancel: CancellationToken,
    job: &mut Job,
) -> Next {
    let Job { key, triggers, memory } = job;
    // A child with a wrong label can name another shard's parent.
    let Some(watch) = controller.watch_of(&key.0).filter(|_| setup.shard.holds(&key.0, &key.1)) else {
        return Next::Never;
    };
    let retired = controller.retired.load(Ordering::Relaxed);
    let parent = match watch.get(&key.0, &key.1) {
        Some(object) if is_old_news(object.version, object.content, *triggers, memory) => return Next::AsPlanned,
        Some(object) => Parent::new(watch, object),
        // Leaving a filtered watch is not being deleted.
        None if setup.spec.target.is_filtered()
            && (!memory.uid.is_empty() || !triggers.are_among(&[Trigger::Child, Trigger::Read])) =>
        {
            match watch.connection().get(Address::new(watch.resource(), &key.0, &key.1)).await {
                Ok(Some(live)) => Parent::new(watch, Arc::new(Object::new(&watch.resource().kind, live, false))),
                Ok(None) => return Next::Never,
                Err(_) => return retry(memory),
            }
        }
        None => return Next::Never,
    };
    if memory.uid != parent.object.uid {
        **memory = Memory::for_parent(parent.object.uid.clone());
        memory.missed_deletion = parent.object.deleting && triggers.has(Trigger::Start);
    }
    memory.note_content(parent.object.content);
    memory.forget_quiet_children();
    if parent.object.deleting && (triggers.has(Trigger::Orphaned) || parent.has_finalizer("orphan")) {
        memory.cascade = Some(Cascade::Orphan);
    }

    let (queue, wake) = (Arc::downgrade(&controller.queue), key.clone());
    let dependencies =
        Dependencies::new(Arc::new(move |_| drop(queue.upgrade().inspect(|queue| queue.add(&wake, Trigger::Read)))));
    let selected = !retired && setup.spec.target.selects(&parent.stored);
    let mut world = World::new(setup.reach.clone(), parent.id.clone(), dependencies);
    (world.cancel, world.log_rate) = (cancel, Some(controller.log_rate.clone()));
    let mut pass = Pass::new(controller, setup, memory, parent, *triggers, world);
    pass.journal.observing &= !retired;
    pass.clearance = clearance;
    let ending = pass.proceed(selected, retired).await;
    let (next, summary) = pass.end(ending, selected).await;
    if let Some(summary) = summary.filter(|_| selected) {
        controller.summaries.set(key, Some(summary));
    }
    // Writing to a parent that has left the watch put it back in the cache, where no event would remove it.
    let has_left = |cached: &Arc<Object>| !selected && !setup.spec.target.matches_labels(&cached.value());
    watch.get(&key.0, &key.1).filter(has_left).inspect(|cached| watch.forget(cached));
    next
}

/// Our own write, or somebody's change of status while we are backing off.
fn is_old_news(version: u64, content: u64, triggers: Triggers, memory: &Memory) -> bool {
    triggers.are_among(&[Trigger::Parent, Trigger::Status])
        && content == memory.content
        && (version == memory.version || memory.failures > 0)
}

fn retry(memory: &mut Memory) -> Next {
    memory.failures = memory.failures.saturating_add(1);
    Next::After(memory.retry_delay(), Trigger::Retry)
}

impl<'a> Pass<'a> {
    pub fn new(
        controller: &'a Shared,
        setup: &'a Arc<Setup>,
        memory: &'a mut Memory,
        parent: Parent,
        triggers: Triggers,
        world: World,
    ) -> Self {
        Self {
            world: Arc::new(world),
            journal: Journal::new(setup, &parent.id, triggers, setup.observes()),
            generation: parent.stored["metadata"]["generation"].as_i64().filter(|_| parent.watch.resource().has_status),
            triggers,
            controller,
            setup,
            memory,
            parent,
            status: None,
            events: Vec::new(),
            called: false,
            again: false,
            requeue: None,
            retry_in: None,
            clearance: Clearance::default(),
            suspects_left: None,
            last_edit: None,
            began: Instant::now(),
        }
    }

    async fn proceed(&mut self, selected: bool, retired: bool) -> Ending {
        // A watch that has failed shows the past.
        if let Some(error) = self.parent.watch.failure() {
            self.parent.watch.synced(Some(&self.world.dependencies.listener)).await.ok();
            return Err(Stop::Failed(Verdict::new(Outlook::Failed, "ClusterUnavailable", error.to_string())));
        }
        let paused = self.parent.is_paused();
        match self.setup.spec.mode {
            _ if retired => self.let_go(true).await,
            ReconcilerMode::Suspended => Ok(None),
            _ if !selected && paused && self.setup.spec.target.prune_unselected => {
                // It has left the watch, so nothing would tell us when it is resumed.
                self.requeue = Some(PAUSED_POLL);
                Ok(Some(Verdict::new(Outlook::Unready, "Paused", "")))
            }
            _ if !selected => self.let_go(false).await,
            _ if paused => Ok(Some(Verdict::new(
                Outlook::Unready,
                "Paused",
                format!("remove the annotation {} to resume", marks::PAUSED),
            ))),
            _ if self.parent.object.deleting => self.finalize().await,
            _ => self.converge().await,
        }
    }

    /// Ends the pass if its Reconciler was suspended or removed, or its parent paused. Any edit of the
    /// parent may take back a deletion.
    pub fn check_still_wanted(&mut self, is_about_to_delete: bool) -> Result<(), Stop> {
        let ours = &self.parent.object;
        let is_edited = |cached: &Arc<Object>| cached.version > ours.version && cached.content != ours.content;
        let edited = self.parent.watch.get(&ours.namespace, &ours.name).filter(is_edited);
        let is_unwanted = edited.is_some_and(|edited| {
            let is_news = self.last_edit.replace(edited.content) != Some(edited.content);
            is_about_to_delete || is_news && Parent::new(&self.parent.watch, edited).is_paused()
        });
        if self.world.cancel.is_cancelled() || is_unwanted && !self.journal.observing {
            Err(Stop::Interrupted)
        } else {
            Ok(())
        }
    }

    pub fn mask(&self, text: &str) -> String {
        self.world.secrets.lock().mask(text)
    }

    async fn end(&mut self, ending: Ending, selected: bool) -> (Next, Option<Summary>) {
        let reported = match ending {
            Ok(verdict) => self.report(verdict, selected).await,
            Err(Stop::Failed(verdict)) => {
                self.parent.discard_draft();
                self.report(Some(verdict), selected).await
            }
            stale => stale,
        };
        if self.called {
            self.memory.dependencies = [Some(self.world.dependencies.clone()), None];
        } else {
            self.memory.dependencies[1] = Some(self.world.dependencies.clone());
        }
        let verdict = match reported {
            Ok(verdict) => verdict,
            Err(Stop::Stale(_)) if self.has_parent_moved().await => {
                self.again = true;
                None
            }
            Err(Stop::Interrupted) => {
                self.again = true;
                None
            }
            Err(Stop::Stale(verdict) | Stop::Failed(verdict)) => Some(self.presentable(verdict)),
        };
        let held = [marks::cleanup_finalizer, marks::plugin_finalizer]
            .iter()
            .any(|name| self.parent.has_finalizer(&name(&self.setup.name)));
        self.controller.holds_finalizers.fetch_or(held, Ordering::Relaxed);
        (self.memory.version, self.memory.content) = (self.parent.object.version, self.parent.object.content);
        self.log(verdict.as_ref());
        if !selected && verdict.is_none() && !self.again {
            return (Next::Never, None);
        }
        let next = self.next(verdict.as_ref());
        if self.journal.observing {
            self.note_what_is_unknown(verdict.as_ref());
        }
        let summary = (verdict.is_some() || !self.again).then(|| Summary {
            ready: verdict.as_ref().is_some_and(|verdict| verdict.outlook == Outlook::Ready),
            failed: verdict.as_ref().is_some_and(Verdict::is_failure),
            wellness: self.wellness(verdict.as_ref()),
            trial: self.trial_summary(verdict.as_ref()),
            deleting_since: json::text(&self.parent.stored["metadata"]["deletionTimestamp"])
                .parse()
                .ok()
                .filter(|_| verdict.is_some()),
            wave_waiting_since: self.memory.wave_waiting_since.filter(|_| self.called),
            pending: std::mem::take(&mut self.journal.pending).iter().map(|line| self.mask(line)).collect(),
            held: if self.journal.observing { Vec::new() } else { self.memory.held.clone() },
            reviewed: self.conclude_review(),
        });
        (next, summary)
    }

    /// Asks the server, and so brings the cache up to date.
    pub async fn has_parent_moved(&self) -> bool {
        self.parent
            .fetch_again()
            .await
            .is_ok_and(|now| now.is_none_or(|now| now.object.version != self.parent.object.version))
    }

    fn log(&self, verdict: Option<&Verdict>) {
        let (reconciler, parent, trigger) =
            (&self.setup.name, self.parent.id.short(), tracing::field::display(self.triggers));
        let failure = verdict.filter(|verdict| verdict.is_failure());
        metrics::count_pass(reconciler, self.began.elapsed(), failure.map(|failure| &*failure.reason));
        match failure {
            Some(Verdict { reason, message, .. }) => {
                tracing::warn!(reconciler, parent, trigger, reason, cause = message, "reconcile failed")
            }
            None => tracing::debug!(reconciler, parent, trigger, "reconciled"),
        }
    }

    fn next(&mut self, verdict: Option<&Verdict>) -> Next {
        let again = !self.journal.observing && (self.again || self.requeue.is_some_and(|delay| delay < AT_ONCE));
        self.memory.repeats = if again { self.memory.repeats.saturating_add(1) } else { 0 };
        let resync = (jittered(self.setup.spec.resync()), Trigger::Resync);
        let retry = match verdict.map(|verdict| verdict.outlook) {
            Some(Outlook::Failed) => {
                self.memory.failures = self.memory.failures.saturating_add(1);
                Some((self.memory.retry_delay(), Trigger::Retry))
            }
            Some(_) => {
                self.memory.failures = 0;
                None
            }
            None => None,
        };
        let requeue = self.requeue.filter(|delay| *delay >= AT_ONCE).map(|delay| (delay, Trigger::Requeue));
        let repeat = again.then(|| (self.memory.repeat_delay(), Trigger::Again));
        let (delay, trigger) = [repeat, retry, requeue, self.retry_in.map(|delay| (delay, Trigger::Retry))]
            .into_iter()
            .flatten()
            .fold(resync, |soonest, other| if other.0 < soonest.0 { other } else { soonest });
        Next::After(delay, trigger)
    }
}
