//! What keeps a process from writing once its Lease may have passed to another. It holds for the
//! whole process, so that no connection can be left out.

use parking_lot::Mutex;
use tokio::time::Instant;

/// None where there is no election.
static OPEN_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

#[derive(Debug, thiserror::Error)]
#[error("this process does not hold the Lease")]
pub struct Closed;

pub fn open_until(deadline: Instant) {
    *OPEN_UNTIL.lock() = Some(deadline);
}

pub fn close() {
    open_until(Instant::now());
}

/// Refuses a write, or gives it up if it is still waiting when the fence closes.
pub async fn guard<T>(write: impl Future<Output = T>) -> Result<T, Closed> {
    let closed = async {
        loop {
            let until = *OPEN_UNTIL.lock();
            match until {
                None => std::future::pending().await,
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
