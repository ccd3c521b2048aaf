//! One file at an HTTP URL. Its revision is the digest of its content.

use std::sync::Arc;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{ETAG, HeaderMap, IF_NONE_MATCH};
use tokio::task::spawn_blocking;

use crate::endpoint::{Endpoint, sha256};
use crate::http::{Body, Session};
use crate::question::{Download, Listing};
use crate::{Error, limits};

/// The file's name in its tree.
pub const NAME: &str = "content";

/// `previous` itself if the server says that nothing changed.
pub async fn download(
    mut session: Session<'_>,
    endpoint: &Endpoint,
    previous: Option<Arc<Listing>>,
) -> Result<Arc<Listing>, Error> {
    let mut headers = HeaderMap::new();
    if let Some(Listing::File(Download { entity_tag: Some(tag), .. })) = previous.as_deref() {
        headers.insert(IF_NONE_MATCH, tag.clone());
    }
    let mut url = endpoint.url.clone();
    url.set_query(endpoint.query.as_deref());
    let response = session.send(url, &headers, None).await?;
    if let Some(previous) = previous.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
        return Ok(previous);
    }
    let entity_tag = response.headers().get(ETAG).cloned();
    let content = Bytes::from(Body::new(response, limits::FILE_BYTES).all().await?);
    let named = move || Download { digest: format!("sha256:{}", sha256(&content)), content, entity_tag };
    Ok(Arc::new(Listing::File(spawn_blocking(named).await?)))
}
