//! An update makes an Application equal to its template, apart from the fields that are kept.

use std::collections::BTreeSet;

use argo_settings::JqPath;
use argo_settings::names::{self, RESOURCES_FINALIZER};
use argo_settings::pointer::{self, below, is_within};
use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_sdk::Object;

use crate::plan::manifest;
use crate::problem::{Problem, Reason};
use crate::render::Application;
use crate::spec::Spec;

/// Requests to the Application's own controller, and other controllers' notes.
const KEPT_ANNOTATIONS: [&str; 4] =
    [names::REFRESH, "argocd.argoproj.io/hydrate", names::DELETION_APPROVED, "notified.notifications.argoproj.io"];

pub fn apply(spec: &Spec, application: &Application, live: Option<&Value>) -> Result<Object, Problem> {
    let mut object = Object::apply(manifest(application));
    let name = &application.metadata.name;
    let in_wanted = ignored(spec, name, &object.manifest)?;
    let Some(live) = live else { return Ok(object) };
    let in_live = ignored(spec, name, live)?;
    let wanted_items = items_among(&in_wanted, &object.manifest);
    let live_items = items_among(&in_live, live);
    let is_item = |pointer: &String| wanted_items.iter().chain(&live_items).any(|item| item.pointer == pointer);
    exchange_items(&mut object.manifest, &wanted_items, &live_items, live);

    let preserved = preserved(spec).filter(|pointer| live.pointer(pointer).is_some());
    let kept: BTreeSet<_> = in_wanted.iter().chain(&in_live).cloned().chain(preserved).collect();
    let mut comparison = Comparison { kept: &kept, surplus: Vec::new(), settled: true };
    comparison.compare(&object.manifest, live);
    // Removing first could leave, for a moment, a spec that nobody wrote, and it might be synced.
    if comparison.settled {
        object.options.remove = comparison.surplus;
    }
    object.options.keep_live = kept.iter().filter(|pointer| !is_item(pointer)).cloned().collect();
    Ok(object)
}

/// The update that takes the resources finalizer off, unless it is off already or in use.
pub fn without_cascade(live: &Value) -> Option<Object> {
    let mut application = Application::deserialize(live).ok()?;
    let metadata = &mut application.metadata;
    let index = metadata.finalizers.iter().position(|finalizer| finalizer == RESOURCES_FINALIZER)?;
    metadata.finalizers.retain(|finalizer| finalizer != RESOURCES_FINALIZER && !is_wasmops(finalizer));
    metadata.labels.retain(|key, _| !is_wasmops(key));
    metadata.annotations.retain(|key, _| !is_wasmops(key) && !KEPT_ANNOTATIONS.contains(&key.as_str()));
    let mut object = Object::apply(manifest(&application));
    object.options.remove = vec![format!("/metadata/finalizers/{index}")];
    live["metadata"]["deletionTimestamp"].is_null().then_some(object)
}

/// An item of a list, such as one of Helm's `parameters`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Item<'a> {
    list: &'a str,
    index: usize,
    pointer: &'a str,
}

fn items_among<'a>(pointers: &'a [String], object: &Value) -> BTreeSet<Item<'a>> {
    let item = |pointer: &'a String| {
        let (list, index) = pointer.rsplit_once('/')?;
        let (index, length) = (index.parse().ok()?, object.pointer(list)?.as_array()?.len());
        (index < length).then_some(Item { list, index, pointer })
    };
    pointers.iter().filter_map(item).collect()
}

/// Puts the live object's ignored items in place of the manifest's. The host's `keepLive` goes by
/// position, and cannot make a list longer.
fn exchange_items(manifest: &mut Value, wanted_items: &BTreeSet<Item>, live_items: &BTreeSet<Item>, live: &Value) {
    for item in wanted_items.iter().rev() {
        if let Some(Value::Array(list)) = manifest.pointer_mut(item.list)
            && item.index < list.len()
        {
            list.remove(item.index);
        }
    }
    for item in live_items {
        if let (Some(Value::Array(list)), Some(value)) = (manifest.pointer_mut(item.list), live.pointer(item.pointer)) {
            list.insert(item.index.min(list.len()), value.clone());
        }
    }
}

