//! When a parent is next reconciled if nothing triggers it.

use std::time::Duration;

use super::history::{History, jittered};
use super::policy::Policy;
use super::report::Report;
use super::triggers::Trigger;
use super::verdict::State;

/// A shorter requeue counts as a repeat, and is slowed if it goes on.
const AT_ONCE: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq)]
pub enum Next {
    After(Duration, Trigger),
    /// There was no pass, so the last one's timer stands.
    AsPlanned,
    /// It is gone, or no longer served.
    Never,
}

impl Next {
    pub fn retry(history: &mut History) -> Self {
        history.failures = history.failures.saturating_add(1);
        Self::After(history.retry_delay(), Trigger::Retry)
    }

    /// The soonest of all that asks for another pass.
    pub fn after(report: &Report, history: &mut History, policy: Policy) -> Self {
        // A preview changes nothing, so the next one would be the same.
        let again = !policy.preview && (report.again || report.requeue.is_some_and(|delay| delay < AT_ONCE));
        history.repeats = if again { history.repeats.saturating_add(1) } else { 0 };
        let has_failed = report.verdict.as_ref().is_some_and(|verdict| verdict.state == State::Failed);
        if report.verdict.is_some() {
            history.failures = if has_failed { history.failures.saturating_add(1) } else { 0 };
        }
        let wishes = [
            again.then(|| (history.repeat_delay(), Trigger::Again)),
            has_failed.then(|| (history.retry_delay(), Trigger::Retry)),
            report.requeue.filter(|delay| *delay >= AT_ONCE).map(|delay| (delay, Trigger::Requeue)),
            report.retry_in.map(|delay| (delay, Trigger::Retry)),
        ];
        let resync = (jittered(policy.spec.resync()), Trigger::Resync);
        let sooner = |soonest: (Duration, Trigger), other: (Duration, Trigger)| {
            if other.0 < soonest.0 { other } else { soonest }
        };
        let (delay, trigger) = wishes.into_iter().flatten().fold(resync, sooner);
        Self::After(delay, trigger)
    }
}
