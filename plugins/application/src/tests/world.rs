//! A repository, a cluster and a host in miniature, for following an Application over many calls.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use wasmop_sdk::testing::Call;
use wasmop_sdk::{Child, Discovery, Effect, Health, HealthState, Mode, Mount, Object, Response, ServedKind, ToolError};

use crate::merge_patch;
use crate::resource::{Resource, items};

pub const URL: &str = "https://git.example.com/deploy.git";

type Tool = Rc<dyn Fn(&[Mount], &Value) -> Result<Vec<u8>, ToolError>>;

pub struct World {
    pub app: Value,
    pub config: Value,
    /// By name, which is unique in these tests.
    pub objects: BTreeMap<String, Child>,
    pub strangers: Vec<Value>,
    /// Those that are there from the start.
    pub namespaces: Vec<&'static str>,
    /// Names that the API server refuses to write.
    pub refused: Vec<&'static str>,
    /// Names that the host makes wait.
    pub held: Vec<&'static str>,
    /// What the host did, such as "apply a".
    pub log: Vec<String>,
    pub applied: BTreeMap<String, Object>,
    pub app_writes: usize,
    pub refusal: Option<String>,
    pub verdict: Option<HealthState>,
    pub finalized: bool,
    pub requeue: Option<Duration>,
    pub last_pass: Vec<(Object, Effect)>,
    pub orphaning: bool,
    /// Aggregated APIs whose kinds are unknown.
    pub silent_apis: Vec<&'static str>,
    pub tool: Option<(&'static str, Tool)>,
    pub commits: Vec<BTreeMap<String, String>>,
    seconds: u64,
    action: Option<(&'static str, Value)>,
}

pub fn object(kind: &str, name: &str, annotations: Value) -> Value {
    let api_version = match kind {
        "Job" => "batch/v1",
        "Deployment" => "apps/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        _ => "v1",
    };
    let annotations = annotations.as_object().into_iter().flatten();
    let prefixed = |name: &str| if name.contains('/') { name.into() } else { format!("argocd.argoproj.io/{name}") };
    let annotations: BTreeMap<String, _> = annotations.map(|(name, value)| (prefixed(name), value)).collect();
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": annotations}})
}

pub fn map(name: &str, value: &str) -> Value {
    with(object("ConfigMap", name, json!({})), json!({"data": {"key": value}}))
}

pub fn with(mut value: Value, patch: Value) -> Value {
    merge_patch::apply(&mut value, &patch);
    value
}

/// As Argo CD left it in the destination namespace, for the Application `app`.
pub fn marked(app: &str, object: Value) -> Value {
    let key = object.key();
    let id = format!("{app}:{}/{}:web/{}", key.group, key.kind, key.name);
    with(object, json!({"metadata": {"namespace": "web", "annotations": {"argocd.argoproj.io/tracking-id": id}}}))
}

pub fn automated(policy: Value) -> Value {
    json!({"syncPolicy": {"automated": policy}})
}

impl World {
    /// An Application with these changes to its spec, and a first commit of these objects.
    pub fn new(spec: Value, objects: &[Value]) -> Self {
        let base = json!({
            "project": "default",
            "source": {"repoURL": URL, "path": "app"},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "web"},
        });
        let metadata = json!({"name": "shop", "namespace": "argocd"});
        let mut world = Self {
            app: json!({"apiVersion": crate::API_VERSION, "kind": "Application", "metadata": metadata, "spec": with(base, spec)}),
            config: json!({}),
            objects: BTreeMap::new(),
            strangers: Vec::new(),
            namespaces: vec!["web", "other"],
            refused: Vec::new(),
            held: Vec::new(),
            log: Vec::new(),
            applied: BTreeMap::new(),
            app_writes: 0,
            refusal: None,
            verdict: None,
            finalized: false,
            requeue: None,
            last_pass: Vec::new(),
            orphaning: false,
            silent_apis: Vec::new(),
            tool: None,
            commits: Vec::new(),
            seconds: 1_700_000_000,
            action: None,
        };
        world.commit(objects);
        world
    }

    /// The same, once nothing more happens.
    pub fn settled(spec: Value, objects: &[Value]) -> Self {
        let mut world = Self::new(spec, objects);
        world.settle();
        world
    }

    /// Replaces the folder with one file for each object.
    pub fn commit(&mut self, objects: &[Value]) -> &mut Self {
        let files = objects.iter().enumerate().map(|(index, object)| (format!("app/{index}.yaml"), object.to_string()));
        self.commits.push(files.chain([("app/README.md".into(), String::new())]).collect());
        self
    }

    /// Commits these files over the last commit's.
    pub fn write(&mut self, files: &[(&str, &str)]) -> &mut Self {
        let mut next = self.commits.last().cloned().unwrap_or_default();
        next.extend(files.iter().map(|&(path, text)| (path.into(), text.into())));
        self.commits.push(next);
        self
    }

    pub fn head(&self) -> String {
        format!("c0ffee{}", self.commits.len())
    }

    pub fn patch(&mut self, patch: Value) -> &mut Self {
        merge_patch::apply(&mut self.app, &patch);
        self
    }

    pub fn edit(&mut self, name: &str, patch: Value) -> &mut Self {
        merge_patch::apply(&mut self.objects.get_mut(name).unwrap().object, &patch);
        self
    }

    pub fn set_health(&mut self, name: &str, state: HealthState) -> &mut Self {
        self.objects.get_mut(name).unwrap().health = Some(Health::new(state, "the cause"));
        self
    }

    /// Ends a Job with the condition `Complete` or `Failed`.
    pub fn end(&mut self, name: &str, condition: &str) -> &mut Self {
        self.edit(
            name,
            json!({"status": {"conditions": [{"type": condition, "status": "True", "message": "it ended"}]}}),
        )
    }

    pub fn act(&mut self, name: &'static str, arguments: Value) -> Vec<String> {
        (self.action, self.refusal) = (Some((name, arguments)), None);
        self.settle()
    }

    pub fn sync(&mut self, request: Value) -> Vec<String> {
        self.patch(json!({"operation": {"sync": request}})).settle()
    }

    pub fn delete(&mut self, finalizers: &[&str]) -> Vec<String> {
        let mut all: Vec<Value> = items(&self.app["metadata"]["finalizers"]).cloned().collect();
        all.extend(finalizers.iter().map(|name| json!(name)));
        self.patch(json!({"metadata": {"finalizers": all, "deletionTimestamp": "2023-11-14T22:13:20Z"}})).settle()
    }

    pub fn pass_time(&mut self, seconds: u64) -> &mut Self {
        self.seconds += seconds;
        self
    }

    /// Calls until nothing changes, and returns what the host did meanwhile.
    pub fn settle(&mut self) -> Vec<String> {
        for _ in 0..50 {
            if !self.call() {
                return std::mem::take(&mut self.log);
            }
        }
        panic!("it never settles: {:?} {:#}", self.log, self.app);
    }

    /// Whether the call changed anything.
    pub fn call(&mut self) -> bool {
        if self.finalized {
            return false;
        }
        let call = self.prepare();
        let response = if self.app.is_being_deleted() {
            let step = call.finalize().unwrap();
            self.finalized = step.done;
            step.response
        } else {
            call.reconcile().unwrap()
        };
        self.carry_out(response)
    }

    pub fn text(&self, pointer: &str) -> &str {
        self.app["status"].text(pointer)
    }

    /// Sync status, health and the operation's phase.
    pub fn state(&self) -> [&str; 3] {
        ["/sync/status", "/health/status", "/operationState/phase"].map(|pointer| self.text(pointer))
    }

    pub fn condition(&self, kind: &str) -> &str {
        let mut conditions = items(&self.app["status"]["conditions"]);
        conditions.find(|condition| condition["type"] == kind).map_or("", |condition| condition.text("/message"))
    }

    pub fn history(&self) -> Vec<&str> {
        items(&self.app["status"]["history"]).map(|entry| entry.text("/revision")).collect()
    }

    pub fn live(&self, name: &str) -> &Value {
        &self.objects[name].object
    }

    pub fn prepare(&mut self) -> Call {
        let namespaced = [
            "v1 ConfigMap",
            "v1 Secret",
            "v1 Service",
            "v1 Pod",
            "v1 PersistentVolumeClaim",
            "apps/v1 Deployment",
            "batch/v1 Job",
            "argoproj.io/v1alpha1 Application",
            "argoproj.io/v1alpha1 Rollout",
            "argoproj.io/v1alpha1 Workflow",
            "bitnami.com/v1alpha1 SealedSecret",
            "external-secrets.io/v1 ExternalSecret",
        ];
        let others = ["v1 Namespace", "v1 PersistentVolume", "apiextensions.k8s.io/v1 CustomResourceDefinition"];
        let kinds = namespaced.iter().chain(&others).map(|name| {
            let (api_version, kind) = name.split_once(' ').unwrap();
            let (api_version, kind, namespaced) = (api_version.into(), kind.into(), namespaced.contains(name));
            ServedKind { api_version, kind, plural: String::new(), namespaced }
        });
        let kinds = kinds.chain(self.silent_apis.iter().map(|&name| ServedKind {
            api_version: name.into(),
            kind: String::new(),
            plural: String::new(),
            namespaced: false,
        }));
        let mut call = Call::new(crate::plugin(), &self.app)
            .config(self.config.clone())
            .discovery(Discovery { version: "v1.34.3-eks-1".into(), kinds: kinds.collect() })
            .now(SystemTime::UNIX_EPOCH + Duration::from_secs(self.seconds));
        for (index, files) in self.commits.iter().enumerate().rev() {
            let files: Vec<_> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
            call = call.source(URL, "HEAD", &format!("c0ffee{}", index + 1), &files);
        }
        call = self.objects.values().cloned().fold(call, Call::child);
        call = self.namespaces.iter().map(|name| object("Namespace", name, json!({}))).fold(call, Call::readable);
        call = self.strangers.iter().fold(call, Call::readable);
        call =
            self.last_pass.iter().fold(call, |call, (object, effect)| call.outcome(object, *effect, "it is refused"));
        if let Some((name, run)) = self.tool.clone() {
            call = call.tool(name, move |mounts, arguments| run(mounts, arguments));
        }
        if self.orphaning {
            call = call.orphaning();
        }
        match self.action.take() {
            Some((name, arguments)) => call.action(name, arguments),
            None => call,
        }
    }

    fn carry_out(&mut self, response: Response) -> bool {
        assert!(self.app.is_being_deleted() || !response.prune, "the host must never prune by itself");
        let (before, logged) = (self.app.clone(), self.log.len());
        response.status.into_iter().for_each(|status| self.app["status"] = status);
        response.parent_patch.iter().for_each(|patch| merge_patch::apply(&mut self.app, patch));
        self.app_writes += usize::from(self.app != before);
        self.refusal = self.refusal.take().or(response.refuse_action);
        self.verdict = response.health.map(|health| health.state);
        self.requeue = response.requeue_after;
        let pass: Vec<_> =
            response.objects.into_iter().map(|object| (object.clone(), self.write_object(object))).collect();
        let outcomes_changed = std::mem::replace(&mut self.last_pass, pass) != self.last_pass;
        self.app != before || self.log.len() > logged || outcomes_changed
    }

    fn write_object(&mut self, object: Object) -> Effect {
        let key = object.manifest.key();
        if self.refused.contains(&&*key.name) {
            return Effect::Refused;
        }
        if self.held.contains(&&*key.name) {
            return Effect::Waiting;
        }
        let stranger = self.strangers.iter().position(|stranger| stranger.key() == key);
        let stranger = stranger.map(|index| Child::new(self.strangers.remove(index), None));
        let before = self.objects.remove(&key.name);
        let (verb, effect) = match (object.mode, before.clone().or(stranger)) {
            (Mode::Apply, existing) => {
                let mut child = existing.unwrap_or_else(|| Child::new(json!({}), None));
                let unapplied = child.object.clone();
                merge_patch::apply(&mut child.object, &object.manifest);
                if key.kind == "Deployment" && child.object != unapplied {
                    child.health = Some(Health::new(HealthState::Progressing, "rolling out"));
                }
                self.applied.insert(key.name.clone(), object);
                self.objects.insert(key.name.clone(), child);
                if before.as_ref() == self.objects.get(&key.name) {
                    return Effect::Unchanged;
                }
                ("apply", Effect::Applied)
            }
            (Mode::Delete, Some(mut child)) if child.object["metadata"]["finalizers"].is_array() => {
                child.object["metadata"]["deletionTimestamp"] = json!("2023-11-14T22:13:20Z");
                self.objects.insert(key.name.clone(), child);
                ("delete", Effect::Pruned)
            }
            (Mode::Delete, Some(_)) => ("delete", Effect::Pruned),
            (Mode::Release, Some(child)) => {
                self.strangers.push(child.object);
                ("release", Effect::Applied)
            }
            (mode, _) => panic!("{mode:?} of {key}, which does not exist"),
        };
        self.log.push(format!("{verb} {}", key.name));
        effect
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

pub const NOTHING: [&str; 0] = [];
