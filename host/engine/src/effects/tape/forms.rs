//! How requests, answers and results are written on a tape. Recordings store these forms, so none may change.
//! The interface's own records are written field by field, as they cannot change either.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_model::interface::{Child, Content, Health, Kind, Mode, Mount, Request};
use wasmop_model::json::is_default;
use wasmop_model::{interface, json};
use wasmop_sandbox::Called;

/// JSON text from the host, written as the structure that it holds.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct Json(pub String);

/// Bytes, written as text where they are text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Spelled", into = "Spelled")]
pub struct Data(pub Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "text, or {base64: TEXT}")]
enum Spelled {
    Text(String),
    Binary { base64: String },
}

/// A request. A recorded call has no last pass.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    #[serde(default, skip_serializing_if = "is_default")]
    pub finalize: bool,
    pub parent: Value,
    pub config: Value,
    pub options: Value,
    pub children: Vec<AskedChild>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskedChild {
    pub object: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    pub options: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Answered {
    status: u16,
    headers: Vec<String>,
    body: Data,
}

pub struct HttpResponse(pub http::Response<Bytes>);

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self(value.to_string())
    }
}

impl From<Json> for Value {
    fn from(text: Json) -> Self {
        serde_json::from_str(&text.0).unwrap_or_default()
    }
}

impl From<Data> for Spelled {
    fn from(data: Data) -> Self {
        String::from_utf8(data.0)
            .map_or_else(|binary| Self::Binary { base64: BASE64_STANDARD.encode(binary.as_bytes()) }, Self::Text)
    }
}

impl TryFrom<Spelled> for Data {
    type Error = base64::DecodeError;

    fn try_from(spelled: Spelled) -> Result<Self, Self::Error> {
        match spelled {
            Spelled::Text(text) => Ok(Self(text.into())),
            Spelled::Binary { base64 } => BASE64_STANDARD.decode(base64).map(Self),
        }
    }
}

impl Asked {
    pub fn new(request: &Request, finalize: bool) -> Self {
        let parsed = |text: &String| Value::from(Json(text.clone()));
        let child = |child: &Child| AskedChild {
            object: parsed(&child.object),
            health: child.health.clone(),
            options: parsed(&child.options),
        };
        let [parent, config, options] = [&request.parent, &request.config, &request.options].map(parsed);
        Self { finalize, parent, config, options, children: request.children.iter().map(child).collect() }
    }

    pub fn request(&self) -> Request {
        let child = |child: &AskedChild| Child {
            object: child.object.to_string(),
            health: child.health.clone(),
            options: child.options.to_string(),
        };
        let [parent, config, options] = [&self.parent, &self.config, &self.options].map(Value::to_string);
        Request { parent, config, options, children: self.children.iter().map(child).collect(), last_pass: None }
    }
}

fn header_lines(headers: &HeaderMap) -> Vec<String> {
    let mut lines: Vec<_> = headers.iter().collect();
    // The order of different headers means nothing, and follows a hash in some languages.
    lines.sort_by_key(|(name, _)| name.as_str());
    lines.iter().map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))).collect()
}

impl Serialize for HttpResponse {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (status, headers) = (self.0.status().as_u16(), header_lines(self.0.headers()));
        Answered { status, headers, body: Data(self.0.body().to_vec()) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for HttpResponse {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Answered { status, headers, body } = Answered::deserialize(deserializer)?;
        let mut response = http::Response::builder().status(status);
        for line in &headers {
            let (name, value) = line.split_once(": ").unwrap_or((line, ""));
            response = match HeaderName::try_from(name) {
                // Redaction changes the length. The answer to HEAD has one and no body.
                Ok(header::CONTENT_LENGTH) if !body.0.is_empty() => {
                    response.header(name, HeaderValue::from(body.0.len()))
                }
                _ => response.header(name, value.as_bytes()),
            };
        }
        response.body(body.0.into()).map(Self).map_err(serde::de::Error::custom)
    }
}

/// JSON text from a plugin, which may be anything. Null if it says nothing.
fn given(text: &str) -> Value {
    if matches!(text, "" | "{}") { Value::Null } else { json::parse(text).unwrap_or_else(|_| text.into()) }
}

/// Without the defaults, which one SDK spells out and another does not.
pub fn options(text: &str) -> Value {
    fn is_a_default(key: &str, value: &Value) -> bool {
        match key {
            _ if value.is_null() || *value == json!([]) => true,
            "prune" => value == true,
            "wave" => value == 0,
            _ => value == false,
        }
    }
    fn thin(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|key, field| !is_a_default(key, field));
            fields.values_mut().for_each(thin);
        }
    }
    let mut options = given(text);
    thin(&mut options);
    if options == json!({}) { Value::Null } else { options }
}

