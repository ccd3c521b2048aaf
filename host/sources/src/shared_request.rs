//! One request to a server, shared by everyone who waits for it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::Instant;
use url::Url;

use crate::endpoint::{VisitedUrls, check_visited};
use crate::{Error, UrlFilter, limits};

/// It runs to its end even if every caller gives up, so that a slow fetch serves the next try.
pub struct SharedRequest<T>(watch::Receiver<Option<Arc<Attempt<T>>>>);

/// How a request ended.
pub struct Attempt<T> {
    pub result: Result<Arc<T>, Error>,
    pub visited: Vec<Url>,
    pub started: Instant,
    pub finished: Instant,
}

impl<T: Send + Sync + 'static> SharedRequest<T> {
    /// `on_end` runs before any waiter wakes.
    pub fn start(
        visited_urls: VisitedUrls,
        work: impl Future<Output = Result<Arc<T>, Error>> + Send + 'static,
        on_end: impl FnOnce(Arc<Attempt<T>>) + Send + 'static,
    ) -> Self {
        let (sender, receiver) = watch::channel(None);
        let started = Instant::now();
        tokio::spawn(async move {
            let result = AssertUnwindSafe(work).catch_unwind().await;
            let result = result.unwrap_or_else(|_| Err(Error::Interrupted { cause: "a panic".into() }));
            let attempt =
                Arc::new(Attempt { result, visited: visited_urls.visited(), started, finished: Instant::now() });
            on_end(attempt.clone());
            sender.send_replace(Some(attempt));
        });
        Self(receiver)
    }

    pub fn ended(&self) -> Option<Arc<Attempt<T>>> {
        self.0.borrow().clone()
    }

    pub async fn wait(mut self) -> Result<Arc<Attempt<T>>, Error> {
        let ended = self.0.wait_for(Option::is_some).await.ok().and_then(|attempt| attempt.clone());
        ended.ok_or_else(|| Error::Interrupted { cause: "the host is shutting down".into() })
    }
}

impl<T> Clone for SharedRequest<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Attempt<T> {
    /// Whether it can stand in for a request that was wanted at `asked`.
    pub fn is_fresh(&self, asked: Instant, max_age: Duration) -> bool {
        match self.result {
            // A change made before `started` is certain to be in the answer.
            Ok(_) => asked.duration_since(self.started) <= max_age,
            Err(_) => {
                let reuse = limits::failure_reuse(self.finished.duration_since(self.started));
                asked.duration_since(self.finished) <= reuse.min(max_age)
            }
        }
    }

    /// False if it was stopped by a narrower grant than this one, and so says nothing about it.
    pub fn speaks_for(&self, allowed: &UrlFilter) -> bool {
        let was_stopped = matches!(self.result, Err(Error::TargetNotGranted { .. }));
        !was_stopped || !self.visited.iter().all(|url| allowed(url))
    }

    /// The result as a caller with this grant would have got it.
    pub fn result_for(&self, allowed: &UrlFilter, url: &Url) -> Result<Arc<T>, Error> {
        check_visited(allowed, url, &self.visited)?;
        self.result.clone()
    }
}
