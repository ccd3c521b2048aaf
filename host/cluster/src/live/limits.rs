//! How much another cluster may send. A tenant may have named it, and kube reads answers of any size.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures::StreamExt;
use http_body_util::{BodyStream, StreamBody};
use kube::client::Body;
use tower::{BoxError, service_fn};

const MIB: usize = 1 << 20;
const ERROR_BYTES: usize = MIB;
/// Of one answer, and of one event of a watch. etcd stores objects of up to 1.5 MiB.
const ANSWER_BYTES: usize = 32 * MIB;
/// Of a page of whole objects.
const PAGE_BYTES: usize = 256 * MIB;
const LIST_BYTES: usize = 1024 * MIB;
const LIST_PAGES: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum TooLarge {
    #[error("{0} of more than {limit} MiB, which is the limit", limit = .1 / MIB)]
    Bytes(&'static str, usize),
    #[error("a list of more than {LIST_PAGES} pages, which is the limit")]
    Pages,
}

/// Marks a request whose answer is handed on in pieces, so that its reader sets the limit.
#[derive(Clone)]
pub struct Streamed;

/// What has come of one list so far, and of the watch that follows it.
#[derive(Default)]
pub struct ListSize {
    pages: AtomicUsize,
    bytes: AtomicUsize,
    watched_bytes: AtomicUsize,
}

/// What a response's body is counted as.
enum Content {
    Error,
    Answer,
    Stream,
    Page(Arc<ListSize>),
    Events(Arc<ListSize>),
}

impl ListSize {
    pub fn add_page(&self) -> Result<(), TooLarge> {
        if self.pages.fetch_add(1, Ordering::Relaxed) >= LIST_PAGES {
            return Err(TooLarge::Pages);
        }
        Ok(())
    }

    pub fn add_bytes(&self, bytes: usize) -> Result<(), TooLarge> {
        within(self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes, "a list", LIST_BYTES)
    }

    /// Events can add objects without end. A new list brings the cache back within the limit of a list.
    pub fn needs_new_list(&self) -> bool {
        self.watched_bytes.load(Ordering::Relaxed) > LIST_BYTES
    }

    fn begin(&self, query: &str) -> Result<(), TooLarge> {
        if !has_parameter(query, "continue=") {
            for count in [&self.pages, &self.bytes, &self.watched_bytes] {
                count.store(0, Ordering::Relaxed);
            }
        }
        self.add_page()
    }
}

impl Content {
    /// `size` is that of the body so far, or for events that of the current line.
    fn count(&self, size: &mut usize, chunk: &Bytes) -> Result<(), TooLarge> {
        *size = size.saturating_add(chunk.len());
        match self {
            Self::Error => within(*size, "an error", ERROR_BYTES),
            Self::Answer => within(*size, "an answer", ANSWER_BYTES),
            Self::Stream => Ok(()),
            Self::Page(list) => within(*size, "a page of a list", PAGE_BYTES).and(list.add_bytes(chunk.len())),
            Self::Events(list) => {
                list.watched_bytes.fetch_add(chunk.len(), Ordering::Relaxed);
                if let Some(after_newline) = chunk.iter().rev().position(|byte| *byte == b'\n') {
                    *size = after_newline;
                }
                within(*size, "a watch event", ANSWER_BYTES)
            }
        }
    }
}

/// A client that gives up on an answer at its limit. With a `list`, it is for one watcher.
///
/// It asks for no compression and undoes none, so what is counted is what is held.
pub fn limited(client: kube::Client, list: Option<Arc<ListSize>>) -> kube::Client {
    let namespace = client.default_namespace().to_owned();
    let service = service_fn(move |request| send(client.clone(), list.clone(), request));
    kube::Client::new(service, namespace)
}

async fn send(
    client: kube::Client,
    list: Option<Arc<ListSize>>,
    request: http::Request<Body>,
) -> Result<http::Response<impl http_body::Body<Data = Bytes, Error = BoxError>>, BoxError> {
    let query = request.uri().query().unwrap_or_default();
    let expected = match list {
        Some(list) if has_parameter(query, "watch=true") => Content::Events(list),
        Some(list) => {
            list.begin(query)?;
            Content::Page(list)
        }
        None if request.extensions().get::<Streamed>().is_some() => Content::Stream,
        None => Content::Answer,
    };
    let response = client.send(request).await?;
    let content = if response.status().as_u16() >= 400 { Content::Error } else { expected };
    let mut size = 0;
    Ok(response.map(|body| {
        StreamBody::new(BodyStream::new(body).map(move |frame| {
            let frame = frame?;
            if let Some(chunk) = frame.data_ref() {
                content.count(&mut size, chunk)?;
            }
            Ok(frame)
        }))
    }))
}

fn has_parameter(query: &str, start: &str) -> bool {
    query.split('&').any(|parameter| parameter.starts_with(start))
}

fn within(size: usize, what: &'static str, limit: usize) -> Result<(), TooLarge> {
    if size > limit { Err(TooLarge::Bytes(what, limit)) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_within_their_own_limit_add_up_to_that_of_a_list() {
        let (list, chunk) = (Arc::<ListSize>::default(), Bytes::from(vec![b' '; MIB]));
        let page = Content::Page(list.clone());
        assert_eq!((0..2000).take_while(|_| page.count(&mut 0, &chunk).is_ok()).count(), 1024);
        list.begin("&limit=250").unwrap();
        assert!(page.count(&mut 0, &chunk).is_ok());
    }

    #[test]
    fn a_watch_may_send_any_number_of_events_and_is_listed_again_in_time() {
        let (list, line) = (Arc::<ListSize>::default(), Bytes::from(vec![b'\n'; MIB]));
        let (events, mut size) = (Content::Events(list.clone()), 0);
        for _ in 0..=1024 {
            assert!(!list.needs_new_list());
            events.count(&mut size, &line).unwrap();
        }
        assert!(list.needs_new_list());
    }
}