/// Without the fields that say nothing, at the top only: below it they may be an object's own.
pub fn without_blanks(mut value: Value) -> Value {
    json::object_at(&mut value, &[]).retain(|_, field| !field.is_null() && *field != json!([]));
    value
}

pub fn read(kind: &Kind, namespace: &Option<String>, name: (&str, &str), options: &str) -> Value {
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "namespace": namespace, name.0: name.1, "options": self::options(options)})
}

pub fn object(object: &interface::Object) -> Value {
    let mode = Some(object.mode).filter(|mode| *mode != Mode::Apply);
    without_blanks(json!({"manifest": given(&object.manifest), "mode": mode, "options": options(&object.options)}))
}

pub fn source(source: &interface::Source, revision: &str) -> Value {
    // A plugin that has come to ask for submodules can still be tried on its older recordings.
    let mut given = given(&source.options);
    let text = match given.as_object_mut().and_then(|fields| fields.remove("submodules")) {
        Some(_) => &given.to_string(),
        None => &source.options,
    };
    json!({"kind": source.kind, "url": source.url, "options": options(text), "revision": revision})
}

pub fn tool_run(name: &str, mounts: &[Mount], arguments: &str) -> Value {
    let mount = |mount: &Mount| match &mount.content {
        Content::Tree(tree) => json!({"path": mount.path, "tree": tree}),
        Content::File(bytes) => json!({"path": mount.path, "file": Data(bytes.clone())}),
    };
    json!({"name": name, "mounts": mounts.iter().map(mount).collect::<Value>(), "arguments": given(arguments)})
}

pub fn http_request(request: &http::Request<Bytes>) -> Value {
    let body = Some(Data(request.body().to_vec())).filter(|body| !body.0.is_empty());
    json!({"method": request.method().as_str(), "url": request.uri().to_string(), "headers": header_lines(request.headers()), "body": body})
}

pub fn result(called: &Called) -> Value {
    let whole = |text: &Option<String>| text.as_deref().map(|text| json::parse(text).unwrap_or_else(|_| text.into()));
    let mut result = match &called.result {
        Ok(Ok((response, done))) => json!({
            "objects": response.objects.iter().map(object).collect::<Value>(),
            "status": whole(&response.status),
            "health": response.health,
            "events": response.events,
            "requeueAfterMillis": response.requeue_after_millis,
            "parentPatch": whole(&response.parent_patch),
            "options": options(&response.options),
            "done": done.then_some(true),
        }),
        Ok(Err(failure)) => json!({
            "failure": {"message": failure.message, "permanent": failure.permanent},
            "status": whole(&failure.status),
            "events": failure.events,
            "options": options(&failure.options),
        }),
        Err(stopped) => json!({"stopped": stopped.to_string()}),
    };
    // It may hold secrets in any form.
    json::remove(&mut result, "/options/memo");
    json::remove(&mut result, "/options/proposal");
    without_blanks(result)
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use wasmop_model::interface::{EntryKind, ErrorKind, HealthState};

    use super::*;

    fn assert_spelled<Case: Serialize + DeserializeOwned>(names: &str) {
        for name in names.split(' ') {
            assert_eq!(json!(serde_json::from_value::<Case>(name.into()).unwrap()), name);
        }
    }

    /// These come from generated code, which a new wasmtime could name otherwise.
    #[test]
    fn the_cases_of_the_interfaces_enums_keep_their_stored_spelling() {
        assert_spelled::<HealthState>("Healthy Suspended Progressing Missing Degraded Unknown");
        assert_spelled::<Mode>("Apply Create Keep Delete Release");
        assert_spelled::<ErrorKind>("Denied NotFound Invalid Unavailable");
        assert_spelled::<EntryKind>("File Directory OutsideLink BrokenLink Submodule");
        assert_spelled::<interface::SourceKind>("Git Chart Oci");
    }
}
