use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{Event, Health, HealthState, Object, Proposal};

/// What the parent should have. A child that is not in it is pruned.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response<Status = Value> {
    /// Applied in this order within a wave.
    pub objects: Vec<Object>,
    /// None leaves the status as it is.
    pub status: Option<Status>,
    /// A verdict on the parent, in place of the health of its children.
    pub health: Option<Health>,
    /// One that the previous call also returned is not repeated.
    pub events: Vec<Event>,
    /// When to call again even if nothing changes.
    pub requeue_after: Option<Duration>,
    /// A JSON merge patch of the parent.
    pub parent_patch: Option<Value>,
    /// Whether children that are not listed are pruned.
    pub prune: bool,
    /// Why the pending action was not taken.
    pub refuse_action: Option<String>,
    /// Text for the next call, which the host keeps in memory and shows to nobody else.
    pub memo: Option<String>,
    /// Whether an object is written only if all those before it were.
    pub sequential: bool,
    /// What the plugin would do if it were asked, for viewers.
    pub proposal: Option<Proposal>,
}

/// A step in a parent's deletion. Children that are not listed stay until it is done.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finalization<Status = Value> {
    /// What to carry out first.
    pub response: Response<Status>,
    /// Whether the parent may then go.
    pub done: bool,
}

impl<Status> Default for Response<Status> {
    fn default() -> Self {
        Self {
            objects: Vec::new(),
            status: None,
            health: None,
            events: Vec::new(),
            requeue_after: None,
            parent_patch: None,
            prune: true,
            refuse_action: None,
            memo: None,
            sequential: false,
            proposal: None,
        }
    }
}

impl<Status> Response<Status> {
    /// No objects, so every child would be pruned.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says why the parent must wait, and keeps every child as it is.
    pub fn waiting(why: impl Into<String>) -> Self {
        Self::new().health(Health::new(HealthState::Progressing, why)).without_pruning()
    }

    /// Adds an object to create, update and repair.
    pub fn apply(self, manifest: impl Serialize) -> Self {
        self.with(Object::apply(manifest))
    }

    /// Adds an object with a mode and options.
    pub fn with(mut self, object: Object) -> Self {
        self.objects.push(object);
        self
    }

    /// Sets the status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Gives a verdict on the parent.
    pub fn health(self, health: Health) -> Self {
        Self { health: Some(health), ..self }
    }

    /// Adds an Event.
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    /// Asks to be called again after this long.
    pub fn requeue_after(self, delay: Duration) -> Self {
        Self { requeue_after: Some(delay), ..self }
    }

    /// Changes the parent with a JSON merge patch.
    pub fn parent_patch(self, patch: Value) -> Self {
        Self { parent_patch: Some(patch), ..self }
    }

    /// Keeps the children that are not listed: how to report trouble without losing anything.
    pub fn without_pruning(self) -> Self {
        Self { prune: false, ..self }
    }

    /// Tells whoever asked for the pending action why it was not taken.
    pub fn refuse_action(self, why: impl Into<String>) -> Self {
        Self { refuse_action: Some(why.into()), ..self }
    }

    pub(crate) fn erase(self) -> Response
    where
        Status: Serialize,
    {
        Response {
            status: self.status.map(|status| json!(status)).filter(|status| !status.is_null()),
            objects: self.objects,
            health: self.health,
            events: self.events,
            requeue_after: self.requeue_after,
            parent_patch: self.parent_patch,
            prune: self.prune,
            refuse_action: self.refuse_action,
            memo: self.memo,
            sequential: self.sequential,
            proposal: self.proposal,
        }
    }
}

impl<Status> Finalization<Status> {
    /// Nothing is left to do: the host cleans up and lets the parent go.
    pub fn done() -> Self {
        Self::done_after(Response::new())
    }

    /// The parent may go once this response has been carried out.
    pub fn done_after(response: Response<Status>) -> Self {
        Self { response, done: true }
    }

    /// Carries this response out and holds the parent.
    pub fn pending(response: Response<Status>) -> Self {
        Self { response, done: false }
    }
}

impl Health {
    /// A verdict with its cause.
    pub fn new(state: HealthState, message: impl Into<String>) -> Self {
        Self { state, message: message.into() }
    }
}

impl Event {
    /// An Event of type Normal.
    pub fn normal(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { warning: false, reason: reason.into(), message: message.into() }
    }

    /// An Event of type Warning.
    pub fn warning(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }
}
