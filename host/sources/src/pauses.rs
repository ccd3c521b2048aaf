//! Leaves a server alone for as long as it asked, and for ever longer while it refuses the credentials.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;
use url::Url;

use crate::endpoint::{Endpoint, VisitedUrls};
use crate::{Error, limits};

/// An endpoint's key, and the part of it that is asked for. A server may refuse one chart or tag and serve the others.
type Key = (String, String);

#[derive(Default)]
pub struct Pauses(Mutex<HashMap<Key, Pause>>);

#[derive(Clone)]
struct Pause {
    error: Error,
    visited: Vec<Url>,
    until: Instant,
    refusals: usize,
}

impl Pauses {
    /// During a pause, `request` is not made, and the failure that began the pause stands for it.
    pub async fn unless_paused<T>(
        &self,
        endpoint: &Endpoint,
        part: String,
        visited_urls: &VisitedUrls,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let key = (endpoint.key.clone(), part);
        if let Some(pause) = self.at(&key, Instant::now()) {
            for url in &pause.visited {
                visited_urls.visit(&endpoint.url, url)?;
            }
            return Err(pause.error);
        }
        let result = request.await;
        self.note(key, result.as_ref().err(), visited_urls.visited(), Instant::now());
        result
    }

    /// A wait that the server asked for stays.
    pub fn end_refusals(&self, endpoint_key: &str) {
        for ((key, _), pause) in self.pauses().iter_mut() {
            if key == endpoint_key && !matches!(pause.error, Error::Throttled { .. }) {
                pause.until = pause.until.min(Instant::now());
            }
        }
    }

    fn at(&self, key: &Key, now: Instant) -> Option<Pause> {
        self.pauses().get(key).filter(|pause| now < pause.until).cloned()
    }

    fn note(&self, key: Key, error: Option<&Error>, visited: Vec<Url>, now: Instant) {
        let mut pauses = self.pauses();
        let last = pauses.get(&key);
        // Requests that were under way together count once.
        if last.is_some_and(|last| now < last.until) {
            return;
        }
        let refusals = last.map_or(0, |last| last.refusals);
        let Some(error) = error else {
            pauses.remove(&key);
            return;
        };
        let (wait, refusals) = match error {
            Error::Throttled { wait, .. } => (limits::ASKED_WAIT.min(*wait), refusals),
            Error::RefusedCredentials { .. } | Error::RegistryDenied { .. } => {
                (limits::refusal_wait(refusals), refusals + 1)
            }
            _ => return,
        };
        pauses.retain(|_, pause| now < pause.until + limits::ASKED_WAIT);
        pauses.insert(key, Pause { error: error.clone(), visited, until: now + wait, refusals });
    }

    fn pauses(&self) -> MutexGuard<'_, HashMap<Key, Pause>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key() -> Key {
        ("endpoint".into(), String::new())
    }

    fn refused() -> Option<Error> {
        Some(Error::RefusedCredentials { url: String::new() })
    }

    fn throttled(seconds: u64) -> Option<Error> {
        Some(Error::Throttled { message: String::new(), wait: Duration::from_secs(seconds) })
    }

    /// The seconds of pause after each outcome. Each comes twice at once, when the last pause ends.
    fn waits(outcomes: &[Option<Error>]) -> Vec<u64> {
        let (pauses, mut now, mut waits) = (Pauses::default(), Instant::now(), Vec::new());
        for outcome in outcomes {
            pauses.note(key(), outcome.as_ref(), Vec::new(), now);
            pauses.note(key(), outcome.as_ref(), Vec::new(), now);
            let until = pauses.at(&key(), now).map_or(now, |pause| pause.until);
            waits.push((until - now).as_secs());
            now = until;
        }
        waits
    }

    #[test]
    fn refusals_are_ever_further_apart_until_a_success() {
        let down = Some(Error::Interrupted { cause: String::new() });
        let outcomes = [refused(), refused(), down, refused(), refused(), refused(), None, refused()];
        assert_eq!(waits(&outcomes), [30, 120, 0, 480, 1800, 1800, 0, 30]);
    }

    #[test]
    fn a_server_is_waited_for_as_it_asks_up_to_an_hour() {
        assert_eq!(waits(&[throttled(90), throttled(u64::MAX)]), [90, 3600]);
    }

    #[test]
    fn a_refresh_ends_only_the_wait_after_a_refusal() {
        for (outcome, stays) in [(refused(), false), (throttled(3600), true)] {
            let pauses = Pauses::default();
            pauses.note(key(), outcome.as_ref(), Vec::new(), Instant::now());
            pauses.end_refusals("another");
            assert!(pauses.at(&key(), Instant::now()).is_some());
            pauses.end_refusals("endpoint");
            assert_eq!(pauses.at(&key(), Instant::now()).is_some(), stays);
        }
    }
}
