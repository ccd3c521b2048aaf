//! Converting an object to another version of its kind, by the plugin's function and with no loss.

mod round_trip;
mod sandboxed;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use round_trip::RoundTrip;
use sandboxed::{Function, Sandboxed};
use serde_json::{Value, json};
use wasmop_model::conversion::{Loss, Notes, Restoration, content, version_names};
use wasmop_model::reconciler::{Limits, Spec};
use wasmop_model::{Declaration, Kind, ObjectId, json, marks, schema};
use wasmop_sandbox::Plugin;

use crate::effects::Services;
use crate::setup::Described;

/// The API server's limit for all the annotations of an object.
const ANNOTATION_BYTES: usize = 256 << 10;
/// How many calls may go into finding out which kept values an edit has outdated.
const MAX_TRIALS: usize = 64;

pub struct Converter {
    /// The version that the plugin reconciles. Every conversion goes through it.
    pub hub: Kind,
    /// Stands for the plugin and its config.
    pub revision: String,
    schemas: BTreeMap<String, Value>,
    function: Box<dyn Function>,
}

/// One object on its way between two versions. Its methods take and give only its content.
struct Hop<'a> {
    converter: &'a Converter,
    metadata: &'a Value,
    from: &'a str,
    to: &'a str,
}

impl Converter {
    /// None unless the plugin serves several versions of the Reconciler's kind.
    pub fn new(plugin: &Described, spec: &Spec, services: &Arc<Services>) -> Option<Self> {
        let (hub, revision) = (spec.target.kind(), Self::revision_of(plugin, spec));
        let crd = plugin.converted_crd(&hub)?;
        let function = Sandboxed::new(&plugin.loaded.component, spec.config_json(), spec.limits(), services);
        Some(Self { revision, ..Self::with(Box::new(function), crd, hub) })
    }

    /// Through the version that the plugin names by itself, where no Reconciler says which is the hub. None unless
    /// `kind`, in any API group, is one of its versions.
    pub async fn of_own_version(
        plugin: &Plugin,
        kind: &Kind,
        config: &str,
        limits: Limits,
        services: &Arc<Services>,
    ) -> Option<Self> {
        let describe = |target: Option<Kind>| async move {
            Declaration::parse(plugin.describe(target.map(Into::into), config.into(), limits).await.ok()?).ok()
        };
        let options = describe(None).await?.options;
        let own = options.target.filter(|_| options.converts)?;
        let hub = Kind::new(&format!("{}/{}", kind.group(), own.version()), &kind.kind);
        let declaration = describe(Some(hub.clone())).await?;
        let function = Box::new(Sandboxed::new(plugin, config.into(), limits, services));
        let converter = Self::with(function, declaration.converted_crd(&hub)?, hub);
        converter.has_version(kind.version()).then_some(converter)
    }

    /// The spec with `for` moved to the plugin's own version, if it names one that the plugin only converts.
    pub async fn with_own_hub(plugin: &Plugin, spec: &Spec, services: &Arc<Services>) -> Spec {
        let converter =
            Self::of_own_version(plugin, &spec.target.kind(), &spec.config_json(), spec.limits(), services).await;
        let hub = converter.map_or(spec.target.kind(), |converter| converter.hub);
        Spec { target: spec.target.in_version_of(&hub), ..spec.clone() }
    }

    pub fn revision_of(plugin: &Described, spec: &Spec) -> String {
        json::short_hash(&format!("{}{}", plugin.loaded.digest, spec.config_json()))
    }

    pub fn has_version(&self, version: &str) -> bool {
        self.schemas.contains_key(version)
    }

    fn with(function: Box<dyn Function>, crd: &Value, hub: Kind) -> Self {
        let schemas = version_names(crd).into_iter().map(|name| (name.into(), schema::of_version(crd, name).clone()));
        Self { hub, revision: String::new(), schemas: schemas.collect(), function }
    }

