//! The requests that wasmop makes about objects.

use wasmop_model::names::is_valid_name;
use std::sync::Arc;

use http::Request;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::ApiError;
use crate::Connection;
use wasmop_model::Received;
use wasmop_model::Resource;
use crate::fence;
use wasmop_model::interface::options::Propagation;
use wasmop_model::json;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
const PAGE: &str = "500";

/// Where an object is. With an empty name, its collection.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub resource: &'a Resource,
    pub namespace: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Patch {
    /// Server-side apply, forced.
    Apply,
    /// `Apply`, changing nothing.
    DryRun,
    Merge,
    /// `Merge`, changing nothing.
    MergeDryRun,
    /// `Merge`, of the status subresource.
    Status,
    /// A JSON patch, of the status subresource if there is one.
    WholeStatus,
}

impl<'a> Address<'a> {
    pub fn new(resource: &'a Resource, namespace: &'a str, name: &'a str) -> Self {
        Self { resource, namespace, name }
    }


    pub(crate) fn url(self, subresource: &str, query: &[(&str, &str)]) -> String {
        let kind = &self.resource.kind;
        let mut url = format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version);
        let scope = if self.namespace.is_empty() { "" } else { "namespaces" };
        for segment in [scope, self.namespace, &self.resource.plural, self.name, subresource] {
            if !segment.is_empty() {
                url.push('/');
                url.extend(utf8_percent_encode(segment, SEGMENT));
            }
        }
        if !query.is_empty() {
            url.push('?');
            url += &url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        }
        url
    }
}

fn absent_as_none(answer: Result<Value, ApiError>) -> Result<Option<Value>, ApiError> {
    match answer {
        Err(error) if error.code() == 404 => Ok(None),
        other => other.map(Some),
    }
}

impl Connection {
    /// Asks the server, not a cache.
    pub async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError> {
        absent_as_none(self.send_json(Request::get(address.url("", &[])), Vec::new()).await)
    }

    /// Asks the server for the few objects with these labels. With no namespace, in all of them.
    pub async fn list(&self, resource: &Resource, namespace: &str, labels: &str) -> Result<Vec<Value>, ApiError> {
        let url = Address::new(resource, namespace, "").url("", &[("labelSelector", labels)]);
        Ok(json::items(&self.send_json(Request::get(url), Vec::new()).await?["items"]).to_vec())
    }

    /// Goes through the metadata of a collection's objects that have some labels, a page at a time.
    pub async fn each_metadata(
        &self,
        collection: Address<'_>,
        labels: &str,
        mut visit: impl FnMut(Value),
    ) -> Result<(), ApiError> {
        let (kind, mut next) = (&collection.resource.kind, String::new());
        loop {
            let url = collection.url("", &[("labelSelector", labels), ("limit", PAGE), ("continue", &next)]);
            let request =
                Request::get(url).header("accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");
            let page = self.send_json(request, Vec::new()).await?;
            for item in json::items(&page["items"]) {
                visit(json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": item["metadata"]}));
            }
            next = json::text(&page["metadata"]["continue"]).into();
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    /// The metadata of the objects of many kinds that have some labels. A kind that may not be listed is passed over.
    pub async fn search(
        &self,
        resources: &[Arc<Resource>],
        namespace: &str,
        labels: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let mut found = Vec::new();
        for resource in resources {
            match self.each_metadata(Address::new(resource, namespace, ""), labels, |object| found.push(object)).await {
                Err(error) if !matches!(error.code(), 403..=405 | 503) => return Err(error),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Where this process keeps what has no other namespace.
    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn patch(
        &self,
        address: Address<'_>,
        how: Patch,
        manager: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        self.parse(&self.patch_unparsed(address, how, manager, body).await?.text)
    }

    /// For an answer that goes straight into a cache.
    pub async fn patch_unparsed(
        &self,
        address: Address<'_>,
        how: Patch,
        manager: &str,
        body: &Value,
    ) -> Result<Received, ApiError> {
        let query = [("fieldManager", manager), ("force", "true"), ("dryRun", "All")];
        let (url, format) = match how {
            Patch::Apply => (address.url("", &query[..2]), "application/apply-patch+yaml"),
            Patch::DryRun => (address.url("", &query), "application/apply-patch+yaml"),
            Patch::Merge => (address.url("", &query[..1]), "application/merge-patch+json"),
            Patch::MergeDryRun => (address.url("", &[query[0], query[2]]), "application/merge-patch+json"),
            Patch::WholeStatus => {
                let subresource = if address.resource.has_status { "status" } else { "" };
                (address.url(subresource, &query[..1]), "application/json-patch+json")
            }
            Patch::Status => (address.url("status", &query[..1]), "application/merge-patch+json"),
        };
        let body = if matches!(how, Patch::Apply | Patch::DryRun) { as_yaml_text(body) } else { json::to_text(body) };
        let answer = self.write(Request::patch(url).header("content-type", format), body).await?;
        Received::new(answer.into()).map_err(|error| self.unreadable(&error))
    }

    /// Never for a child: a POST leaves an entry in `managedFields` that later applies conflict with.
    pub async fn post(&self, address: Address<'_>, body: &Value, dry_run: bool) -> Result<Value, ApiError> {
        let url = Address { name: "", ..address }.url("", if dry_run { &[("dryRun", "All")] } else { &[] });
        self.parse(&self.write(Request::post(url).header("content-type", "application/json"), body.to_string()).await?)
    }

    /// Deletes the object only as it was seen. Gives it back if it lingers, being finalized.
    pub async fn delete(
        &self,
        address: Address<'_>,
        seen: &Value,
        propagation: Propagation,
    ) -> Result<Option<Value>, ApiError> {
        let options = json!({
            "preconditions": {"uid": seen["metadata"]["uid"], "resourceVersion": seen["metadata"]["resourceVersion"]},
            "propagationPolicy": format!("{propagation:?}"),
        });
        let request = Request::delete(address.url("", &[])).header("content-type", "application/json");
        let answer = absent_as_none(self.write(request, options.to_string()).await.and_then(|text| self.parse(&text)))?;
        Ok(answer.filter(|object| object["metadata"]["deletionTimestamp"].is_string()))
    }

    async fn write(&self, request: http::request::Builder, body: String) -> Result<String, ApiError> {
        let answer = fence::guard(self.send(request, body.into())).await;
        answer.map_err(|closed| ApiError::Answered { code: 503, message: closed.to_string() })?
    }

    pub async fn pod_log(&self, pod: Address<'_>, query: &[(&str, &str)]) -> Result<String, ApiError> {
        self.send(Request::get(pod.url("log", query)), Vec::new()).await
    }
}

/// The server reads an apply as YAML, which forbids or folds a few characters that JSON leaves bare.
fn as_yaml_text(body: &Value) -> String {
    let text = json::to_text(body);
    let troublesome = |letter: char| {
        matches!(letter, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(troublesome) {
        return text;
    }
    text.chars()
        .map(|letter| if troublesome(letter) { format!("\\u{:04x}", u32::from(letter)) } else { letter.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use wasmop_model::Kind;

    #[test]
    fn a_name_cannot_add_to_the_path_or_the_query() {
        let resource = Resource::guess(&Kind::new("v1", "ConfigMap"));
        let url = Address::new(&resource, "ns", "a?watch=1#b").url("", &[("container", "x&y=z")]);
        assert_eq!(url, "/api/v1/namespaces/ns/configmaps/a%3Fwatch%3D1%23b?container=x%26y%3Dz");
        assert!(["", "..", "a/b", "a%2fb"].iter().all(|name| !is_valid_name(name)));
    }
}
