//! Argo CD's mark of which Application an object belongs to.

use argo_settings::pointer::below;
use serde::Deserialize;
use serde_json::Value;

use crate::resource::{Key, Resource};

const ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
const INSTALLATION: &str = "argocd.argoproj.io/installation-id";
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
    /// Tells the Applications of several Argo CDs apart, where they share a cluster and a name.
    pub installation: Option<String>,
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
            if let Some(installation) = &self.installation {
                manifest["metadata"]["annotations"][INSTALLATION] = installation.as_str().into();
            }
        }
        if self.method != Method::Annotation {
            manifest["metadata"]["labels"][&self.label] = self.label_value().into();
        }
    }

    /// Whether a JSON pointer leads to the mark.
    pub fn is_at(&self, pointer: &str) -> bool {
        [ANNOTATION, INSTALLATION].iter().any(|name| pointer == below("/metadata/annotations", name))
            || self.method != Method::Annotation && pointer == below("/metadata/labels", &self.label)
    }

    pub fn is_ours(&self, live: &Value) -> bool {
        let ours = if self.method == Method::Label { self.label_value() } else { &self.instance };
        let is_foreign = self.installation().is_some_and(|ours| ours != live.annotation(INSTALLATION));
        self.owner(live) == Some(ours) && !is_foreign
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
        if self.installation().is_some() && live.annotation(INSTALLATION).is_empty() {
            return None;
        }
        let (instance, rest) = live.annotation(ANNOTATION).split_once(':')?;
        let (kind, object) = rest.split_once(':')?;
        let (namespace, name) = object.split_once('/')?;
        let key = live.key();
        let same_place = key.namespace.is_empty() || key.namespace == namespace;
        (kind.split_once('/') == Some((&key.group, &key.kind)) && same_place && name == key.name).then_some(instance)
    }

    fn installation(&self) -> Option<&str> {
        self.installation.as_deref().filter(|_| self.method != Method::Label)
    }

    fn label_value(&self) -> &str {
        let cut = self.instance.get(..LONGEST_LABEL).unwrap_or(&self.instance);
        cut.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric())
    }
}
