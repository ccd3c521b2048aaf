//! What the host remembers of a parent between passes. Losing it is safe: a restart does.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::held::{self, Notice, UNLISTED};
use super::parent::Parent;
use super::parent_edit::Edited;
use super::policy::Policy;
use super::results::{Executed, StepResult};
use super::snapshot::Snapshot;
use super::triggers::{Trigger, Triggers};
use super::verdict::{Reason, State, Verdict};
use crate::children::record::Record;
use crate::children::{Action, Cascade, ChildKey, ChildTag, Hold, Past, Step, patch};
use crate::interface::{Effect, Event, Mode, ObjectName, Outcome};
use crate::{Object, ObjectId, marks};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
const LONGEST_DAMPING: Duration = Duration::from_mins(1);
/// Writes to one child in quick succession that are not yet a fight.
const FREE_WRITES: u32 = 5;
const EVENT_BURST: u32 = 50;
const EVENT_INTERVAL: Duration = Duration::from_secs(10);
const QUIET: Duration = Duration::from_secs(10);
/// Passes in a row that each ask for another at once, as many waves do.
const FREE_REPEATS: u32 = 20;

#[derive(Default)]
pub struct History {
    pub uid: Box<str>,
    /// The parent as the last pass left it, so that our own writes trigger nothing.
    pub version: u64,
    pub content: u64,
    pub failures: u32,
    pub repeats: u32,
    /// Of its deletion, once that is known.
    pub cascade: Option<Cascade>,
    /// Its deletion began before this process watched it.
    pub missed_deletion: bool,
    pub witness_refused: bool,
    /// An object had a new child's name, so the others' names are looked up before the next write.
    pub found_a_name_taken: bool,
    /// The last record whose places could all be seen, in case the annotation is wiped.
    pub record: Option<Box<Record>>,
    /// The suspects that a revision of the plugin has left.
    pub review: Option<(Arc<str>, Vec<ChildTag>)>,
    pub held: Vec<Notice>,
    /// See `Evidence::approved`.
    pub approved: HashSet<(Box<str>, Hold)>,
    pub wave_waiting_since: Option<jiff::Timestamp>,
    pub past: HashMap<ChildTag, Past>,
    /// The objects that the last pass could not write.
    pub refused: HashSet<ChildTag>,
    pub churn: HashMap<ChildTag, Churn>,
    /// Children whose write got no answer, and may exist although no cache shows them yet.
    pub uncertain: Vec<ChildKey>,
    pub last_pass: Option<Vec<Outcome>>,
    /// What the last call left for the next, with the revision of the plugin that may read it.
    memo: Option<(Arc<str>, Box<str>)>,
    /// Hashes of what the parent's preview was made from, and of the annotation that this gave.
    pub preview: Option<(u64, Option<u64>)>,
    /// Hashes of the last pass's Events.
    events: Vec<u64>,
    runaway: (usize, u32),
    /// A patch that left the parent as it was, such as of a field that its CRD prunes.
    pub fruitless_patch: Option<Value>,
    /// When the Events sent so far will have been paid for.
    events_paid: Option<Instant>,
    /// The types of the conditions that the plugin last gave.
    pub conditions: Vec<String>,
}

/// Recent writes to one child.
pub struct Churn {
    writes: u32,
    last: Instant,
    /// Who keeps changing it.
    pub dispute: Option<String>,
}

fn doubling(steps: u32, longest: Duration) -> Duration {
    FIRST_DELAY.saturating_mul(1 << steps.min(20)).min(longest)
}

/// Up to a tenth longer, so that parents that started together drift apart.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 10.0)
}

impl History {
    pub fn retry_delay(&self) -> Duration {
        jittered(doubling(self.failures.saturating_sub(1), LONGEST_RETRY))
    }

    pub fn repeat_delay(&self) -> Duration {
        (Duration::from_millis(50) * self.repeats.saturating_sub(FREE_REPEATS)).min(LONGEST_DAMPING)
    }

    pub fn was_refused(&self, id: &ObjectId) -> bool {
        let is_it = |name: &ObjectName| {
            name.kind.kind == id.kind
                && name.name == id.name
                && name.namespace.as_deref().unwrap_or_default() == id.namespace
        };
        self.last_pass.iter().flatten().any(|outcome| outcome.effect == Effect::Refused && is_it(&outcome.name))
    }

