//! Chart repositories over HTTP.

use std::sync::Arc;

use reqwest::StatusCode;
use reqwest::header::{ETAG, HeaderMap, IF_NONE_MATCH};
use tokio::task::spawn_blocking;
use url::Url;

use crate::endpoint::{Endpoint, VisitedUrls, public, sha256, under};
use crate::error::excerpt;
use crate::http::{Body, Clients, Session};
use crate::question::Listing;
use crate::{Credentials, Error, limits, oci};

use crate::chart_index::{Index, Release};

pub struct Repository<'a> {
    pub clients: &'a Clients,
    pub endpoint: &'a Endpoint,
    pub visited_urls: &'a VisitedUrls,
}

impl Repository<'_> {
    /// `previous` itself if nothing changed.
    pub async fn index(&self, previous: Option<Arc<Listing>>) -> Result<Arc<Listing>, Error> {
        let mut headers = HeaderMap::new();
        if let Some(Listing::Index(Index { entity_tag: Some(tag), .. })) = previous.as_deref() {
            headers.insert(IF_NONE_MATCH, tag.clone());
        }
        let url = under(&self.endpoint.url, "index.yaml", self.endpoint.query.as_deref());
        let response = self.session().send(url, &headers, None).await?;
        if let Some(previous) = previous.clone().filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(previous);
        }
        let entity_tag = response.headers().get(ETAG).cloned();
        let text = Body::new(response, limits::LISTING_BYTES).all().await?;
        let url = self.endpoint.url.clone();
        spawn_blocking(move || {
            let text_digest = sha256(&text);
            let is_same = |old: &Arc<Listing>| matches!(&**old, Listing::Index(old) if old.text_digest == text_digest);
            if let Some(previous) = previous.filter(is_same) {
                return Ok(previous);
            }
            let mut index = Index::parse(&url, &text)?;
            index.entity_tag = entity_tag;
            index.text_digest = text_digest;
            Ok(Arc::new(Listing::Index(index)))
        })
        .await?
    }

    /// Where a release's archive is, if the grant covers it. As in Helm, a relative URL starts at
    /// the repository and inherits its query.
    pub fn locate(&self, release: &Release) -> Result<Url, Error> {
        let Endpoint { url: base, query, .. } = self.endpoint;
        let relative = |text: &str| {
            let mut url = under(base, "", None).join(text).ok()?;
            if url.query().is_none() && url.origin() == base.origin() {
                url.set_query(query.as_deref());
            }
            Some(url)
        };
        let url =
            release.urls.iter().flatten().next().and_then(|text| Url::parse(text).ok().or_else(|| relative(text)));
        let url =
            url.filter(|url| matches!(url.scheme(), "https" | "http" | "oci")).ok_or_else(|| Error::Protocol {
                url: base.to_string(),
                cause: format!("version {:?} has no network URL", excerpt(&release.version)),
                expected: "a chart repository",
            })?;
        self.visited_urls.visit(base, &url)?;
        Ok(url)
    }

    pub async fn archive(&self, url: &Url, release: Release) -> Result<Vec<u8>, Error> {
        let response = self.session().send(url.clone(), &HeaderMap::new(), None).await?;
        let bytes = Body::new(response, limits::ARCHIVE_BYTES).all().await?;
        let url = public(url);
        let checking = spawn_blocking(move || {
            // Helm does not check it, so public indexes have stale digests that nobody mends.
            if release.sha256().is_some_and(|stated| !stated.eq_ignore_ascii_case(&sha256(&bytes))) {
                tracing::warn!(%url, "the chart does not have the digest that its index states; using it all the same");
            }
            bytes
        });
        Ok(checking.await?)
    }

    /// The repository and tag in an `oci://` URL. It is another origin, so it gets no credentials.
    pub fn in_registry(&self, url: &Url, release: &Release) -> (Endpoint, String) {
        let (path, tag) = url.path().split_once(['@', ':']).unwrap_or((url.path(), &release.version));
        let mut url = public(url);
        url.set_path(path);
        let credentials = Credentials::default();
        (Endpoint { url, path: path.into(), credentials, ..self.endpoint.clone() }, oci::chart_tag(tag))
    }

    fn session(&self) -> Session<'_> {
        Session::new(self.clients, self.endpoint, self.visited_urls)
    }
}
