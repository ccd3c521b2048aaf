//! Whether a run is due.

use jiff::Timestamp;

use crate::record::{Goal, Operation, Past};
use crate::stack::after;

pub const MOST_FAILURES: u32 = 3;
const LONGEST_BACKOFF: u32 = 86_400;

#[derive(Debug, PartialEq)]
pub enum Due {
    Now,
    /// The goal has been reached. It is due again at this time, if ever.
    Reached(Option<Timestamp>),
    Retry(Timestamp),
    /// Only a new goal starts another.
    GivenUp,
}

pub struct Policy {
    pub resync_seconds: Option<u32>,
    /// 0 for the default.
    pub longest_backoff_seconds: u32,
}

pub fn due(goal: &Goal, last: Option<&Past>, policy: &Policy, now: Timestamp) -> Due {
    let Some(last) = last.filter(|last| last.goal == *goal) else { return Due::Now };
    let due = match last.failures {
        0 => Due::Reached(policy.resync_seconds.map(|seconds| after(last.ended, seconds))),
        _ if last.cancelled || last.outdated => Due::GivenUp,
        // No commit will come to wake a deleted Stack.
        MOST_FAILURES.. if goal.operation != Operation::Destroy => Due::GivenUp,
        failures => {
            let longest =
                Some(policy.longest_backoff_seconds).filter(|seconds| *seconds > 0).unwrap_or(LONGEST_BACKOFF);
            Due::Retry(after(last.ended, 3_u32.saturating_pow(failures).saturating_mul(10).min(longest)))
        }
    };
    match due {
        Due::Reached(Some(time)) | Due::Retry(time) if time <= now => Due::Now,
        later => later,
    }
}
