//! The Reconcilers: those in the cluster, and those that a host with `--config` reports in ConfigMaps.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmop_cluster::Filter;
use wasmop_model::interface::options::{DeclaredAction, View};
use wasmop_model::reconciler::{API_VERSION, FailedParent, KIND, Permissions, REPORT_KEY, REPORT_LABEL, Target};
use wasmop_model::{Kind, json};

use crate::{Gap, Reader};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Served {
    pub name: String,
    /// The ConfigMap that tells of it, if it is no object.
    pub report: Option<String>,
    #[serde(rename = "for")]
    pub kind: Option<Kind>,
    pub ready: bool,
    pub reason: String,
    /// The messages of `Ready` and of any other condition that is false.
    pub remarks: Vec<String>,
    /// Its name and version.
    pub plugin: String,
    pub digest: String,
    /// How far an unfinished rollout is.
    pub rollout: Option<String>,
    #[serde(skip)]
    pub declared: Declared,
    /// Some of the parents that fail and cannot say so themselves.
    #[serde(skip)]
    pub failures: Vec<FailedParent>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub name: String,
    pub version: String,
    pub target: Option<Target>,
    pub permissions: Permissions,
    pub writes_status: bool,
    pub view: View,
    pub actions: Vec<DeclaredAction>,
}

/// Each part is read by itself, so that a wrong one costs no other.
fn part<Part: DeserializeOwned>(value: &Value) -> Option<Part> {
    let mut without_nulls = json!({});
    json_patch::merge(&mut without_nulls, value);
    serde_json::from_value(without_nulls).ok()
}

impl Served {
    pub(crate) fn read(object: &Value, report: Option<String>) -> Self {
        let (spec, status) = (&object["spec"], &object["status"]);
        let (plugin, ready) = (&status["plugin"], condition(object, "Ready"));
        let (name, version) = (json::text(&plugin["name"]), json::text(&plugin["version"]));
        let target: Option<Target> = part(&spec["for"]);
        let rollout = &status["rollout"];
        let rollout = rollout["message"].as_str().filter(|_| rollout["phase"] != "Complete");
        let conditions = json::items(&status["conditions"]).iter();
        let telling = conditions.filter(|condition| *condition == ready || condition["status"] == "False");
        let remarks = telling
            .map(|condition| json::text(&condition["message"]))
            .chain(ready.is_null().then_some("no host has reported on it"))
            .filter(|remark| !remark.is_empty() && Some(*remark) != rollout);
        Self {
            name: json::text(&object["metadata"]["name"]).into(),
            report,
            kind: target.as_ref().map(Target::kind),
            ready: ready["status"] == "True",
            reason: ready["reason"].as_str().unwrap_or("Pending").into(),
            remarks: remarks.map(Into::into).collect(),
            plugin: format!("{name} {version}").trim().into(),
            digest: json::text(&status["digest"]).into(),
            rollout: rollout.map(Into::into),
            failures: part(&status["failures"]["first"]).unwrap_or_default(),
            declared: Declared {
                name: name.into(),
                version: version.into(),
                target,
                permissions: part(&spec["permissions"]).unwrap_or_default(),
                writes_status: plugin["writesStatus"] == true,
                view: part(&plugin["view"]).unwrap_or_default(),
                actions: part(&plugin["actions"]).unwrap_or_default(),
            },
        }
    }

    pub(crate) fn serves(&self, object: &Value) -> bool {
        let target = self.declared.target.as_ref();
        target.is_some_and(|target| target.kind().same_kind(&Kind::of(object)) && target.selects(object))
    }
}

/// Those that serve a parent, the one whose view counts first. Anybody with a namespace can write a
/// report, so reports count only for a parent that no Reconciler object serves.
pub(crate) fn serving<'a>(all: &'a [Served], parent: &Value) -> Vec<&'a Served> {
    let mut serving: Vec<_> = all.iter().filter(|served| served.serves(parent)).collect();
    if serving.iter().any(|served| served.report.is_none()) {
        serving.retain(|served| served.report.is_none());
    }
    serving.sort_by_key(|served| served.declared.view.health.is_none());
    serving
}

impl Reader {
    pub(crate) async fn reconcilers(&mut self) -> Vec<Served> {
        let home = self.viewer.home.clone();
        let mut all = Vec::new();
        if let Some(resource) = self.resource(&home, &Kind::new(API_VERSION, KIND)).await {
            let objects = self.list(&home, &resource, Filter::default()).await;
            all.extend(objects.iter().map(|object| Served::read(&object.value(), None)));
        }
        let Some(config_maps) = self.resource(&home, &Kind::new("v1", "ConfigMap")).await else { return all };
        let gaps = self.gaps.len();
        for map in self.list_everywhere(&config_maps, REPORT_LABEL).await {
            let place = format!("{}/{}", map.namespace, map.name);
            match json::parse(json::text(&map.value()["data"][REPORT_KEY])) {
                Ok(report) if report["metadata"]["name"].is_string() => all.push(Served::read(&report, Some(place))),
                _ => self.note(Gap::unavailable(
                    format!("the report in ConfigMap {place}"),
                    format!("its key {REPORT_KEY} holds no Reconciler; delete it"),
                )),
            }
        }
        // Few callers may read every ConfigMap, and few clusters have both sorts.
        if !all.is_empty() {
            self.forget_refusals_since(gaps);
        }
        all
    }
}

/// Null if it has none of that type.
pub(crate) fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let conditions = json::items(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}
