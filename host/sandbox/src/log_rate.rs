//! How much one Reconciler's plugin may log over all its calls: a burst, and then a steady rate.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const BYTES_A_SECOND: f64 = (64 << 10) as f64;
const BURST: Duration = Duration::from_secs(64);
/// The time, the names and the rest that the host adds to a line.
const LINE_OVERHEAD: usize = 200;
const REPORT_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct LogRate(Mutex<State>);

#[derive(Default)]
struct State {
    /// When the lines so far will have been paid for.
    paid: Option<Instant>,
    dropped: u64,
    reported: Option<Instant>,
}

impl LogRate {
    pub(crate) fn admits(&self, bytes: usize) -> bool {
        let (mut state, now) = (self.0.lock(), Instant::now());
        let cost = Duration::from_secs_f64((bytes + LINE_OVERHEAD) as f64 / BYTES_A_SECOND);
        let paid = state.paid.map_or(now, |paid| paid.max(now)) + cost;
        if paid - now > BURST {
            state.dropped += 1;
            return false;
        }
        state.paid = Some(paid);
        true
    }

    /// How many lines were dropped since that was last said, if it is time to say so.
    pub(crate) fn take_dropped(&self) -> Option<u64> {
        let mut state = self.0.lock();
        if state.dropped == 0 || state.reported.is_some_and(|at| at.elapsed() < REPORT_EVERY) {
            return None;
        }
        state.reported = Some(Instant::now());
        Some(std::mem::take(&mut state.dropped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_one_burst_and_the_rest_is_counted_once() {
        let rate = LogRate::default();
        // Each costs 16 seconds.
        let admitted = (0..10).filter(|_| rate.admits((1 << 20) - LINE_OVERHEAD)).count();
        assert_eq!((admitted, rate.take_dropped(), rate.take_dropped()), (4, Some(6), None));
    }
}
