//! A Reconciler as viewers know it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmop_model::conditions::DELETION_HELD;
use wasmop_model::interface::options::{DeclaredAction, View};
use wasmop_model::reconciler::{Failures, Permissions, Target};
use wasmop_model::{Kind, ObjectId, Shard, json};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Served {
    pub name: String,
    /// The ConfigMap that tells of it, if it is no object.
    pub report: Option<String>,
    #[serde(rename = "for")]
    pub kind: Option<Kind>,
    pub ready: bool,
    pub reason: String,
    /// The messages of `Ready` and of any other condition that tells of trouble.
    pub remarks: Vec<String>,
    /// Its name and version.
    pub plugin: String,
    pub digest: String,
    /// How far an unfinished rollout is.
    pub rollout: Option<String>,
    #[serde(skip)]
    pub declared: Declared,
    /// By namespace and name, why each parent fails that cannot say so itself.
    #[serde(skip)]
    pub failures: BTreeMap<(String, String), String>,
    /// How many more fail than its status has room to name.
    #[serde(skip)]
    pub unnamed_failures: usize,
    pub host: Liveness,
    /// Whether its host keeps a Lease for it while it runs.
    #[serde(skip)]
    pub is_leased: bool,
    /// When a host that is gone was last seen.
    pub since: Option<Timestamp>,
    /// The shares of its parents that nothing keeps up to date.
    #[serde(skip)]
    pub idle_shards: Vec<Shard>,
    /// The caller may not read it, and knows of it only by its traces.
    #[serde(skip)]
    pub is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Liveness {
    Running,
    /// That of at least one shard.
    Gone,
    /// The caller may not see the Leases, or its host keeps none.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declared {
    pub name: String,
    pub version: String,
    pub target: Option<Target>,
    /// Of a hidden Reconciler, those of the target's objects that are known to be its parents.
    pub only: Option<BTreeSet<ObjectId>>,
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

fn causes(failures: &Failures) -> BTreeMap<(String, String), String> {
    let mut causes = BTreeMap::new();
    for failed in failures.named() {
        let message = if failed.message.is_empty() { "the host's log says more" } else { &failed.message };
        let cause = format!("{}: {message}", failed.reason);
        causes.insert((failed.namespace, failed.name), cause);
    }
    causes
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
        let telling = conditions.filter(|condition| {
            *condition == ready || condition["status"] == "False" || condition["type"] == DELETION_HELD
        });
        let remarks = telling
            .map(|condition| json::text(&condition["message"]))
            .chain(ready.is_null().then_some("no host has reported on it"))
            .filter(|remark| !remark.is_empty() && Some(*remark) != rollout);
        let is_ready = ready["status"] == "True";
        let is_leaving = is_ready && object["metadata"]["deletionTimestamp"].is_string();
        let reason = if is_leaving { "Removing" } else { ready["reason"].as_str().unwrap_or("Pending") };
        let has_no_plugin = ready["status"] == "False" && !status["digest"].is_string() && reason != "ServedElsewhere";
        let is_idle = has_no_plugin || matches!(reason, "Suspended" | "WatchFailed");
        let failed: Failures = part(&status["failures"]).unwrap_or_default();
        let failures = causes(&failed);
        Self {
            name: json::text(&object["metadata"]["name"]).into(),
            report,
            kind: target.as_ref().map(Target::kind),
            ready: is_ready && !is_leaving,
            reason: reason.into(),
            remarks: remarks.map(Into::into).collect(),
            plugin: format!("{name} {version}").trim().into(),
            digest: json::text(&status["digest"]).into(),
            rollout: rollout.map(Into::into),
            unnamed_failures: usize::try_from(failed.count).unwrap_or_default().saturating_sub(failures.len()),
            failures,
            host: Liveness::Unknown,
            is_leased: status["leased"] == true,
            since: None,
            idle_shards: is_idle.then(Shard::default).into_iter().collect(),
            is_hidden: false,
            declared: Declared {
                name: name.into(),
                version: version.into(),
                target,
                only: None,
                permissions: part(&spec["permissions"]).unwrap_or_default(),
                writes_status: plugin["writesStatus"] == true,
                view: part(&plugin["view"]).unwrap_or_default(),
                actions: part(&plugin["actions"]).unwrap_or_default(),
            },
        }
    }

    /// `target` is its `spec.for`, and `source` what tells of it.
    pub(crate) fn hidden(name: &str, target: &Value, source: &str) -> Self {
        let remark = format!(
            "you may not read it, and it is known from {source}; its state, its actions and any failure that a \
             parent does not show itself are hidden"
        );
        let outline = Self::read(&json!({"metadata": {"name": name}, "spec": {"for": target}}), None);
        Self { reason: "Hidden".into(), remarks: vec![remark], is_hidden: true, ..outline }
    }

    pub(crate) fn report_namespace(&self) -> Option<&str> {
        self.report.as_ref()?.split('/').next()
    }

    pub(crate) fn set_unserved(&mut self, shards: Vec<Shard>, cause: String, since: Option<Timestamp>) {
        (self.host, self.since, self.ready) = (Liveness::Gone, since, false);
        self.idle_shards.extend(shards);
        // That no host has reported on it says the same.
        if self.reason != "Pending" {
            self.reason = "NotServed".into();
            self.remarks.insert(0, cause);
        }
    }

    pub(crate) fn serves(&self, object: &Value) -> bool {
        let target = self.declared.target.as_ref();
        target.is_some_and(|target| target.kind().same_kind(&Kind::of(object)) && target.selects(object))
            && self.declared.only.as_ref().is_none_or(|only| only.contains(&ObjectId::of(object)))
    }
}

/// Those that serve a parent, the one whose view counts first. Anybody with a namespace can write a
/// report, so reports count only for a parent that no Reconciler object serves.
pub(crate) fn serving<'a>(all: &'a [Served], parent: &Value) -> Vec<&'a Served> {
    let mut serving: Vec<_> = all.iter().filter(|served| served.serves(parent)).collect();
    let is_object = |served: &&Served| served.report.is_none() && !served.is_hidden;
    if serving.iter().any(is_object) {
        serving.retain(is_object);
    }
    serving.sort_by_key(|served| (served.declared.view.health.is_none(), served.is_hidden));
    serving
}

/// The Reconciler for want of which nothing keeps a parent's state up to date.
pub(crate) fn idle<'a>(serving: &[&'a Served], parent: &ObjectId) -> Option<&'a Served> {
    let is_idle = |served: &Served| served.idle_shards.iter().any(|shard| shard.holds(&parent.namespace, &parent.name));
    let has_writer = serving.iter().any(|served| served.declared.writes_status);
    let mut deciding = serving.iter().copied().filter(|served| served.declared.writes_status || !has_writer);
    if deciding.clone().all(is_idle) { deciding.next() } else { None }
}

/// Null if it has none of that type.
pub(crate) fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let conditions = json::items(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}
