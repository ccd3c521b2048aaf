//! The URL, format and body of a request.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use wasmop_model::write::at_version_of;
use wasmop_model::{Via, Write, json};

use crate::cluster::{Address, Request};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

pub fn url(address: Address, subresource: &str, query: &[(&str, &str)]) -> String {
    let kind = &address.resource.kind;
    let mut url = format!("/{}/{}", if kind.group().is_empty() { "api" } else { "apis" }, kind.api_version);
    let scope = if address.namespace.is_empty() { "" } else { "namespaces" };
    for segment in [scope, address.namespace, &address.resource.plural, address.name, subresource] {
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

/// The head and body. An update takes several requests, of which this gives the last.
pub fn encode(request: Request) -> (http::request::Builder, String) {
    let Request { address, manager, write, dry_run } = request;
    let manager = if let Write::Patch(patch) = write { &patch.manager } else { manager };
    let mut query = Vec::new();
    if !manager.is_empty() && !matches!(write, Write::Delete { .. }) {
        query.push(("fieldManager", manager));
    }
    if write.is_apply() {
        query.push(("force", "true"));
    }
    if dry_run {
        query.push(("dryRun", "All"));
    }
    let patch = |subresource, format| {
        http::Request::patch(url(address, subresource, &query)).header("content-type", format!("application/{format}"))
    };
    let with_json = |head: http::request::Builder| head.header("content-type", "application/json");
    match write {
        Write::Apply(manifest) => (patch("", "apply-patch+yaml"), as_yaml_text(manifest)),
        Write::Update(update) => (patch("", "apply-patch+yaml"), as_yaml_text(&update.manifest)),
        Write::Patch(fields) if fields.via == Via::Scale => {
            let mut body = at_version_of(&fields.manifest, json!({}));
            json::object_at(&mut body, &[])
                .extend(fields.manifest.get("spec").map(|spec| ("spec".into(), spec.clone())));
            (patch("scale", "merge-patch+json"), json::to_text(&body))
        }
        Write::Patch(fields) => (patch(fields.via.subresource(), "apply-patch+yaml"), as_yaml_text(&fields.manifest)),
        Write::Merge(body) => (patch("", "merge-patch+json"), json::to_text(body)),
        Write::MergeStatus(body) => (patch("status", "merge-patch+json"), json::to_text(body)),
        Write::ReplaceStatus { status, version } => {
            let steps = json!([
                {"op": "add", "path": "/metadata/resourceVersion", "value": version},
                {"op": "add", "path": "/status", "value": status},
            ]);
            (patch(if address.resource.has_status { "status" } else { "" }, "json-patch+json"), steps.to_string())
        }
        Write::Create(object) => {
            (with_json(http::Request::post(url(Address { name: "", ..address }, "", &query))), object.to_string())
        }
        Write::Delete { uid, version, propagation } => {
            let options = json!({
                "preconditions": {"uid": uid, "resourceVersion": version},
                "propagationPolicy": format!("{propagation:?}"),
                // With a body, the server does not read the query.
                "dryRun": dry_run.then_some(["All"]),
            });
            (with_json(http::Request::delete(url(address, "", &[]))), options.to_string())
        }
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
    use wasmop_model::names::is_valid_name;
    use wasmop_model::{Kind, Resource};

    use super::*;

    #[test]
    fn a_name_cannot_add_to_the_path_or_the_query() {
        let resource = Resource::guess(&Kind::new("v1", "ConfigMap"));
        let url = url(Address::new(&resource, "ns", "a?watch=1#b"), "", &[("container", "x&y=z")]);
        assert_eq!(url, "/api/v1/namespaces/ns/configmaps/a%3Fwatch%3D1%23b?container=x%26y%3Dz");
        assert!(["", "..", "a/b", "a%2fb"].iter().all(|name| !is_valid_name(name)));
    }
}
