//! Argo CD's mark of which Application an object belongs to.

use argo_settings::pointer::below;
use serde::Deserialize;
use serde_json::Value;

use crate::resource::{Key, Resource};

const ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
const LONGEST_LABEL: usize = 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Method {
    #[default]
    #[serde(rename = "annotation")]
    Annotation,
    #[serde(rename = "label")]
    Label,
    #[serde(rename = "annotation+label")]
    Both,
}

pub struct Tracking {
    pub method: Method,
    pub label: String,
    /// The Application's name, after `<namespace>_` outside the control namespace.
    pub instance: String,
    /// The destination's, which is also what the mark of a cluster-scoped object holds.
    pub namespace: String,
}

impl Tracking {
    /// `manifest` has an object for `metadata`, with objects or nothing for its labels and annotations.
    pub fn mark(&self, manifest: &mut Value) {
        let key = manifest.key();
        if key.is_crd() {
            return;
        }
        if self.method != Method::Label {
            let Key { group, kind, namespace, name } = &key;
            let namespace = if namespace.is_empty() { &self.namespace } else { namespace };
            let id = format!("{}:{group}/{kind}:{namespace}/{name}", self.instance);
            manifest["metadata"]["annotations"][ANNOTATION] = id.into();
        }
        if self.method != Method::Annotation {
            manifest["metadata"]["labels"][&self.label] = self.label_value().into();
        }
    }

    /// Whether a JSON pointer leads to the mark.
    pub fn is_at(&self, pointer: &str) -> bool {
        pointer == below("/metadata/annotations", ANNOTATION)
            || self.method != Method::Annotation && pointer == below("/metadata/labels", &self.label)
    }

    pub fn is_ours(&self, live: &Value) -> bool {
        let ours = if self.method == Method::Label { self.label_value() } else { &self.instance };
        self.owner(live) == Some(ours)
    }

    /// The other Application that an object is marked for.
    pub fn rival<'a>(&self, live: &'a Value) -> Option<&'a str> {
        self.owner(live).filter(|_| !self.is_ours(live))
    }

    /// Controllers copy annotations, so a mark that names some other object does not count.
    fn owner<'a>(&self, live: &'a Value) -> Option<&'a str> {
        if self.method == Method::Label {
            return live["metadata"]["labels"][&self.label].as_str();
        }
        let (instance, rest) = live.annotation(ANNOTATION).split_once(':')?;
        let (kind, object) = rest.split_once(':')?;
        let (namespace, name) = object.split_once('/')?;
        let key = live.key();
        let same_place = key.namespace.is_empty() || key.namespace == namespace;
        (kind.split_once('/') == Some((&key.group, &key.kind)) && same_place && name == key.name).then_some(instance)
    }

    fn label_value(&self) -> &str {
        let cut = self.instance.get(..LONGEST_LABEL).unwrap_or(&self.instance);
        cut.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric())
    }
}