fn preserved(spec: &Spec) -> impl Iterator<Item = String> {
    let fields = spec.preserved_fields.iter();
    let labels = fields.clone().flat_map(|fields| fields.labels.iter().flatten());
    let annotations = fields.flat_map(|fields| fields.annotations.iter().flatten().map(String::as_str));
    let annotations = annotations.chain(KEPT_ANNOTATIONS).map(|key| below("/metadata/annotations", key));
    labels.map(|key| below("/metadata/labels", key)).chain(annotations)
}

/// JSON pointers to what `ignoreApplicationDifferences` names in this object.
fn ignored(spec: &Spec, name: &str, object: &Value) -> Result<Vec<String>, Problem> {
    let mut pointers = Vec::new();
    for (index, rule) in spec.ignore_application_differences.iter().flatten().enumerate() {
        let invalid = |field: &str, message: String| {
            Problem::new(Reason::InvalidSpec, message).at(format!("spec.ignoreApplicationDifferences[{index}].{field}"))
        };
        if rule.name.as_deref().is_some_and(|only| !only.is_empty() && only != name) {
            continue;
        }
        for pointer in rule.json_pointers.iter().flatten() {
            if !pointer.starts_with('/') {
                return Err(invalid("jsonPointers", format!("{pointer:?} must begin with /")));
            }
            pointers.push(pointer.clone());
        }
        for expression in rule.jq_path_expressions.iter().flatten() {
            let path = JqPath::new(expression).map_err(|message| invalid("jqPathExpressions", message))?;
            pointers.extend(path.paths(object).iter().map(|keys| pointer::of(keys)));
        }
    }
    Ok(pointers)
}

/// Finds what applying leaves behind: fields that someone else wrote.
struct Comparison<'a> {
    kept: &'a BTreeSet<String>,
    surplus: Vec<String>,
    /// Whether the live object has all that is wanted already.
    settled: bool,
}

impl Comparison<'_> {
    fn compare(&mut self, wanted: &Value, live: &Value) {
        self.descend("/spec", &wanted["spec"], &live["spec"]);
        let (wanted, live) = (&wanted["metadata"], &live["metadata"]);
        for field in ["labels", "annotations"] {
            let foreign = live[field].as_object().into_iter().flatten().map(|(key, _)| key);
            for key in foreign.filter(|key| wanted[field][key].is_null() && !is_wasmops(key)) {
                self.drop_unless_kept(below(&format!("/metadata/{field}"), key));
            }
        }
        // Any other finalizer is another controller's. One that a template gave goes by being left out.
        // From the end, so that a removal moves none of the others.
        for (index, finalizer) in live["finalizers"].as_array().unwrap_or(&Vec::new()).iter().enumerate().rev() {
            let name = finalizer.as_str().unwrap_or_default();
            let is_wanted = wanted["finalizers"].as_array().is_some_and(|wanted| wanted.contains(finalizer));
            if !is_wanted && name.starts_with(RESOURCES_FINALIZER) {
                self.drop_unless_kept(format!("/metadata/finalizers/{index}"));
            }
        }
    }

    fn descend(&mut self, pointer: &str, wanted: &Value, live: &Value) {
        let holds_kept = self.kept.iter().any(|kept| is_within(kept, pointer));
        match (wanted, live) {
            _ if self.is_kept(pointer) => {}
            (Value::Object(wanted_fields), Value::Object(live_fields)) => {
                let added = live_fields.keys().filter(|key| !wanted_fields.contains_key(*key));
                wanted_fields
                    .keys()
                    .chain(added)
                    .for_each(|key| self.descend(&below(pointer, key), &wanted[key], &live[key]));
            }
            (Value::Null, Value::Object(_)) if holds_kept => self.descend(pointer, &json!({}), live),
            // Applying replaces a list whole, with the kept parts put back.
            _ if holds_kept || wanted == live => {}
            (Value::Null, _) => self.surplus.push(pointer.into()),
            _ => self.settled = false,
        }
    }

    fn drop_unless_kept(&mut self, pointer: String) {
        if !self.is_kept(&pointer) {
            self.surplus.push(pointer);
        }
    }

    fn is_kept(&self, pointer: &str) -> bool {
        self.kept.iter().any(|kept| is_within(pointer, kept))
    }
}

fn is_wasmops(key: &str) -> bool {
    key.split_once('/').is_some_and(|(domain, _)| domain == "wasmop.dev" || domain.ends_with(".wasmop.dev"))
}
