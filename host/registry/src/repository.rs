//! The endpoints of the OCI distribution specification. Content is checked against its digest here.

use bytes::Bytes;
use futures::StreamExt;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciManifest,
};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, LINK, LOCATION};
use reqwest::{Body, Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wasmop_model::oci::is_sha256;

use crate::session::{Access, Session, invalid};
use crate::transfer::{Answer, MAX_DOCUMENT_BYTES, Transfer};
use crate::{Credentials, Error, Progress, Reference, Settings, blocking, sha256};

const CONTENT_DIGEST: HeaderName = HeaderName::from_static("docker-content-digest");
const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];
const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: u64 = 4 * MAX_DOCUMENT_BYTES;
const UPLOAD_CHUNK_BYTES: usize = 64 << 10;

pub(crate) struct Repository {
    session: Session,
    name: String,
}

#[derive(Deserialize)]
struct TagList {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ReferrerList {
    manifests: Option<Vec<ImageIndexEntry>>,
}

impl Repository {
    pub async fn open(
        settings: &Settings,
        reference: &Reference,
        credentials: &Credentials,
        access: Access,
    ) -> Result<Self, Error> {
        let session = Session::open(settings, reference, credentials, access).await?;
        Ok(Self { session, name: reference.name() })
    }

    /// The manifest at a tag or digest, and its digest.
    pub async fn manifest(&mut self, version: &str) -> Result<(String, OciManifest), Error> {
        let subject = self.subject(version)?;
        let answer = self.request_manifest(Method::GET, version, &subject).await?;
        let digest = sha256(&answer.body);
        let promised =
            [Some(version), answer.header(CONTENT_DIGEST)].into_iter().flatten().find(|text| is_sha256(text));
        expect_digest(&subject, promised.unwrap_or(&digest), &digest)?;
        let manifest =
            serde_json::from_slice(&answer.body).map_err(|_| invalid(&subject, "it is not an OCI manifest"))?;
        Ok((digest, manifest))
    }

    /// Asks with HEAD, which registries do not count as a pull.
    pub async fn manifest_digest(&mut self, version: &str) -> Result<String, Error> {
        let subject = self.subject(version)?;
        match self.request_manifest(Method::HEAD, version, &subject).await {
            Ok(_) if is_sha256(version) => return Ok(version.to_owned()),
            Ok(answer) => {
                if let Some(digest) = answer.header(CONTENT_DIGEST).filter(|digest| is_sha256(digest)) {
                    return Ok(digest.to_owned());
                }
            }
            // Only the answer to a GET says why.
            Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(self.manifest(version).await?.0)
    }

    /// The blob's `urls` are ignored: content comes from the registry that was named.
    pub async fn blob(&mut self, blob: &OciDescriptor, max_bytes: u64, progress: &Progress) -> Result<Vec<u8>, Error> {
        let size = self.checked_size(blob, max_bytes)?;
        let subject = self.blob_subject(&blob.digest);
        let (path, transfer) = (format!("blobs/{}", blob.digest), Transfer::Download { size, progress });
        let body = match self.session.send(Method::GET, &path, &subject, transfer, |request| request).await {
            Err(Error::TooLarge { .. }) => return Err(invalid(&subject, "it is longer than its manifest says")),
            other => other?.body,
        };
        let (actual, body) = blocking(move || (sha256(&body), body)).await;
        expect_digest(&subject, &blob.digest, &actual)?;
        Ok(body)
    }

    /// The size of a well-formed descriptor within the limit.
    pub fn checked_size(&self, blob: &OciDescriptor, limit: u64) -> Result<u64, Error> {
        match u64::try_from(blob.size).ok().filter(|_| is_sha256(&blob.digest)) {
            None => Err(invalid(&self.name, "a layer lacks a valid size or sha256 digest")),
            Some(size) if size > limit => Err(Error::TooLarge { subject: self.blob_subject(&blob.digest), limit }),
            Some(size) => Ok(size),
        }
    }

    pub async fn tags(&mut self) -> Result<Vec<String>, Error> {
        let subject = format!("the tag list of {}", self.name);
        let pages: Vec<TagList> = self.pages("tags/list".into(), &subject).await?;
        Ok(pages.into_iter().flat_map(|page| page.tags.unwrap_or_default()).collect())
    }

    /// What the referrers API lists for `digest`.
    pub async fn referrers(&mut self, digest: &str) -> Result<Vec<ImageIndexEntry>, Error> {
        let subject = format!("the referrer list of {}@{digest}", self.name);
        let pages: Vec<ReferrerList> = self.pages(format!("referrers/{digest}"), &subject).await?;
        Ok(pages.into_iter().flat_map(|page| page.manifests.unwrap_or_default()).collect())
    }

    /// Uploads `content` unless the repository has it.
    pub async fn put_blob(&mut self, digest: &str, content: Bytes, progress: &Progress) -> Result<(), Error> {
        let (session, subject) = (&mut self.session, &self.name);
        match session
            .send(Method::HEAD, &format!("blobs/{digest}"), subject, Transfer::Document, |request| request)
            .await
        {
            Ok(_) => return Ok(()),
            Err(error) if error.is_outage() => return Err(error),
            // Mostly "not found". Anything else comes again below, with a body that explains it.
            Err(_) => {}
        }
        let empty = |request: RequestBuilder| request.header(CONTENT_LENGTH, 0);
        let opened = session.send(Method::POST, "blobs/uploads/", subject, Transfer::Document, empty).await?;
        let location = opened.header(LOCATION).and_then(|location| opened.url.join(location).ok());
        let mut location = location.ok_or_else(|| invalid(subject, "it names no place to upload to"))?;
        location.query_pairs_mut().append_pair("digest", digest);
        let upload = |request: RequestBuilder| {
            request
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CONTENT_LENGTH, content.len())
                .body(reporting_body(content.clone(), progress.clone()))
        };
        session.send(Method::PUT, location.as_str(), subject, Transfer::Upload, upload).await?;
        Ok(())
    }

