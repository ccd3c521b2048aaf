//! The tasks' records in `syncResult.resources`, indexed: a sync may have thousands.

use std::collections::BTreeMap;

use super::task::Task;
use crate::api::{Phase, SyncPhase, TaskResult};
use crate::resource::Key;

pub struct Records<'a> {
    list: &'a mut Vec<TaskResult>,
    places: BTreeMap<(SyncPhase, Key), usize>,
}

impl<'a> Records<'a> {
    pub fn new(list: &'a mut Vec<TaskResult>) -> Self {
        let places = list.iter().enumerate().map(|(place, record)| ((record.sync_phase, record.key.clone()), place));
        Self { places: places.collect(), list }
    }

    pub fn all(&self) -> &[TaskResult] {
        self.list
    }

    pub fn of(&mut self, task: &Task) -> Option<&mut TaskResult> {
        self.list.get_mut(*self.places.get(&(task.phase, task.key.clone()))?)
    }

    pub fn is_in(&mut self, task: &Task, phase: Phase) -> bool {
        self.of(task).is_some_and(|record| record.phase == phase)
    }

    pub fn put(&mut self, record: TaskResult) {
        let place = *self.places.entry((record.sync_phase, record.key.clone())).or_insert(self.list.len());
        match self.list.get_mut(place) {
            Some(earlier) => *earlier = record,
            None => self.list.push(record),
        }
    }

    pub fn retain(self, keep: impl FnMut(&TaskResult) -> bool) -> Self {
        self.list.retain(keep);
        Self::new(self.list)
    }

    pub fn has_failure(&self) -> bool {
        self.list.iter().any(|record| record.phase == Phase::Failed)
    }
}
