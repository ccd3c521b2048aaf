//! A chart repository's index.yaml, reduced to what finds an archive.

use std::collections::HashMap;

use serde::Deserialize;
use url::Url;

use crate::error::excerpt;
use crate::range::Range;
use crate::{Error, limits};

#[derive(PartialEq, Deserialize)]
pub struct Index {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[serde(default)]
    entries: Option<HashMap<String, Option<Vec<Option<Release>>>>>,
    /// The server's ETag, with which the next poll can be answered by "not modified".
    #[serde(skip)]
    pub entity_tag: Option<reqwest::header::HeaderValue>,
    /// Saves parsing the same text again, which takes seconds, where there is no ETag.
    #[serde(skip)]
    pub text_digest: String,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Release {
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub digest: Option<String>,
    #[serde(default)]
    pub urls: Option<Vec<String>>,
}

impl Release {
    /// The archive's digest, if the index states one that can be checked.
    pub fn sha256(&self) -> Option<&str> {
        let digest = self.digest.as_deref()?;
        Some(digest.trim_start_matches("sha256:")).filter(|hex| hex.len() == 64)
    }
}

impl Index {
    pub fn parse(url: &Url, text: &[u8]) -> Result<Self, Error> {
        // The defaults suit a configuration file; a public index has millions of nodes.
        let most = limits::LISTING_BYTES as usize;
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_events: most, max_nodes: most, max_total_scalar_bytes: most },
            with_snippet: false,
        };
        serde_saphyr::from_slice_with_options(text, options).map_err(|error| Error::Protocol {
            url: url.to_string(),
            cause: format!("index.yaml: {}", excerpt(&error.to_string())),
            expected: "a chart repository",
        })
    }

    /// The release with exactly this version, else the highest in the range.
    pub fn find(&self, url: &Url, chart: &str, revision: &str) -> Result<&Release, Error> {
        let releases = self.entries.as_ref().and_then(|entries| entries.get(chart));
        let releases = releases.ok_or_else(|| Error::NoChart { url: url.to_string(), chart: chart.into() })?;
        let releases = releases.iter().flatten().flatten();
        if let Some(exact) = releases.clone().find(|release| release.version == revision) {
            return Ok(exact);
        }
        let range = Range::parse(revision).ok_or_else(|| Error::Revision {
            revision: revision.into(),
            expected: "a chart version or a range such as 1.2.x",
        })?;
        range.highest(releases.map(|release| (release.version.as_str(), release))).ok_or_else(|| Error::NoRevision {
            url: url.to_string(),
            wanted: format!("version of {chart} that matches"),
            revision: revision.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str, revision: &str) -> Result<String, Error> {
        let url = Url::parse("https://charts.example.com").unwrap();
        Ok(Index::parse(&url, text.as_bytes())?.find(&url, "web", revision)?.version.clone())
    }

    #[test]
    fn an_index_reads_the_same_however_it_was_saved() {
        let yaml = "apiVersion: v1\nentries:\n  old:\n  web:\n  - {version: 1.9.0, urls: &u [a]}\n  -\n  - {version: 1.10, urls: *u, digest: 123}\n";
        let json = r#"{"apiVersion":"v1","entries":{"web":[{"version":"1.10","urls":null,"keywords":["a"]}]}}"#;
        let windows = format!("\u{feff}---\r\n# generated\r\n{}", yaml.replace('\n', "\r\n"));
        for text in [yaml, json, &windows] {
            assert_eq!(version(text, "1.x").unwrap(), "1.10", "{text}");
        }
    }

    #[test]
    fn an_exact_version_wins_over_the_range_that_it_also_is() {
        let text = "apiVersion: v1\nentries: {web: [{version: 1.2.5}, {version: '1.2'}, {version: v2.0.0}]}";
        assert_eq!(version(text, "1.2").unwrap(), "1.2");
        assert_eq!(version(text, "1").unwrap(), "1.2.5");
        assert_eq!(version(text, "2.0.0").unwrap(), "v2.0.0");
    }

    #[test]
    fn a_page_that_is_no_index_is_not_taken_for_an_empty_one() {
        for text in ["", "<html>Sign in</html>", "{\"error\": \"no\"}"] {
            assert!(matches!(version(text, "*"), Err(Error::Protocol { .. })), "{text}");
        }
    }
}
