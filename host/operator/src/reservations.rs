//! What this process asks to be the only one to write. Supervisors ask here, and the host's Lease answers.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use wasmop_model::reconciler::{ReconcilerMode, Spec, Target};

/// It is stored in the host's Lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    reconciler: String,
    /// Its `spec.for`: those parents and their children. None for the status of the Reconciler in the cluster.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    parents: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Pending,
    /// Until the holder lets go. One that has not been seen to renew its Lease may have died.
    Refused {
        holder: String,
        is_alive: bool,
    },
    Granted,
}

#[derive(Default)]
pub struct Reservations {
    requests: Mutex<Vec<Request>>,
    pub changed: Notify,
}

#[derive(Clone)]
pub struct Request {
    pub reservation: Reservation,
    answer: watch::Sender<Answer>,
}

/// Dropping it gives the reservation up.
pub struct ReservationGuard {
    pub reservation: Reservation,
    answer: watch::Receiver<Answer>,
    all: Arc<Reservations>,
}

impl Reservation {
    pub fn of_status(reconciler: &str) -> Self {
        Self { reconciler: reconciler.into(), parents: None }
    }

    pub fn of_parents(reconciler: &str, target: &Target) -> Self {
        Self { reconciler: reconciler.into(), parents: Some(json!(target)) }
    }

    /// A suspended Reconciler keeps its parents, or suspending it would start a host that stands by.
    pub fn for_serving(reconciler: &str, spec: &Spec) -> Option<Self> {
        (spec.mode != ReconcilerMode::Observe).then(|| Self::of_parents(reconciler, &spec.target))
    }

    pub fn is_of_parents(&self) -> bool {
        self.parents.is_some()
    }

    pub fn excludes(&self, other: &Self) -> bool {
        if self.reconciler != other.reconciler {
            return false;
        }
        match (&self.parents, &other.parents) {
            (Some(ours), Some(theirs)) => match (Target::deserialize(ours), Target::deserialize(theirs)) {
                (Ok(ours), Ok(theirs)) => ours.overlaps(&theirs),
                // A later release's may have fields that this one cannot weigh.
                _ => true,
            },
            (ours, theirs) => ours == theirs,
        }
    }
}

impl Reservations {
    pub fn request(self: &Arc<Self>, reservation: Reservation) -> ReservationGuard {
        let (sender, answer) = watch::channel(Answer::Pending);
        self.requests.lock().push(Request { reservation: reservation.clone(), answer: sender });
        self.changed.notify_one();
        ReservationGuard { reservation, answer, all: self.clone() }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

impl Request {
    pub fn answer(&self) -> Answer {
        self.answer.borrow().clone()
    }

    pub fn reply(&self, answer: Answer) {
        if self.answer() != answer {
            self.answer.send_replace(answer);
        }
    }
}

impl ReservationGuard {
    /// The next answer that differs from the last.
    pub async fn next_answer(&mut self) -> Answer {
        // The sender lasts as long as the guard.
        self.answer.changed().await.ok();
        self.answer.borrow_and_update().clone()
    }

    /// Waits until this holder is no longer in the way. `next_answer` then says what took its place.
    pub async fn left_by(&self, holder: &str) {
        let is_held = |answer: &Answer| matches!(answer, Answer::Refused { holder: current, .. } if current == holder);
        self.answer.clone().wait_for(|answer| !is_held(answer)).await.ok();
    }
}

impl Drop for ReservationGuard {
    fn drop(&mut self) {
        self.all.requests.lock().retain(|request| !request.answer.subscribe().same_channel(&self.answer));
        self.all.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parents(reconciler: &str, mut target: Value) -> Reservation {
        json_patch::merge(&mut target, &json!({"apiVersion": "a.test/v1", "kind": "A"}));
        Reservation { reconciler: reconciler.into(), parents: Some(target) }
    }

    #[test]
    fn namesakes_exclude_each_other_only_where_they_could_share_a_parent() {
        let within = |namespace: &str| parents("a", json!({"namespaces": [namespace]}));
        let status = Reservation::of_status("a");
        for (other, expected) in [
            (within("x"), true),
            (parents("a", json!({})), true),
            (parents("a", json!({"namespaces": ["y"], "laterField": 1})), true),
            (within("y"), false),
            (parents("b", json!({})), false),
            (status.clone(), false),
        ] {
            assert_eq!((within("x").excludes(&other), other.excludes(&within("x"))), (expected, expected), "{other:?}");
        }
        assert!(status.excludes(&status) && !status.excludes(&Reservation::of_status("b")));
    }
}
