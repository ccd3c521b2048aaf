//! Telling interested parties of a change. They stop hearing when they drop their listener.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wasmop_model::Object;

#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    /// Both are None when the change is not of one object.
    pub old: Option<&'a Object>,
    pub new: Option<&'a Object>,
    /// From a watch's first list.
    pub initial: bool,
}

impl Change<'_> {
    /// Such a change is no reason for a pass.
    pub fn is_only_of_previews(self) -> bool {
        self.old.zip(self.new).is_some_and(|(old, new)| old.differs_only_in_previews(new))
    }
}

type Callback = dyn Fn(Change) + Send + Sync;
pub type Listener = Arc<Callback>;

#[derive(Default)]
pub struct Listeners(Mutex<Vec<Weak<Callback>>>);

impl Listeners {
    pub fn add(&self, listener: &Listener) {
        let mut listeners = self.0.lock();
        // Sweeping only when full keeps adding cheap, and the list within twice its living size.
        if listeners.len() == listeners.capacity() {
            listeners.retain(|listener| listener.strong_count() > 0);
            let living = listeners.len();
            listeners.reserve(living);
        }
        listeners.push(Arc::downgrade(listener));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().iter().all(|listener| listener.strong_count() == 0)
    }

    pub fn notify(&self, change: Change) {
        let living: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        for listener in living {
            listener(change);
        }
    }

    /// Notifies each, and forgets it.
    pub fn notify_once(&self) {
        let listeners = std::mem::take(&mut *self.0.lock());
        for listener in listeners.iter().filter_map(Weak::upgrade) {
            listener(Change::default());
        }
    }
}
