//! The decisions of a pass, with no cluster: a scene is set up, and the writes that are planned are read.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::check::Located;
use super::*;
use crate::children::record::Record;
use crate::children::{Cascade, Draft, Evidence, Family, Hold};
use crate::interface::options::Propagation;
use crate::interface::{self, Description, Mode, StatusWriter};
use crate::masking::Secrets;
use crate::reconciler::{Reconciler, Spec};
use crate::{Declaration, Kind, Object, Resource, Write, marks};

struct Scene {
    spec: Arc<Spec>,
    plugin: Declaration,
    clearance: Clearance,
    parent: Parent,
    snapshot: Snapshot,
    history: History,
}

fn merged(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

fn object(api_version: &str, kind: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}})
}

fn config_map(value: &str) -> Value {
    merged(object("v1", "ConfigMap"), json!({"data": {"key": value}}))
}

/// An object that somebody else made.
fn stranger(metadata: Value) -> Value {
    let stored = json!({"namespace": "ns", "uid": "theirs", "resourceVersion": "7"});
    merged(config_map("theirs"), json!({"metadata": merged(stored, metadata)}))
}

fn parent(metadata: Value) -> Parent {
    let stored = json!({"namespace": "ns", "name": "p", "uid": "u", "resourceVersion": "3"});
    let value = merged(object("a.test/v1", "A"), json!({"metadata": merged(stored, metadata)}));
    let resource = Arc::new(Resource::guess(&Kind::of(&value)));
    Parent::new(&resource, Arc::new(Object::new(&resource.kind, value, false)))
}

fn deleting() -> Value {
    json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["finalize.wasmop.dev/r", "cleanup.wasmop.dev/r"]})
}

fn written(decision: &Decision) -> &ChildWrite {
    match &decision.operation {
        Operation::Write(write) => write,
        other => panic!("nothing is written: {other:?}"),
    }
}

fn result(decision: &Decision) -> &StepResult {
    match &decision.operation {
        Operation::None(result) => result,
        other => panic!("there is something to do: {other:?}"),
    }
}

fn live(object: Value) -> Facts {
    Facts { live: Some(Some(object)), other_parent: Some(None), ..Facts::default() }
}

impl Scene {
    fn new(metadata: Value) -> Self {
        let manage = json!([{"apiGroups": ["*"], "resources": ["*"]}, {"apiGroups": [""], "resources": ["namespaces"], "clusterScoped": true}]);
        let spec = json!({
            "for": {"apiVersion": "a.test/v1", "kind": "A"},
            "plugin": {"source": "oci://registry.test/a:1"},
            "permissions": {"manage": manage},
        });
        let description = Description {
            name: "a".into(),
            version: String::new(),
            crds: Vec::new(),
            permissions: String::new(),
            finalizes: false,
            status_writer: StatusWriter::Host,
            options: String::new(),
        };
        let parent = parent(metadata);
        Self {
            spec: Reconciler::parse(&json!({"metadata": {"name": "r"}, "spec": spec}), None).spec.unwrap(),
            plugin: Declaration::parse(description).unwrap(),
            clearance: Clearance::default(),
            snapshot: Snapshot::new(Family::new("r", &parent.value), Record::read(&parent.value, "r").unwrap()),
            parent,
            history: History::default(),
        }
    }

