//! What keeps a process from writing once its work may have passed to another. It holds for the
//! whole process, so that no connection can be left out.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub static ELECTION: Fence = Fence(Mutex::new(None));
pub static HOST_LEASE: Fence = Fence(Mutex::new(None));

/// How soon a waiting write notices a fence that was not there when it began.
const RECHECK: Duration = Duration::from_secs(1);

/// Until when one Lease lets the process write. None where there is no such Lease.
pub struct Fence(Mutex<Option<Instant>>);

#[derive(Debug, thiserror::Error)]
#[error("this process does not hold the Lease")]
pub struct Closed;

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn close(&self) {
        self.open_until(Instant::now());
    }

    pub fn remove(&self) {
        *self.0.lock() = None;
    }
}

/// Refuses a write, or gives it up if it is still waiting when a fence closes.
pub async fn guard<T>(write: impl Future<Output = T>) -> Result<T, Closed> {
    let closed = async {
        loop {
            match [&ELECTION, &HOST_LEASE].iter().filter_map(|fence| *fence.0.lock()).min() {
                None => tokio::time::sleep(RECHECK).await,
                Some(deadline) if deadline > Instant::now() => tokio::time::sleep_until(deadline).await,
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
