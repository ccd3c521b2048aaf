//! One Reconciler's parents in waiting. A parent is queued once however often it is triggered, is
//! never reconciled twice at a time, and an edit goes ahead of a backlog.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use wasmop_model::pass::{Next, Trigger, Triggers};

use crate::pass::Memory;

/// One turn in this many goes to the least urgent, so that a backlog always moves.
const BACKLOG_TURN: u32 = 8;

/// Namespace and name.
pub type ParentKey = (Arc<str>, Arc<str>);

pub struct Job {
    pub key: ParentKey,
    pub triggers: Triggers,
    pub memory: Box<Memory>,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    slots: HashMap<ParentKey, Slot>,
    /// By urgency. A promoted parent leaves an entry behind, which is passed over.
    lanes: [VecDeque<ParentKey>; 3],
    timers: BTreeSet<(Instant, ParentKey)>,
    turns: u32,
}

#[derive(Default)]
struct Slot {
    triggers: Triggers,
    lane: Option<usize>,
    /// What triggered the pass that is under way.
    running: Option<Triggers>,
    /// What triggered a pass that was put off. It is owed to the next.
    put_off: Triggers,
    timer: Option<(Instant, Trigger)>,
    memory: Option<Box<Memory>>,
}

impl State {
    fn add(&mut self, key: &ParentKey, trigger: Trigger) {
        self.slots.entry(key.clone()).or_default().triggers.insert(trigger);
        self.line_up(key);
    }

    fn line_up(&mut self, key: &ParentKey) {
        let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.running.is_none()) else { return };
        if let Some(lane) = slot.triggers.iter().map(Trigger::lane).min().filter(|lane| slot.lane != Some(*lane)) {
            slot.lane = Some(lane);
            self.lanes[lane].push_back(key.clone());
        }
    }

    fn take(&mut self) -> Option<Job> {
        let now = Instant::now();
        while self.timers.first().is_some_and(|(due, _)| *due <= now) {
            let (_, key) = self.timers.pop_first()?;
            if let Some((_, trigger)) = self.slots.get_mut(&key).and_then(|slot| slot.timer.take()) {
                self.add(&key, trigger);
            }
        }
        for lane in if self.turns % BACKLOG_TURN == BACKLOG_TURN - 1 { [2, 1, 0] } else { [0, 1, 2] } {
            while let Some(key) = self.lanes[lane].pop_front() {
                let Some(slot) = self.slots.get_mut(&key).filter(|slot| slot.lane == Some(lane)) else { continue };
                let mut triggers = std::mem::take(&mut slot.triggers);
                for trigger in std::mem::take(&mut slot.put_off).iter() {
                    triggers.insert(trigger);
                }
                slot.lane = None;
                slot.running = Some(triggers);
                self.turns = self.turns.wrapping_add(1);
                return Some(Job { triggers, memory: slot.memory.take().unwrap_or_default(), key });
            }
        }
        None
    }
}

impl Queue {
    pub fn add(&self, key: &ParentKey, trigger: Trigger) {
        self.state.lock().add(key, trigger);
        self.changed.notify_one();
    }

    /// For one consumer.
    pub async fn next(&self) -> Job {
        loop {
            let due = {
                let mut state = self.state.lock();
                if let Some(job) = state.take() {
                    return job;
                }
                state.timers.first().map(|(due, _)| *due)
            };
            match due {
                Some(due) => tokio::time::timeout_at(due, self.changed.notified()).await.unwrap_or_default(),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn finish(&self, job: Job, next: Next) {
        let Job { key, memory, .. } = job;
        let state = &mut *self.state.lock();
        let slot = state.slots.entry(key.clone()).or_default();
        slot.running = None;
        if let Some((due, _)) = slot.timer.take_if(|_| next != Next::AsPlanned) {
            state.timers.remove(&(due, key.clone()));
        }
        match next {
            Next::Never if slot.triggers == Triggers::default() => {
                state.slots.remove(&key);
            }
            Next::Never => {}
            Next::AsPlanned => slot.memory = Some(memory),
            Next::After(Duration::ZERO, trigger) => {
                slot.memory = Some(memory);
                state.add(&key, trigger);
            }
            Next::After(delay, trigger) => {
                let due = Instant::now() + delay;
                slot.memory = Some(memory);
                slot.timer = Some((due, trigger));
                state.timers.insert((due, key.clone()));
            }
        }
        state.line_up(&key);
        self.changed.notify_one();
    }

    /// Takes back a job whose pass was dropped. The next trigger queues it again.
    pub fn put_off(&self, mut job: Job) {
        job.triggers.insert(Trigger::Again);
        self.state.lock().slots.entry(job.key.clone()).or_default().put_off = job.triggers;
        self.finish(job, Next::AsPlanned);
    }

    /// Whether a parent with this trigger is waiting or being reconciled.
    pub fn has_work_from(&self, trigger: Trigger) -> bool {
        self.state.lock().slots.values().any(|slot| {
            [slot.triggers, slot.put_off, slot.running.unwrap_or_default()].iter().any(|of| of.has(trigger))
        })
    }

    /// How many parents are waiting for a pass.
    pub fn depth(&self) -> usize {
        self.state
            .lock()
            .slots
            .values()
            .filter(|slot| slot.lane.is_some() || slot.put_off != Triggers::default())
            .count()
    }

    /// How many parents it knows, idle ones included.
    pub fn len(&self) -> usize {
        self.state.lock().slots.len()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn key(name: impl ToString) -> ParentKey {
        ("ns".into(), name.to_string().into())
    }

    fn next(queue: &Queue) -> Option<Job> {
        queue.next().now_or_never()
    }

    #[tokio::test]
    async fn an_edit_goes_ahead_of_ten_thousand_and_each_parent_is_served_once() {
        let queue = Queue::default();
        (0..10_000).for_each(|index| queue.add(&key(index), Trigger::Start));
        queue.add(&key(9_999), Trigger::Parent);
        assert_eq!(next(&queue).unwrap().key, key(9_999));
        assert_eq!(std::iter::from_fn(|| next(&queue)).count(), 9_999);
    }

    #[tokio::test]
    async fn a_trigger_during_a_pass_waits_for_it_and_is_not_lost() {
        let queue = Queue::default();
        queue.add(&key("a"), Trigger::Start);
        let running = next(&queue).unwrap();
        queue.add(&key("a"), Trigger::Child);
        assert!(next(&queue).is_none());
        queue.finish(running, Next::Never);
        assert_eq!(next(&queue).unwrap().triggers.to_string(), "child");
    }

    #[tokio::test]
    async fn a_parent_that_is_put_off_still_counts_as_work_and_keeps_its_triggers() {
        let queue = Queue::default();
        queue.add(&key("a"), Trigger::Start);
        queue.put_off(next(&queue).unwrap());
        assert!(next(&queue).is_none() && queue.has_work_from(Trigger::Start));
        queue.add(&key("a"), Trigger::Child);
        assert_eq!(next(&queue).unwrap().triggers.to_string(), "child,again,start");
    }

    #[tokio::test]
    async fn a_busy_parent_does_not_starve_the_backlog() {
        let queue = Queue::default();
        queue.add(&key("quiet"), Trigger::Resync);
        queue.add(&key("busy"), Trigger::Parent);
        let served = (0..BACKLOG_TURN).any(|_| {
            let job = next(&queue).unwrap();
            let quiet = job.key == key("quiet");
            queue.finish(job, Next::After(Duration::ZERO, Trigger::Again));
            quiet
        });
        assert!(served);
    }
}