    /// Its metadata stays as it is, but for the annotation that keeps what `version` cannot hold.
    pub async fn convert(&self, mut object: Value, version: &str) -> Result<Value, String> {
        let (id, kind) = (ObjectId::of(&object), Kind::of(&object));
        let failed = |cause| format!("{id} cannot be converted from {} to {version}: {cause}", kind.version());
        if !kind.same_kind(&self.hub) {
            return Err(failed(format!("the plugin converts only {}", self.hub)));
        }
        if let Some(unknown) = [kind.version(), version].iter().find(|name| !self.has_version(name)) {
            let known: Vec<_> = self.schemas.keys().map(String::as_str).collect();
            return Err(failed(format!("the plugin has no version {unknown}, only {}", known.join(" and "))));
        }
        if kind.version() == version {
            return Ok(object);
        }

        let mut notes = Notes::take(&mut object);
        // After a change of hub, the notes may lead back through the earlier one.
        let origin = notes.origin(kind.version()).filter(|_| kind != self.hub);
        let mut route = vec![kind.version()];
        route.extend(origin.as_deref().filter(|origin| self.has_version(origin)));
        route.extend([self.hub.version(), version]);
        route.truncate(route.iter().take_while(|stop| **stop != version).count() + 1);
        route.dedup();

        let (mut converted, metadata) = (content(&object), shown_metadata(&object));
        for (from, to) in route.iter().zip(&route[1..]) {
            let hop = Hop { converter: self, metadata: &metadata, from, to };
            converted = hop.without_loss(&converted, &mut notes).await.map_err(failed)?;
        }
        let mut converted = self.whole(converted, version, &object["metadata"]);
        notes.put_on(&mut converted);
        let annotations = json::fields(&converted["metadata"]["annotations"]);
        if annotations.map(|(key, text)| key.len() + json::text(text).len()).sum::<usize>() > ANNOTATION_BYTES {
            return Err(failed(format!(
                "what {version} cannot hold is too large for the annotation {}; give {version} a field for it",
                marks::CONVERSION
            )));
        }
        Ok(converted)
    }

    fn whole(&self, mut content: Value, version: &str, metadata: &Value) -> Value {
        let head = [("apiVersion", json!(self.api_version(version))), ("kind", json!(self.hub.kind))];
        let fields = json::object_at(&mut content, &[]);
        fields.extend(head.map(|(key, value)| (key.into(), value)));
        fields.insert("metadata".into(), metadata.clone());
        content
    }

    fn api_version(&self, version: &str) -> String {
        format!("{}/{version}", self.hub.group())
    }
}

impl Hop<'_> {
    async fn without_loss(&self, source: &Value, notes: &mut Notes) -> Result<Value, String> {
        let plain = self.forth(source).await?;
        let kept = Loss::locate(notes.remove(self.to), &plain);
        let (converted, returned) = self.restore(source, plain, &kept).await?;
        notes.set(self.from, self.to, Loss::between(source, &returned));
        Ok(converted)
    }

    /// Gives `plain` with the kept values that still stand for `source`, and what that converts back to.
    async fn restore(&self, source: &Value, plain: Value, kept: &[Restoration]) -> Result<(Value, Value), String> {
        let baseline = self.back(&plain).await?;
        let (mut converted, mut returned) = (plain, baseline.clone());
        // Values may fit only together, as a first and a last name do, so a group is halved only if it does not.
        let mut groups = vec![kept];
        for _ in 0..MAX_TRIALS {
            let Some(group) = groups.pop().filter(|group| !group.is_empty()) else { break };
            let mut trial = converted.clone();
            for restoration in group {
                restoration.apply(&mut trial);
            }
            let trial = content(&trial);
            match self.back(&trial).await {
                Ok(back) if is_as_faithful(&back, &baseline, source) => (converted, returned) = (trial, back),
                // The plugin has crashed or is out of time, which says nothing of the values.
                Err(cause) if self.back(&converted).await.is_err() => return Err(cause),
                _ if group.len() > 1 => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
                _ => {}
            }
        }
        Ok((converted, returned))
    }

    async fn forth(&self, source: &Value) -> Result<Value, String> {
        self.call(source, self.from, self.to).await
    }

    async fn back(&self, converted: &Value) -> Result<Value, String> {
        self.call(converted, self.to, self.from).await.map_err(|cause| format!("on the way back: {cause}"))
    }

    /// Gives what the API server would keep of the plugin's answer.
    async fn call(&self, given: &Value, from: &str, to: &str) -> Result<Value, String> {
        let converter = self.converter;
        let object = converter.whole(given.clone(), from, self.metadata);
        let (id, text) = (ObjectId::of(&object), json::to_text(&object));
        let answer = converter.function.call(&id, text, converter.api_version(to)).await?;
        let answer = json::parse(&answer).map_err(|error| format!("the plugin's answer: {error}"))?;
        if !answer.is_object() {
            return Err("the plugin's answer is no object".into());
        }
        let mut answer = content(&answer);
        schema::prune(&mut answer, converter.schemas.get(to).unwrap_or(&Value::Null));
        Ok(answer)
    }
}

fn shown_metadata(object: &Value) -> Value {
    let fields = json::fields(&object["metadata"]).filter(|(key, _)| *key != "managedFields");
    Value::Object(fields.map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// Whether `value` differs from `source` only where `baseline` does, and in the same way.
fn is_as_faithful(value: &Value, baseline: &Value, source: &Value) -> bool {
    json::changed_paths(source, value).iter().all(|path| value.pointer(path) == baseline.pointer(path))
}
