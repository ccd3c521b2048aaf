//! Sharing and polling. Each interval is either too long to pass or is waited out by a condition.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use futures::FutureExt;
use futures::future::join_all;
use tokio::task::yield_now;
use tokio::time::timeout;
use url::Url;

use super::*;
use crate::{Credentials, Kind, Source};

const DAY: Duration = Duration::from_secs(86_400);
const MOMENT: Duration = Duration::from_millis(20);

/// Redirects to a mirror and lets other tasks run before it answers. With no digest it is down.
struct Server {
    digest: Mutex<Option<&'static str>>,
    requests: AtomicUsize,
    changes: AtomicUsize,
}

fn start() -> (Arc<Server>, Arc<Remote>) {
    let server = Arc::new(Server { digest: Mutex::new(Some("one")), requests: 0.into(), changes: 0.into() });
    let shared = server.clone();
    let remote = Remote::new(Box::new(move |visited_urls, _| {
        shared.requests.fetch_add(1, SeqCst);
        let digest = *shared.digest.lock().unwrap();
        async move {
            yield_now().await;
            let mirror = Url::parse("https://mirror.example.com").unwrap();
            visited_urls.visit(&mirror, &mirror)?;
            let digest = digest.ok_or(Error::Interrupted { cause: "down".into() })?;
            Ok(Arc::new(Listing::Digest(digest.into())))
        }
        .boxed()
    }));
    (server, remote)
}

fn question(grants_mirror: bool) -> Question {
    let source = Source {
        kind: Kind::Oci,
        url: "oci://example.com/app".into(),
        chart: None,
        tag_prefix: None,
        credentials: Credentials::default(),
        known_hosts: None,
        insecure: false,
        proxy: None,
        allowed: Arc::new(move |url| grants_mirror || url.scheme() == "oci"),
    };
    Question::new(&source, "latest").unwrap()
}

async fn resolve_as(remote: &Arc<Remote>, question: Question, max_age: Duration) -> Option<String> {
    let attempt = remote.attempt(&question.allowed, max_age).await.unwrap();
    match question.answer(&attempt) {
        Ok(Answer::Resolved(digest)) => Some(digest),
        _ => None,
    }
}

async fn resolve(remote: &Arc<Remote>, max_age: Duration) -> Option<String> {
    resolve_as(remote, question(true), max_age).await
}

impl Server {
    fn set(&self, digest: Option<&'static str>) {
        *self.digest.lock().unwrap() = digest;
    }

    fn counts(&self) -> (usize, usize) {
        (self.requests.load(SeqCst), self.changes.load(SeqCst))
    }

    fn watch(self: &Arc<Self>, remote: &Arc<Remote>, seen: Option<&str>, every: Duration) -> Watch {
        let server = self.clone();
        let on_change = Arc::new(move || _ = server.changes.fetch_add(1, SeqCst));
        remote.watch(Watcher { question: question(true), seen: Mutex::new(seen.map(Into::into)), every, on_change })
    }
}

async fn until(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    timeout(Duration::from_secs(90), waiting).await.unwrap();
}

#[tokio::test]
async fn a_thousand_callers_cost_one_request_and_their_watchers_hear_of_a_change_once() {
    let (server, remote) = start();
    join_all((0..1000).map(|_| resolve(&remote, DAY))).await;
    let _watches: Vec<_> = (0..1000).map(|_| server.watch(&remote, Some("one"), DAY)).collect();
    resolve(&remote, Duration::ZERO).await;
    assert_eq!(server.counts(), (2, 0));

    server.set(Some("two"));
    resolve(&remote, Duration::ZERO).await;
    resolve(&remote, Duration::ZERO).await;
    assert_eq!(server.counts(), (4, 1000));
}

#[tokio::test]
async fn replacing_a_watcher_does_not_put_off_the_poll_and_the_last_one_ends_it() {
    let (server, remote) = start();
    let mut watch = Watch::default();
    until(|| {
        watch = Watch::default();
        watch = server.watch(&remote, Some("one"), MOMENT);
        server.counts().0 >= 3
    })
    .await;
    drop(watch);
    until(|| Arc::strong_count(&remote) == 1).await;
}

