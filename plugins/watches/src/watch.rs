use std::time::Duration;

use jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Files, yaml};

const FILE: &str = "watches.yaml";

/// An entry of `watches.yaml`.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    pub kind: String,
    /// `matchLabels` and `matchExpressions`; None if it selects everything.
    pub selector: Option<Value>,
    /// None if it is absent or zero.
    pub reconcile_period: Option<Duration>,
    pub watch_dependent_resources: bool,
    /// The keys that nobody has [taken](Self::take).
    pub rest: Map<String, Value>,
}

/// The entries of the project's `watches.yaml`. There is at least one.
pub fn load(files: &dyn Files) -> Result<Vec<Watch>, String> {
    let mut watches: Vec<Watch> = Vec::new();
    for document in yaml::documents(files, FILE)? {
        let Value::Array(entries) = document else {
            return Err(format!("{FILE} must be a list, with an entry such as `- group: …` for each kind"));
        };
        for entry in entries {
            let watch = Watch::parse(entry, watches.len() + 1)?;
            if watches.iter().any(|other| other.api_version() == watch.api_version() && other.kind == watch.kind) {
                return Err(watch.error("it is listed twice; remove one entry"));
            }
            watches.push(watch);
        }
    }
    if watches.is_empty() {
        return Err(format!("{FILE} is absent or lists no kind; add an entry with group, version and kind"));
    }
    Ok(watches)
}

/// The watch for parents of this kind. A Reconciler may serve it under another API group or version.
pub fn serving(watches: &[Watch], api_version: &str, kind: &str) -> Result<Watch, String> {
    let named = || watches.iter().filter(|watch| watch.kind == kind);
    let found = named().find(|watch| watch.api_version() == api_version).or_else(|| named().next());
    found.cloned().ok_or_else(|| {
        let kinds: Vec<_> = watches.iter().map(|watch| watch.kind.as_str()).collect();
        format!("{FILE} has no entry for {kind}; set the Reconciler's for.kind to one of {}", kinds.join(", "))
    })
}

/// A Go duration, such as `90s` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let signed: Option<SignedDuration> = if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() };
    signed
        .and_then(|signed| signed.try_into().ok())
        .ok_or_else(|| format!("{text:?} is not a duration; write one such as 30s, 5m or 1h30m"))
}

impl Watch {
    fn parse(entry: Value, position: usize) -> Result<Self, String> {
        let name = |key: &str| entry[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let (Some(version), Some(kind)) = (name("version"), name("kind")) else {
            return Err(format!("{FILE}: entry {position} needs a version and a kind, such as v1alpha1 and Cache"));
        };
        if !kind.chars().all(|letter| letter.is_ascii_alphanumeric()) {
            return Err(format!("{FILE}: entry {position}: the kind {kind:?} may have only ASCII letters and digits"));
        }
        let mut rest = entry.as_object().cloned().unwrap_or_default();
        rest.retain(|key, _| key != "version" && key != "kind");
        let mut watch = Self { version, kind, rest, ..Self::default() };
        watch.group = watch.take("group")?.unwrap_or_default();
        watch.watch_dependent_resources = watch.take("watchDependentResources")?.unwrap_or(true);
        watch.selector = watch.take_selector()?;
        if let Some(period) = watch.take::<Value>("reconcilePeriod")? {
            let text = period.as_str().map_or_else(|| period.to_string(), Into::into);
            let period = parse_duration(&text).map_err(|error| watch.error(format!("reconcilePeriod: {error}")))?;
            watch.reconcile_period = Some(period).filter(|period| !period.is_zero());
        }
        Ok(watch)
    }

    fn take_selector(&mut self) -> Result<Option<Value>, String> {
        let mut selector: Map<String, Value> = self.take("selector")?.unwrap_or_default();
        if let Some(key) = selector.keys().find(|key| *key != "matchLabels" && *key != "matchExpressions") {
            return Err(self.error(format!("selector.{key} is unknown; use matchLabels or matchExpressions")));
        }
        selector.retain(|_, part| !matches!(part.to_string().as_str(), "null" | "{}" | "[]"));
        Ok((!selector.is_empty()).then_some(Value::Object(selector)))
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// Removes a key of the plugin's own from the rest, and reads it. None if it is absent or null.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, String> {
        let value = self.rest.remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| self.error(format!("{key}: {error}")))
    }

    /// A message about this entry.
    pub fn error(&self, message: impl std::fmt::Display) -> String {
        format!("{FILE}: {}: {message}", self.kind)
    }

    /// Names what has no meaning here. Call it once the plugin has taken its keys.
    pub fn warnings(&self) -> Vec<String> {
        let unused = self.rest.keys().map(|key| self.error(format!("{key} has no meaning in wasmop, and is ignored")));
        let always = "watchDependentResources: false is ignored; children are always watched, and their drift repaired";
        unused.chain((!self.watch_dependent_resources).then(|| self.error(always))).collect()
    }
}