    /// Pruning waits for a pass with nothing to create, and with a new name on every call none comes. That shows as
    /// the children that await pruning growing in number for several passes, each of which followed from the last.
    pub fn check_for_runaway(&mut self, steps: &[Step], triggers: Triggers) -> Result<(), Verdict> {
        let dropped =
            steps.iter().filter(|step| step.wanted.is_none() && matches!(step.action, Action::Wait(_))).count();
        let (before, passes) = self.runaway;
        let passes = if triggers.has(Trigger::Read) || dropped == 0 { 0 } else { passes + u32::from(dropped > before) };
        self.runaway = (dropped, passes);
        match steps.iter().find(|step| step.action == Action::Create && !step.repair) {
            Some(new) if passes > FREE_WRITES => {
                let cause = format!(
                    "the plugin returns a {} of a new name on every call; derive the name from the parent or its status",
                    new.key.id.kind
                );
                Err(Verdict::new(State::Stalled, Reason::InvalidResult, cause))
            }
            _ => Ok(()),
        }
    }

    /// A wave is stalled while something wanted waits, and nothing new is being written.
    pub fn note_waves(&mut self, steps: &[Step]) {
        let wanted = || steps.iter().filter(|step| step.wanted.is_some() && !step.repair);
        let is_stalled = wanted().any(|step| matches!(step.action, Action::Wait(_)))
            && wanted().all(|step| matches!(step.action, Action::Wait(_) | Action::Nothing | Action::ReportLost));
        let since = &mut self.wave_waiting_since;
        *since = is_stalled.then(|| since.unwrap_or_else(jiff::Timestamp::now));
    }

    /// True if the step calls for another pass.
    pub fn note_step(&mut self, step: &Step, executed: &Executed) -> bool {
        let Executed { result, latest, has_written, is_uncertain } = executed;
        if *has_written {
            self.note_write(step.key);
        }
        if *is_uncertain {
            self.uncertain.push(step.key.clone());
        }
        let is_name_free = matches!(result, StepResult::Applied | StepResult::Withheld | StepResult::Unavailable(_));
        self.found_a_name_taken |= matches!(step.action, Action::Create | Action::ReportLost) && !is_name_free;
        if let (StepResult::Disputed(dispute), Some(churn)) = (result, self.churn.get_mut(&step.key.tag())) {
            churn.dispute = Some(dispute.clone());
        }
        if !matches!(result, StepResult::Applied | StepResult::Deleted | StepResult::Released | StepResult::Unchanged) {
            return *result == StepResult::Outdated;
        }
        if let Some(wanted) = step.wanted.filter(|wanted| wanted.mode != Mode::Keep && step.action != Action::Relink) {
            let object = latest.as_ref().map(|(object, _)| object).or(step.child.map(|child| &child.object));
            let object =
                object.filter(|_| (wanted.makes_a_child() || wanted.sets_fields()) && *result != StepResult::Deleted);
            let state = |object: &Object| step.key.patch.map_or(object.content, |via| patch::state(object, via));
            let past = Past {
                hash: wanted.hash.clone(),
                apply_as: wanted.options.apply_as,
                settled: object.map(|object| state(object)),
                has_note: wanted.sets_fields()
                    && object.is_some_and(|object| object.json().contains(marks::PATCH_NOTE_PREFIX)),
                uid: object.map(|object| object.uid.clone()).unwrap_or_default(),
            };
            self.past.insert(step.key.tag(), past);
        }
        !matches!(step.action, Action::Nothing | Action::Leave)
    }

    /// A burst, and then a steady rate.
    fn may_send_event(&mut self) -> bool {
        let now = Instant::now();
        let paid = self.events_paid.map_or(now, |paid| paid.max(now)) + EVENT_INTERVAL;
        let within = paid - now <= EVENT_INTERVAL * EVENT_BURST;
        self.events_paid = if within { Some(paid) } else { self.events_paid };
        within
    }

    /// A changed parent gets a fresh start.
    pub fn note_content(&mut self, content: u64) {
        if std::mem::replace(&mut self.content, content) != content {
            self.failures = 0;
            self.repeats = 0;
            self.runaway = (0, 0);
            self.fruitless_patch = None;
            self.churn.clear();
        }
    }

    /// Brings it up to date with the parent that a pass begins on.
    pub fn begin_pass(&mut self, parent: &Parent, triggers: Triggers) {
        let object = &parent.object;
        if self.uid != object.uid {
            let missed_deletion = object.deleting && triggers.has(Trigger::Start);
            *self = Self { uid: object.uid.clone(), missed_deletion, ..Self::default() };
        }
        self.note_content(object.content);
        self.churn.retain(|_, churn| churn.last.elapsed() < QUIET + churn.gap() * 2);
        self.churn.shrink_to_fit();
        if object.deleting && (triggers.has(Trigger::Orphaned) || parent.has_finalizer("orphan")) {
            self.cascade = Some(Cascade::Orphan);
        }
    }