    /// Returns the manifest's digest.
    pub async fn put_manifest(&mut self, tag: &str, manifest: Bytes) -> Result<String, Error> {
        let (path, subject) = (format!("manifests/{tag}"), self.subject(tag)?);
        let upload =
            |request: RequestBuilder| request.header(CONTENT_TYPE, OCI_IMAGE_MEDIA_TYPE).body(manifest.clone());
        let answer = self.session.send(Method::PUT, &path, &subject, Transfer::Document, upload).await?;
        let digest = sha256(&manifest);
        let stored = answer.header(CONTENT_DIGEST).filter(|stored| is_sha256(stored));
        expect_digest(&subject, &digest, stored.unwrap_or(&digest))?;
        Ok(digest)
    }

    async fn request_manifest(&mut self, method: Method, version: &str, subject: &str) -> Result<Answer, Error> {
        let accept = |request: RequestBuilder| request.header(ACCEPT, MANIFEST_TYPES.join(", "));
        self.session.send(method, &format!("manifests/{version}"), subject, Transfer::Document, accept).await
    }

    async fn pages<T: DeserializeOwned>(&mut self, mut target: String, subject: &str) -> Result<Vec<T>, Error> {
        let (mut pages, mut bytes) = (Vec::new(), 0);
        while pages.len() < MAX_PAGES {
            let answer =
                self.session.send(Method::GET, &target, subject, Transfer::Document, |request| request).await?;
            bytes += answer.body.len() as u64;
            if bytes > MAX_LIST_BYTES {
                return Err(Error::TooLarge { subject: subject.to_owned(), limit: MAX_LIST_BYTES });
            }
            pages.push(serde_json::from_slice(&answer.body).map_err(|error| invalid(subject, error))?);
            let Some(next) = answer.header(LINK).and_then(next_link) else {
                return Ok(pages);
            };
            target = answer.url.join(next).map_err(|error| invalid(subject, error))?.into();
        }
        Err(invalid(subject, format!("it has more than {MAX_PAGES} pages")))
    }

    /// Names a version in messages, and refuses a malformed digest before it becomes a path.
    fn subject(&self, version: &str) -> Result<String, Error> {
        let separator = if version.contains(':') { '@' } else { ':' };
        let subject = format!("{}{separator}{version}", self.name);
        Ok(subject.parse::<Reference>().map(|_| subject)?)
    }

    fn blob_subject(&self, digest: &str) -> String {
        format!("the layer {digest} of {}", self.name)
    }
}

fn expect_digest(subject: &str, expected: &str, actual: &str) -> Result<(), Error> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::Digest { subject: subject.to_owned(), expected: expected.to_owned(), actual: actual.to_owned() })
}

/// The target of `<TARGET>; rel="next"`.
fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next")).map(|(target, _)| target)
}

fn reporting_body(content: Bytes, progress: Progress) -> Body {
    let total = content.len();
    let chunks = futures::stream::iter((0..total).step_by(UPLOAD_CHUNK_BYTES)).map(move |start| {
        let end = total.min(start + UPLOAD_CHUNK_BYTES);
        if let Some(report) = &progress {
            report(end as u64, total as u64);
        }
        Ok::<_, std::convert::Infallible>(content.slice(start..end))
    });
    Body::wrap_stream(chunks)
}
