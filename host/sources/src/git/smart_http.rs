//! Git's smart HTTP protocol: a GET for the server's greeting, then one POST.

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};

use super::Repository;
use super::protocol::unusable;
use super::wire::{FLUSH, Wire};
use crate::endpoint::under;
use crate::http::{Body, Session};
use crate::{Error, limits};

const GREETING: &[u8] = b"application/x-git-upload-pack-advertisement";

pub async fn carry(repository: &Repository<'_>, mut wire: Wire) -> Result<(), Error> {
    let Repository { clients, endpoint, visited_urls } = repository;
    let mut session = Session::new(clients, endpoint, visited_urls);
    let mut headers = HeaderMap::new();
    headers.insert("git-protocol", HeaderValue::from_static("version=2"));

    let mut url = under(&endpoint.url, "info/refs", endpoint.query.as_deref());
    url.query_pairs_mut().append_pair("service", "git-upload-pack");
    let response = session.send(url, &headers, None).await?;
    // As in git, a redirect of the greeting moves the whole repository.
    let mut url = response.url().clone();
    let base = url.path().strip_suffix("/info/refs").map(str::to_owned);
    let is_git = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(GREETING));
    let Some(base) = base.filter(|_| is_git) else {
        return Err(unusable(endpoint.url.as_str(), "it does not speak git's smart HTTP".into()));
    };
    url.set_path(&format!("{base}/git-upload-pack"));
    url.set_query(endpoint.query.as_deref().filter(|_| url.origin() == endpoint.url.origin()));

    let greeting = Bytes::from(Body::new(response, limits::LISTING_BYTES).all().await?);
    if !greeting.ends_with(FLUSH) {
        // Nothing more will come, and the client must not wait for it.
        wire.requests.close();
    }
    wire.feed(greeting.slice_ref(without_service_line(&greeting))).await?;

    let Some(request) = wire.requests.recv().await else {
        return Ok(());
    };
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-git-upload-pack-request"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/x-git-upload-pack-result"));
    let mut body = Body::new(session.send(url, &headers, Some(request)).await?, wire.limit);
    while let Some(chunk) = body.next().await? {
        if !wire.feed(chunk).await? {
            break;
        }
    }
    Ok(())
}

/// What is left is what the server would have said over SSH.
fn without_service_line(greeting: &[u8]) -> &[u8] {
    let lines: [&[u8]; 2] = [b"001e# service=git-upload-pack\n0000", b"001d# service=git-upload-pack0000"];
    lines.iter().find_map(|line| greeting.strip_prefix(*line)).unwrap_or(greeting)
}