    /// Whether a change of the parent needs no pass: it is our own write, or only its status changed while we
    /// wait to retry a failure.
    pub fn can_ignore(&self, parent: &Object, triggers: Triggers) -> bool {
        triggers.are_among(&[Trigger::Parent, Trigger::Status])
            && parent.content == self.content
            && (parent.version == self.version || self.failures > 0)
    }

    pub fn note_snapshot(&mut self, snapshot: &Snapshot, parent: &Parent, policy: Policy) {
        self.note_record(&snapshot.record, snapshot, policy);
        self.held.retain(|notice| notice.hold != Hold::OutOfReach);
        self.held.extend(held::out_of_reach(&snapshot.out_of_reach, parent, policy.reconciler));
    }

    /// Removing the record is how a user gives up a place that cannot be seen, so such a record is not brought back.
    pub fn note_record(&mut self, record: &Record, snapshot: &Snapshot, policy: Policy) {
        let is_all_seen =
            snapshot.unobserved.is_none() && !snapshot.out_of_reach.iter().any(|key| key.id.name == UNLISTED);
        self.record = (is_all_seen && !record.places.is_empty() && !policy.preview).then(|| Box::new(record.clone()));
    }

    /// True if the plugin's patch has changed the parent, or should have.
    pub fn note_edit(&mut self, edited: Edited) -> bool {
        // A deletion that this process misses then waits for approval.
        self.witness_refused |= edited.is_witness_refused;
        let Some((patch, is_stored)) = edited.patch else { return false };
        if !is_stored {
            self.fruitless_patch = Some(patch);
        }
        true
    }

    /// True if what is waiting or refused has changed, which the plugin is to hear at once.
    pub fn note_outcomes(&mut self, mut outcomes: Vec<Outcome>) -> bool {
        fn unfinished(outcomes: &[Outcome]) -> impl Iterator<Item = (&ObjectName, Effect)> {
            let effects = outcomes.iter().map(|outcome| (&outcome.name, outcome.effect));
            effects.filter(|(_, effect)| matches!(effect, Effect::Waiting | Effect::Refused))
        }
        let is_news = unfinished(&outcomes).ne(unfinished(self.last_pass.as_deref().unwrap_or_default()));
        outcomes.shrink_to_fit();
        self.last_pass = Some(outcomes);
        is_news
    }

    pub fn memo(&self, policy: Policy) -> Option<String> {
        let (revision, memo) = self.memo.as_ref()?;
        (*revision == policy.clearance.revision).then(|| memo.to_string())
    }

    /// A plugin that goes from step to step is not slowed as one that repeats itself is.
    pub fn note_memo(&mut self, memo: Option<&str>, has_made_progress: bool, policy: Policy) {
        if has_made_progress && memo.is_some() && self.churn.values().all(|churn| churn.writes <= FREE_WRITES) {
            self.repeats = 0;
        }
        self.memo = memo.map(|memo| (policy.clearance.revision.clone(), memo.into()));
    }

    /// Those that the last pass did not also have, as far as the rate allows.
    pub fn events_to_send(&mut self, mut events: Vec<Event>) -> Vec<Event> {
        let hash = |event: &Event| BuildHasherDefault::<DefaultHasher>::new().hash_one((&event.reason, &event.message));
        let before = std::mem::replace(&mut self.events, events.iter().map(hash).collect());
        events.retain(|event| !before.contains(&hash(event)) && self.may_send_event());
        events
    }

    fn note_write(&mut self, child: &ChildKey) {
        let churn = self.churn.entry(child.tag()).or_insert(Churn { writes: 0, last: Instant::now(), dispute: None });
        *churn = Churn { writes: churn.writes.saturating_add(1), last: Instant::now(), dispute: None };
    }
}

impl Churn {
    fn gap(&self) -> Duration {
        self.writes.checked_sub(FREE_WRITES).map_or(Duration::ZERO, |excess| doubling(excess, LONGEST_DAMPING))
    }

    /// How long the next write must wait, if at all.
    pub fn wait(&self) -> Option<Duration> {
        self.gap().checked_sub(self.last.elapsed()).filter(|wait| !wait.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_events_is_cut_to_one_burst() {
        let mut memory = History::default();
        assert_eq!((0..1000).filter(|_| memory.may_send_event()).count(), EVENT_BURST as usize);
    }

    #[test]
    fn retries_grow_to_the_cap_and_never_overflow() {
        let delays = [0, 1, 2, 9, 10, u32::MAX].map(|steps| doubling(steps, LONGEST_RETRY).as_millis());
        assert_eq!(delays, [500, 1000, 2000, 256_000, 300_000, 300_000]);
    }
}
