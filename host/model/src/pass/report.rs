//! What a pass says when it ends: the parent's notes, its status and its Events.

use std::time::Duration;

use serde_json::Value;

use super::child_write::{ChildWrite, Verb};
use super::finalizers::Release;
use super::held::Notice;
use super::history::History;
use super::parent::Parent;
use super::parent_edit::ParentEdit;
use super::review::Claims;
use super::verdict::{Reason, State, Verdict, reason_or};
use crate::children::{Child, ChildKey, ChildTag, Family};
use crate::interface::Event;
use crate::marks;
use crate::masking::Secrets;

const PAUSED_POLL: Duration = Duration::from_secs(10);

/// Its writes are made in the order of the fields, and each only if those before it went through.
#[derive(Default)]
pub struct Report {
    /// With none, the parent's conditions stay as they are.
    pub verdict: Option<Verdict>,
    pub edit: Option<ParentEdit>,
    /// The plugin's fields, where the host writes the status.
    pub status: Option<Value>,
    /// The last condition of a parent that is no longer served.
    pub farewell: Option<Verdict>,
    /// They take the hold finalizer off children, which is safe once the status is stored.
    pub unheld: Vec<(ChildKey, ChildWrite)>,
    pub release: Option<Release>,
    pub events: Vec<Event>,
    /// Something has changed that the plugin or the plan has not seen.
    pub again: bool,
    pub requeue: Option<Duration>,
    /// When a step that was put off may be tried again.
    pub retry_in: Option<Duration>,
    /// The children whose deletion may still follow from a change of plugin alone, if that is known.
    pub suspects: Option<Vec<ChildTag>>,
    pub claims: Option<Claims>,
}

impl From<Verdict> for Report {
    fn from(verdict: Verdict) -> Self {
        Self { verdict: Some(verdict), ..Self::default() }
    }
}

impl Report {
    /// Says nothing, and has another pass follow.
    pub fn again() -> Self {
        Self { again: true, ..Self::default() }
    }

    pub fn paused(is_watched: bool) -> Self {
        let paused = |message| Self::from(Verdict::new(State::NotReady, Reason::Paused, message));
        match is_watched {
            true => paused(format!("remove the annotation {} to resume", marks::PAUSED)),
            false => Self { requeue: Some(PAUSED_POLL), ..paused(String::new()) },
        }
    }

    pub(super) fn unhold(&mut self, family: &Family, is_chosen: impl Fn(&Child) -> bool) {
        for (key, child) in family.children.iter().filter(|(_, child)| child.is_held() && is_chosen(child)) {
            let mut after = child.value.clone();
            marks::set_finalizer(&mut after, marks::HOLD_FINALIZER, false);
            self.unheld.push((key.clone(), ChildWrite::merge(Verb::Patch, &child.value, &after)));
            self.again = true;
        }
    }

    /// The plugin's and the host's, masked, less those that were sent before.
    pub fn events_to_send(&mut self, parent: &Parent, history: &mut History, secrets: &Secrets) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.events);
        if let Some(trouble) =
            self.verdict.as_ref().filter(|verdict| verdict.is_failure() || verdict.reason == Reason::Disputed)
        {
            events.push(Event {
                warning: true,
                reason: trouble.reason.name().into(),
                message: trouble.message.clone(),
            });
        }
        let is_last_chance = parent.object.deleting && !history.held.is_empty();
        if self.verdict.is_none() && events.is_empty() && !is_last_chance {
            return events;
        }
        events.extend(history.held.iter().map(Notice::event));
        let masked = |event: Event| Event {
            reason: secrets.mask(reason_or(&event.reason, "Plugin")),
            message: secrets.mask(&event.message),
            ..event
        };
        history.events_to_send(events).into_iter().map(masked).collect()
    }
}
