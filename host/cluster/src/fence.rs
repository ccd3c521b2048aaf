//! What keeps a process from writing once its work may have passed to another. It holds for the
//! whole process, so that no connection can be left out.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub static ELECTION: Fence = Fence(Mutex::new(None));
pub static HOST_LEASE: Fence = Fence(Mutex::new(None));

/// Wakes the writes under way when a fence moves.
static MOVED: Notify = Notify::const_new();

/// Until when one Lease lets the process write. None where there is no such Lease.
pub struct Fence(Mutex<Option<Instant>>);

#[derive(Debug, thiserror::Error)]
#[error("this process does not hold the Lease")]
pub struct Closed;

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
        MOVED.notify_waiters();
    }

    pub fn close(&self) {
        self.open_until(Instant::now());
    }

    pub fn remove(&self) {
        *self.0.lock() = None;
        MOVED.notify_waiters();
    }

    pub fn exists(&self) -> bool {
        self.0.lock().is_some()
    }

    /// Waits until it has been put up or removed.
    pub async fn changed(&self, existed: bool) {
        loop {
            let moved = MOVED.notified();
            if self.exists() != existed {
                return;
            }
            moved.await;
        }
    }
}

/// Refuses a write, or gives it up if it is still waiting when a fence closes.
pub async fn guard<T>(write: impl Future<Output = T>) -> Result<T, Closed> {
    let closed = async {
        loop {
            let moved = MOVED.notified();
            match [&ELECTION, &HOST_LEASE].iter().filter_map(|fence| *fence.0.lock()).min() {
                None => moved.await,
                Some(deadline) if deadline > Instant::now() => timeout_at(deadline, moved).await.unwrap_or_default(),
                Some(_) => return Closed,
            }
        }
    };
    tokio::select! {
        biased;
        closed = closed => Err(closed),
        written = write => Ok(written),
    }
}