    fn policy(&self) -> Policy<'_> {
        let (plugin, triggers) = (Some(&self.plugin), Triggers::default());
        Policy {
            reconciler: "r",
            spec: &self.spec,
            plugin,
            schema: None,
            clearance: &self.clearance,
            triggers,
            preview: false,
        }
    }

    fn inputs(&self) -> Inputs<'_> {
        Inputs { parent: &self.parent, snapshot: &self.snapshot, policy: self.policy() }
    }

    fn want(&mut self, manifest: Value, mode: Mode, options: Value) -> Desired {
        let draft =
            Draft::parse(&interface::Object { manifest: manifest.to_string(), mode, options: options.to_string() })
                .unwrap();
        let resource = Arc::new(Resource::guess(&draft.kind));
        let located = Located { draft, server: String::new(), resource: Some(resource.clone()) };
        let desired = check::objects(vec![located], &self.snapshot.family, &self.spec.permissions).unwrap();
        self.snapshot.places.insert(Place::key_of(&desired.wanted[0].key), Place { resource, cluster: None });
        desired
    }

    /// Makes a child as an earlier pass would have, and gives it as it is stored.
    fn have(&mut self, manifest: Value, options: Value, edit: Value) -> Value {
        let wanted = self.want(manifest, Mode::Apply, options).wanted.remove(0);
        let fields = json!([{"manager": "wasmop/r", "operation": "Apply", "fieldsV1": {"f:spec": {"f:replicas": {}}}}]);
        let stored = json!({"metadata": {"uid": "ours", "resourceVersion": "5", "managedFields": fields}});
        let value = merged(merged(wanted.for_create(&self.snapshot.family), stored), edit);
        let family = Arc::make_mut(&mut self.snapshot.family);
        let (key, child) =
            family.recognize("", Arc::new(Object::new(&Kind::of(&value), value.clone(), false))).unwrap();
        family.children.insert(key, child);
        value
    }

    fn show_adoptee(&mut self, desired: &Desired, object: Value) {
        let child = crate::children::Child::unmarked(Arc::new(Object::new(&Kind::of(&object), object, false)));
        self.snapshot
            .adoptees
            .insert(desired.wanted[0].key.clone(), Adoptee { child, asked: desired.wanted[0].clone() });
    }

    /// About the only object.
    fn decide(&self, desired: &Desired, facts: Facts) -> Result<Decision, Question> {
        let (snapshot, evidence) = (&self.snapshot, &Evidence::default());
        let steps =
            self.inputs().steps(snapshot, desired, &Answer::default(), evidence, &mut History::default()).unwrap();
        Planner { key: steps[0].key, facts: &facts, snapshot, evidence, history: &self.history, policy: self.policy() }
            .decide(&steps[0])
    }

    fn edit_before_children(&self, desired: &Desired, answer: &Answer) -> ParentEdit {
        self.inputs().edit_before_children(desired, answer, &self.history, &Secrets::default(), "spare")
    }

    /// Of a pass in which every step came to the same.
    fn report(&self, answer: &Answer, desired: &Desired, result: StepResult) -> Report {
        let (evidence, mut history) = (Evidence::default(), History::default());
        let steps = self.inputs().steps(&self.snapshot, desired, answer, &evidence, &mut history).unwrap();
        let taken = steps.into_iter().map(|step| (step, result.clone().into(), result.clone().into())).collect();
        let outcome = Outcome { edited: Edited::default(), taken, stop: None, evidence };
        let reporter = Reporter { inputs: self.inputs(), history: &mut history, secrets: &Secrets::default() };
        reporter.of_outcome(answer, desired, outcome).unwrap()
    }
}

#[test]
fn a_new_child_is_created_with_no_question_and_only_if_its_name_is_free() {
    let mut scene = Scene::new(json!({}));
    let desired = scene.want(config_map("1"), Mode::Apply, json!({}));
    let decision = scene.decide(&desired, Facts::default()).unwrap();
    assert!(
        matches!(&written(&decision).write, Write::Apply(manifest) if manifest["metadata"]["resourceVersion"] == "1")
    );
    scene.history.found_a_name_taken = true;
    assert_eq!(scene.decide(&desired, Facts::default()).unwrap_err(), Question::Live);
}

#[test]
fn a_name_that_is_taken_is_refused_with_the_cause_and_watched() {
    let controller = json!({"ownerReferences": [{"kind": "B", "name": "b", "controller": true}]});
    for (adopt, metadata, other_parent, cause) in [
        (false, json!({}), None, "is not this parent's child"),
        (true, controller, None, "is controlled by B b"),
        (true, json!({}), Some("A ns/q".into()), "is a child of A ns/q"),
    ] {
        let mut scene = Scene::new(json!({}));
        scene.history.found_a_name_taken = true;
        let desired = scene.want(config_map("1"), Mode::Apply, json!({"adopt": adopt}));
        let decision =
            scene.decide(&desired, Facts { other_parent: Some(other_parent), ..live(stranger(metadata)) }).unwrap();
        assert!(matches!(result(&decision), StepResult::Refused(why) if why.contains(cause)), "{decision:?}");
        assert!(decision.watches_name);
    }
}

