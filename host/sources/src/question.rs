//! What has to be listed to resolve a revision, and the answer in that listing. It does no I/O.

use bytes::Bytes;
use reqwest::header::HeaderValue;

use crate::chart_index::Index;
use crate::endpoint::Endpoint;
use crate::git::refs::{self, Refs};
use crate::range::{Range, parse_version};
use crate::shared_request::Attempt;
use crate::{Error, Kind, Source, UrlFilter, limits, oci};

/// What a server is asked. One query answers many revisions.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Query {
    Refs,
    Index,
    File,
    /// A registry repository's tags.
    Tags,
    /// The digest of a tag, or of the highest tag in a range.
    Digest {
        revision: String,
        tag_prefix: String,
    },
}

#[derive(PartialEq)]
pub enum Listing {
    Refs(Refs),
    Index(Index),
    File(Download),
    Tags(Vec<String>),
    Digest(String),
}

pub enum Answer {
    Resolved(String),
    /// Only the repository's history can say which commit starts with these digits.
    Abbreviated(String),
}

/// A revision of a source whose URL is granted.
pub struct Question {
    pub endpoint: Endpoint,
    pub allowed: UrlFilter,
    pub kind: Kind,
    pub revision: String,
    pub chart: String,
    tag_prefix: String,
}

/// One file, as a server gave it.
#[derive(Clone, PartialEq)]
pub struct Download {
    pub digest: String,
    pub content: Bytes,
    pub entity_tag: Option<HeaderValue>,
}

impl Question {
    pub fn new(source: &Source, revision: &str) -> Result<Self, Error> {
        let mut endpoint = Endpoint::of(source)?;
        let chart = source.chart.as_deref().unwrap_or_default().trim();
        if source.kind == Kind::Chart {
            let is_name = |part: &str| {
                part.starts_with(char::is_alphanumeric)
                    && part.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
            };
            if !chart.split('/').all(is_name) {
                return Err(Error::ChartName { url: endpoint.url.into() });
            }
            if endpoint.url.scheme() == "oci" {
                endpoint = endpoint.below(chart);
            }
        }
        let revision = match (revision.trim(), source.kind) {
            (revision, _) if revision.len() > limits::REVISION_BYTES => {
                let revision = crate::error::excerpt(revision);
                return Err(Error::Revision { revision, expected: "of a usable length" });
            }
            ("", Kind::Git) => "HEAD".into(),
            ("", Kind::Chart) => "*".into(),
            ("", Kind::Oci) => "latest".into(),
            (revision, Kind::Git) if refs::is_full_commit(revision) => revision.to_ascii_lowercase(),
            (revision, _) => revision.into(),
        };
        Ok(Self {
            endpoint,
            allowed: source.allowed.clone(),
            kind: source.kind,
            revision,
            chart: chart.into(),
            tag_prefix: source.tag_prefix.clone().unwrap_or_default(),
        })
    }

    /// None for a revision that is its own answer: a full commit or a digest.
    pub fn query(&self) -> Option<Query> {
        let digest = |revision: String| Query::Digest { revision, tag_prefix: self.tag_prefix.clone() };
        match self.kind {
            Kind::Git => (!refs::is_full_commit(&self.revision)).then_some(Query::Refs),
            Kind::Chart if self.endpoint.url.scheme() != "oci" => Some(Query::Index),
            Kind::File => Some(Query::File),
            _ if oci::is_digest(&self.revision) => None,
            Kind::Chart if self.chart_range().is_some() => Some(Query::Tags),
            Kind::Chart => Some(digest(oci::chart_tag(&self.revision))),
            Kind::Oci => Some(digest(self.revision.clone())),
        }
    }

    pub fn answer(&self, attempt: &Attempt<Listing>) -> Result<Answer, Error> {
        let url = &self.endpoint.url;
        let missing =
            |wanted: String| Error::NoRevision { url: url.to_string(), wanted, revision: self.revision.clone() };
        let resolved = match &*attempt.result_for(&self.allowed, url)? {
            Listing::Refs(listed) => match listed.find(&self.revision, &self.tag_prefix) {
                Some(commit) => commit,
                None if refs::is_commit(&self.revision) => {
                    return Ok(Answer::Abbreviated(self.revision.to_ascii_lowercase()));
                }
                None if Range::parse_unless_version(&self.revision).is_some() => {
                    return Err(missing("tag in the range".into()));
                }
                None => return Err(missing("branch, tag or commit".into())),
            },
            Listing::Index(index) => index.find(url, &self.chart, &self.revision)?.version.clone(),
            Listing::File(file) => file.digest.clone(),
            Listing::Tags(tags) => {
                let versions: Vec<_> = tags.iter().map(|tag| oci::chart_version(tag)).collect();
                let named = versions.iter().map(|version| (version.as_str(), version));
                let exact = versions.iter().find(|version| **version == self.revision);
                let found = exact.or_else(|| self.chart_range()?.highest(named));
                found.ok_or_else(|| missing("version in the range".into()))?.clone()
            }
            Listing::Digest(_) if self.kind == Kind::Chart => self.revision.clone(),
            Listing::Digest(digest) => digest.clone(),
        };
        Ok(Answer::Resolved(resolved))
    }

    /// As in Helm, `1.2` is a range of chart versions and `1.2.3` is one version.
    fn chart_range(&self) -> Option<Range> {
        let numbers = self.revision.split(['-', '+']).next().unwrap_or_default();
        let is_exact = parse_version(&self.revision).is_some() && numbers.split('.').count() == 3;
        Range::parse(&self.revision).filter(|_| !is_exact)
    }
}