#[tokio::test]
async fn the_shortest_interval_holds_while_its_watcher_lives() {
    let (server, remote) = start();
    resolve(&remote, DAY).await;
    let _slow = server.watch(&remote, Some("one"), Duration::MAX);
    yield_now().await;
    let quick = server.watch(&remote, Some("one"), MOMENT);
    server.set(Some("two"));
    until(|| server.counts().1 == 2).await;
    drop(quick);
    until(|| remote.state().polling == Some(Duration::MAX)).await;
}

#[tokio::test]
async fn a_watcher_that_starts_out_of_date_is_told_at_once() {
    let (server, remote) = start();
    resolve(&remote, DAY).await;
    let _watch = server.watch(&remote, Some("older"), Duration::ZERO);
    assert_eq!(server.counts(), (1, 1));
    assert_eq!(remote.state().polling, None);
}

#[tokio::test]
async fn a_refresh_does_not_settle_for_a_request_that_was_already_under_way() {
    let (server, remote) = start();
    let refresh = async {
        server.set(Some("two"));
        resolve(&remote, Duration::ZERO).await
    };
    let (first, second) = tokio::join!(biased; resolve(&remote, DAY), refresh);
    assert_eq!((first.unwrap(), second.unwrap()), ("one".into(), "two".into()));
}

#[tokio::test]
async fn an_outage_is_told_once_and_polled_more_often_until_it_ends() {
    let (server, remote) = start();
    resolve(&remote, DAY).await;
    let _watch = server.watch(&remote, Some("one"), DAY);
    server.set(None);
    resolve(&remote, Duration::ZERO).await;
    resolve(&remote, Duration::ZERO).await;
    assert_eq!(server.counts(), (3, 1));
    until(|| remote.state().polling == Some(RETRY_INTERVAL)).await;

    server.set(Some("one"));
    resolve(&remote, Duration::ZERO).await;
    assert_eq!(server.counts().1, 2);
    until(|| remote.state().polling == Some(DAY)).await;
}

#[tokio::test]
async fn a_failure_is_reused_for_a_few_seconds_but_not_by_a_refresh() {
    let now = Instant::now();
    let result = Err(Error::Interrupted { cause: "down".into() });
    let failure = Attempt::<Listing> { result, visited: Vec::new(), started: now, finished: now };
    assert!(failure.is_fresh(now + Duration::from_secs(2), DAY));
    assert!(!failure.is_fresh(now + Duration::from_secs(4), DAY));
    assert!(!failure.is_fresh(now + MOMENT, Duration::ZERO));
}

#[tokio::test]
async fn one_callers_grant_neither_opens_nor_closes_a_redirect_for_another() {
    let (server, remote) = start();
    let (narrow, wide) = tokio::join!(biased; resolve_as(&remote, question(false), DAY), resolve(&remote, DAY));
    assert_eq!((narrow, wide), (None, Some("one".into())));
    assert_eq!(resolve_as(&remote, question(false), DAY).await, None);
    assert_eq!(server.counts(), (2, 0));
}

#[tokio::test]
async fn a_thousand_pushes_cost_one_listing_even_with_no_poll_and_wait_for_a_watcher() {
    let (server, remote) = start();
    resolve(&remote, DAY).await;
    server.set(Some("two"));
    for _ in 0..1000 {
        remote.note_push();
    }
    until(|| !remote.state().is_catching_up).await;
    assert_eq!(server.counts(), (1, 0));

    let _watch = server.watch(&remote, Some("one"), Duration::ZERO);
    until(|| server.counts().1 == 1).await;
    server.set(Some("three"));
    for _ in 0..1000 {
        remote.note_push();
    }
    until(|| !remote.state().is_catching_up).await;
    assert_eq!(server.counts(), (3, 2));
}

#[tokio::test]
async fn a_push_during_a_listing_causes_another() {
    let (server, remote) = start();
    let _watch = server.watch(&remote, Some("one"), Duration::ZERO);
    let mut listing = Box::pin(resolve(&remote, DAY));
    assert!(listing.as_mut().now_or_never().is_none());
    server.set(Some("two"));
    remote.note_push();
    assert_eq!(listing.await.as_deref(), Some("one"));
    until(|| server.counts() == (2, 1)).await;
}