#[test]
fn an_object_is_adopted_only_as_the_plugin_saw_it() {
    let mut scene = Scene::new(json!({}));
    let desired = scene.want(config_map("1"), Mode::Apply, json!({"adopt": true}));
    scene.show_adoptee(&desired, stranger(json!({})));
    let changed = stranger(json!({"labels": {"new": "yes"}}));
    assert_eq!(result(&scene.decide(&desired, live(changed)).unwrap()), &StepResult::Outdated);
    let decision = scene.decide(&desired, live(stranger(json!({})))).unwrap();
    assert!(written(&decision).verb == Verb::Adopt && written(&decision).needs_living_parent);
}

#[test]
fn replicas_that_are_no_longer_set_are_handed_over() {
    let mut scene = Scene::new(json!({}));
    let deployment = |spec| merged(object("apps/v1", "Deployment"), json!({"spec": spec}));
    scene.have(deployment(json!({"replicas": 5})), json!({}), json!({}));
    for (spec, expected) in [(json!({"paused": true}), true), (json!({"replicas": 2}), false)] {
        let desired = scene.want(deployment(spec), Mode::Apply, json!({}));
        let decision = scene.decide(&desired, Facts::default()).unwrap();
        assert!(matches!(&written(&decision).write, Write::Update(update) if update.keeps_replicas == expected));
    }
}

#[test]
fn a_child_is_recreated_only_once_its_replacement_is_known_to_be_valid() {
    let mut scene = Scene::new(json!({}));
    let stored = scene.have(config_map("1"), json!({}), json!({}));
    let desired = scene.want(config_map("2"), Mode::Apply, json!({"recreate": true}));
    let decide = |trial, is_replacement_valid| {
        scene.decide(&desired, Facts { trial, is_replacement_valid, ..live(stored.clone()) })
    };
    assert!(matches!(decide(None, false), Err(Question::Trial(_))));
    assert_eq!(decide(Some(Trial::Invalid), false).unwrap().verb(), Some(Verb::Update));
    assert!(matches!(decide(Some(Trial::Immutable), false), Err(Question::Replacement(_))));
    let deletion = Write::Delete { uid: "ours".into(), version: "5".into(), propagation: Propagation::Background };
    assert_eq!(written(&decide(Some(Trial::Immutable), true).unwrap()).write, deletion);
}

#[test]
fn a_claim_is_not_recreated_unasked() {
    let mut scene = Scene::new(json!({}));
    let claim = |class| merged(object("v1", "PersistentVolumeClaim"), json!({"spec": {"storageClassName": class}}));
    let stored = scene.have(claim("slow"), json!({}), json!({}));
    let desired = scene.want(claim("fast"), Mode::Apply, json!({"recreate": true}));
    let decision =
        scene.decide(&desired, Facts { trial: Some(Trial::Immutable), is_replacement_valid: true, ..live(stored) });
    assert!(matches!(result(&decision.unwrap()), StepResult::Held(held) if held.hold == Hold::HoldsData));
}

#[test]
fn a_namespace_is_deleted_only_if_no_other_parent_has_a_child_there() {
    let mut scene = Scene::new(json!({}));
    scene.have(object("v1", "Namespace"), json!({"whenDropped": "delete"}), json!({}));
    let decide = |tenant| scene.decide(&Desired::default(), Facts { tenant, ..Facts::default() });
    assert!(matches!(decide(None), Err(Question::Tenant(_))));
    let deletion = decide(Some(None)).unwrap();
    assert!(written(&deletion).verb == Verb::Delete && written(&deletion).needs_no_tenant);
    let held = decide(Some(Some("Secret a/b".into()))).unwrap();
    assert!(matches!(result(&held), StepResult::Held(_)) && held.retry_in.is_some());
}

#[test]
fn a_parent_is_held_and_gets_a_witness_only_if_the_garbage_collector_would_not_do() {
    for (manifest, is_held) in [(config_map("1"), false), (object("v1", "Namespace"), true)] {
        let mut scene = Scene::new(json!({}));
        let desired = scene.want(manifest, Mode::Apply, json!({"whenParentDeleted": "delete"}));
        let edit = scene.edit_before_children(&desired, &Answer::default());
        assert_eq!(marks::has_finalizer(&edit.draft, "cleanup.wasmop.dev/r"), is_held);
        assert_eq!(edit.new_witness.is_some(), is_held);
    }
}

