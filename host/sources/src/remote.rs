//! The latest listing of one repository under one set of credentials, its watchers and its poll.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::endpoint::VisitedUrls;
use crate::question::{Answer, Listing, Question};
use crate::shared_request::{Attempt, SharedRequest};
use crate::{Error, UrlFilter, limits};

/// A failed poll is repeated at least this often, so that the end of an outage is noticed soon.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

/// Asks the server. It is given the last listing, and may return that if nothing changed.
pub type List =
    Box<dyn Fn(VisitedUrls, Option<Arc<Listing>>) -> BoxFuture<'static, Result<Arc<Listing>, Error>> + Send + Sync>;

pub struct Remote {
    list: List,
    created: Instant,
    state: Mutex<State>,
    reschedule: Notify,
}

#[derive(Default)]
struct State {
    latest: Option<Arc<Attempt<Listing>>>,
    request: Option<SharedRequest<Listing>>,
    watchers: HashMap<u64, Arc<Watcher>>,
    next_watcher: u64,
    /// The interval that the poll task is waiting out. None while there is no such task.
    polling: Option<Duration>,
    /// There was a push, and no listing has been asked for on its account.
    is_behind: bool,
    is_catching_up: bool,
}

pub struct Watcher {
    pub question: Question,
    pub seen: Mutex<Option<String>>,
    /// Zero leaves the polling to others.
    pub every: Duration,
    pub on_change: Arc<dyn Fn() + Send + Sync>,
}

/// Ends the watch when dropped.
#[must_use]
#[derive(Default)]
pub struct Watch(Option<(Arc<Remote>, u64)>);

impl Remote {
    pub fn new(list: List) -> Arc<Self> {
        Arc::new(Self { list, created: Instant::now(), state: Mutex::default(), reschedule: Notify::new() })
    }

    /// An attempt no older than `max_age`, made now if need be.
    pub async fn attempt(
        self: &Arc<Self>,
        allowed: &UrlFilter,
        max_age: Duration,
    ) -> Result<Arc<Attempt<Listing>>, Error> {
        let asked = Instant::now();
        loop {
            let (request, is_mine) = {
                let mut state = self.state();
                let usable = |latest: &&Arc<Attempt<_>>| latest.is_fresh(asked, max_age) && latest.speaks_for(allowed);
                if let Some(latest) = state.latest.as_ref().filter(usable) {
                    return Ok(latest.clone());
                }
                match &state.request {
                    Some(request) => (request.clone(), false),
                    None => (self.start_request(&mut state, allowed.clone()), true),
                }
            };
            let attempt = request.wait().await?;
            if is_mine {
                return Ok(attempt);
            }
        }
    }

    pub fn watch(self: &Arc<Self>, watcher: Watcher) -> Watch {
        let watcher = Arc::new(watcher);
        let mut state = self.state();
        let id = state.next_watcher;
        state.next_watcher += 1;
        state.watchers.insert(id, watcher.clone());
        if !watcher.every.is_zero() {
            match state.polling {
                None => {
                    state.polling = Some(watcher.every);
                    tokio::spawn(self.clone().poll());
                }
                Some(interval) if watcher.every < interval => self.reschedule.notify_one(),
                Some(_) => {}
            }
        }
        self.start_catching_up(&mut state);
        let latest = state.latest.clone();
        drop(state);
        // The answer may have moved on between the caller's resolve and now.
        if let Some(latest) = latest {
            watcher.tell(&latest, false);
        }
        Watch(Some((self.clone(), id)))
    }

    /// With no watcher, there is no grant to ask under, so it is left for the first to come.
    pub fn note_push(self: &Arc<Self>) {
        let mut state = self.state();
        state.is_behind = true;
        self.start_catching_up(&mut state);
    }

    pub fn last_active(&self) -> Instant {
        self.state().latest.as_ref().map_or(self.created, |latest| latest.finished)
    }

