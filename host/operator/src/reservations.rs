//! What this process asks to be the only one to write. Supervisors ask here, and the host's Lease answers.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use wasmop_model::host_lease::Reservation;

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