#[test]
fn a_plugins_own_status_is_written_before_its_children_and_the_hosts_after() {
    let answer = Answer { status: Some(json!({"step": 1})), ..Answer::default() };
    for (writer, is_early) in [(StatusWriter::Plugin, true), (StatusWriter::Host, false)] {
        let mut scene = Scene::new(json!({}));
        scene.plugin.status_writer = writer;
        let early = scene.edit_before_children(&Desired::default(), &answer).writes(&scene.parent);
        assert_eq!(early, Vec::from_iter(is_early.then(|| Write::MergeStatus(json!({"status": {"step": 1}})))));
        assert_eq!(scene.report(&answer, &Desired::default(), StepResult::Unchanged).status.is_none(), is_early);
    }
}

#[test]
fn a_pass_that_changes_nothing_writes_nothing_and_waits_for_the_resync() {
    let mut scene = Scene::new(json!({}));
    scene.have(config_map("1"), json!({}), json!({}));
    let desired = scene.want(config_map("1"), Mode::Keep, json!({}));
    let mut report = scene.report(&Answer::default(), &desired, StepResult::Unchanged);
    assert_eq!(report.edit.take().unwrap().writes(&scene.parent), []);
    assert!(matches!(Next::after(&report, &mut History::default(), scene.policy()), Next::After(_, Trigger::Resync)));
}

#[test]
fn the_plugins_finalizer_comes_off_only_when_it_is_done_and_nothing_is_left_to_write() {
    let mut scene = Scene::new(deleting());
    let desired = scene.want(config_map("1"), Mode::Apply, json!({}));
    let released = |done, desired: &Desired, result| {
        scene.report(&Answer { done, ..Answer::default() }, desired, result).release.map(|release| release.finalizers)
    };
    assert_eq!(released(true, &Desired::default(), StepResult::Unchanged).unwrap(), ["finalize.wasmop.dev/r"]);
    assert_eq!(released(false, &Desired::default(), StepResult::Unchanged), None);
    assert_eq!(released(true, &desired, StepResult::Applied), None);
    assert_eq!(released(true, &desired, StepResult::Refused("no".into())), None);
}

#[test]
fn children_are_cleaned_up_only_if_the_deletion_asks_for_it_and_all_were_seen() {
    let mut scene = Scene::new(deleting());
    let choose = |scene: &Scene, task, cascade| CleanUp::choose(task, scene.inputs(), Some(cascade));
    assert_eq!(choose(&scene, Task::Finalize, Cascade::Delete), Ok(CleanUp::Delete));
    assert_eq!(choose(&scene, Task::Finalize, Cascade::Orphan), Ok(CleanUp::Leave));
    assert_eq!(choose(&scene, Task::Retire, Cascade::Delete), Ok(CleanUp::LeaveToCollector));
    scene.snapshot.unobserved = Some(Verdict::failed(Reason::ClusterUnavailable, "down"));
    assert!(choose(&scene, Task::Finalize, Cascade::Delete).is_err());
}

#[test]
fn a_plugin_cannot_pose_as_the_host_by_its_reason() {
    let options = json!({"reason": "ClusterUnavailable"}).to_string();
    let failure =
        interface::Failure { message: String::new(), permanent: false, status: None, events: Vec::new(), options };
    let reason = Answer::of_failure(failure).failure.unwrap().reason;
    assert!(reason.name() == "ClusterUnavailable" && reason != Reason::ClusterUnavailable);
}

#[test]
fn failures_back_off_and_a_success_resets_them() {
    let (scene, mut history) = (Scene::new(json!({})), History::default());
    let mut delay =
        |state| match Next::after(&Verdict::new(state, Reason::Refused, "").into(), &mut history, scene.policy()) {
            Next::After(delay, _) => delay,
            other => panic!("{other:?}"),
        };
    let delays = [State::Failed, State::Failed, State::Failed, State::Ready, State::Failed].map(&mut delay);
    assert!(delays[0] < delays[1] && delays[1] < delays[2] && delays[4] < delays[1], "{delays:?}");
    assert!(delay(State::Stalled) > Duration::from_mins(1));
}