    fn start_request(self: &Arc<Self>, state: &mut State, allowed: UrlFilter) -> SharedRequest<Listing> {
        let visited_urls = VisitedUrls::new(allowed);
        let previous = state.latest.as_ref().and_then(|latest| latest.result.clone().ok());
        let remote = self.clone();
        let request = SharedRequest::start(visited_urls.clone(), (self.list)(visited_urls, previous), move |attempt| {
            remote.note_attempt(attempt)
        });
        state.request.insert(request).clone()
    }

    fn note_attempt(&self, attempt: Arc<Attempt<Listing>>) {
        let mut state = self.state();
        state.request = None;
        let previous = state.latest.replace(attempt.clone());
        let is_same = previous.is_some_and(|old| old.result == attempt.result && old.visited == attempt.visited);
        if is_same {
            return;
        }
        let watchers: Vec<_> = state.watchers.values().cloned().collect();
        drop(state);
        self.reschedule.notify_one();
        for watcher in watchers {
            watcher.tell(&attempt, true);
        }
    }

    /// Counts from the last attempt, whoever made it, so watchers can come and go.
    async fn poll(self: Arc<Self>) {
        while let Some(interval) = self.interval() {
            let left = interval.saturating_sub(self.last_active().elapsed());
            if !left.is_zero() {
                let _ = tokio::time::timeout(left, self.reschedule.notified()).await;
                continue;
            }
            if self.list_for_watchers().await.is_err() {
                return;
            }
        }
    }

    fn start_catching_up(self: &Arc<Self>, state: &mut State) {
        if state.is_behind && !state.is_catching_up {
            state.is_catching_up = true;
            tokio::spawn(self.clone().catch_up());
        }
    }

    /// However many pushes come during a listing and the pause after it, they share the next.
    async fn catch_up(self: Arc<Self>) {
        while self.take_push() && self.list_for_watchers().await.is_ok() {
            tokio::time::sleep(limits::PUSH_INTERVAL).await;
        }
    }

    /// False tells the task that catches up to end.
    fn take_push(&self) -> bool {
        let mut state = self.state();
        state.is_catching_up = !state.watchers.is_empty() && std::mem::take(&mut state.is_behind);
        state.is_catching_up
    }

    async fn list_for_watchers(self: &Arc<Self>) -> Result<Arc<Attempt<Listing>>, Error> {
        let grants: Vec<_> = self.state().watchers.values().map(|one| one.question.allowed.clone()).collect();
        let any_grant: UrlFilter = Arc::new(move |url| grants.iter().any(|allowed| allowed(url)));
        self.attempt(&any_grant, Duration::ZERO).await
    }

    /// None tells the poll task to end.
    fn interval(&self) -> Option<Duration> {
        let mut state = self.state();
        let shortest = state.watchers.values().map(|watcher| watcher.every).filter(|every| !every.is_zero()).min();
        let is_failing = state.latest.as_ref().is_some_and(|latest| latest.result.is_err());
        state.polling = shortest.map(|every| if is_failing { every.min(RETRY_INTERVAL) } else { every });
        state.polling
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watcher {
    fn tell(&self, attempt: &Attempt<Listing>, is_news: bool) {
        if !attempt.speaks_for(&self.question.allowed) {
            return;
        }
        let answer = self.question.answer(attempt);
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let changed = match answer {
            Ok(Answer::Resolved(now)) => seen.replace(now.clone()) != Some(now),
            // A commit that was not there may have come with a new listing.
            Ok(Answer::Abbreviated(digits)) => seen.as_ref().map_or(is_news, |seen| !seen.starts_with(&digits)),
            Err(_) => seen.take().is_some(),
        };
        drop(seen);
        if changed {
            (self.on_change)();
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((remote, id)) = &self.0 {
            // The callback's own drop may take locks of the caller's.
            let watcher = remote.state().watchers.remove(id);
            drop(watcher);
        }
    }
}

#[cfg(test)]
mod tests;
