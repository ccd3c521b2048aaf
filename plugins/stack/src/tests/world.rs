//! A Stack in a made-up cluster, with a host that carries out what the plugin returns.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::{Value, json};
use wasmop_sdk::testing::Call;
use wasmop_sdk::{Child, Effect, Event, Mode, Object, Response};

use crate::stack::{items, text, true_condition};

pub const URL: &str = "https://git.test/infra.git";
pub const START: u64 = 1_800_000_000;

#[derive(Clone)]
pub struct World {
    pub stack: Value,
    pub config: Value,
    pub children: Vec<Value>,
    pub pods: Vec<Value>,
    pub others: Vec<Value>,
    /// The last is the tip of `main`.
    pub commits: Vec<String>,
    pub files: Vec<(&'static str, &'static str)>,
    pub log: Option<String>,
    pub now: u64,
    pub events: Vec<Event>,
    /// Every Job that was ever made.
    pub made: Vec<Value>,
    pub requeue: Option<u64>,
    pub released: bool,
    /// Whether the status is pruned as by the CRD of the original's version 1.
    pub old_crd: bool,
    pub refusal: Option<(Object, String)>,
}

pub fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    for (key, value) in fields {
        match value {
            Value::Null => drop(target.as_object_mut().map(|fields| fields.remove(key))),
            _ => merge(&mut target[key], value),
        }
    }
}

pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data})
}

pub fn reference(name: &str, key: &str) -> Value {
    json!({"type": "Secret", "secret": {"name": name, "key": key}})
}

impl World {
    pub fn new(spec: Value) -> Self {
        Self::named("web", spec)
    }

    pub fn named(name: &str, spec: Value) -> Self {
        let mut stack = json!({
            "apiVersion": "pulumi.com/v1",
            "kind": "Stack",
            "metadata": {"name": name, "namespace": "infra", "uid": name, "generation": 1},
            "spec": {"stack": "dev", "projectRepo": URL, "branch": "main"},
        });
        merge(&mut stack["spec"], &spec);
        Self {
            stack,
            config: json!({}),
            children: Vec::new(),
            pods: Vec::new(),
            others: Vec::new(),
            commits: vec![format!("{:040}", 1)],
            files: vec![("Pulumi.yaml", "name: shop\nruntime: yaml\n")],
            log: None,
            now: START,
            events: Vec::new(),
            made: Vec::new(),
            requeue: None,
            released: false,
            old_crd: false,
            refusal: None,
        }
    }

    /// With one successful run behind it.
    pub fn deployed(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.settle().succeed();
        world
    }

    pub fn call(&self) -> Call {
        let mut call = Call::new(crate::plugin(), &self.stack)
            .config(self.config.clone())
            .now(SystemTime::UNIX_EPOCH + Duration::from_secs(self.now));
        for commit in self.commits.iter().rev() {
            call = call.source(URL, "refs/heads/main", commit, &self.files);
        }
        call = self.children.iter().fold(call, |call, child| call.child(Child::new(child.clone(), None)));
        call = self.pods.iter().chain(&self.others).fold(call, Call::readable);
        if let Some(log) = &self.log {
            call = call.pod_log("pod", log);
        }
        self.refusal.iter().fold(call, |call, (object, why)| call.outcome(object, Effect::Refused, why))
    }

    fn take(&mut self, call: Call) -> Response {
        let response = if self.stack["metadata"]["deletionTimestamp"].is_null() {
            call.reconcile().unwrap()
        } else {
            let step = call.finalize().unwrap();
            self.released = step.done;
            step.response
        };
        self.stack["status"] = response.status.clone().unwrap();
        if self.old_crd {
            merge(&mut self.stack["status"], &json!({"currentUpdate": null, "projectInfo": null}));
            for field in ["name", "type", "generation", "reconcileRequest", "message", "failures"] {
                self.stack["status"].get_mut("lastUpdate").and_then(Value::as_object_mut).map(|it| it.remove(field));
            }
        }
        response.parent_patch.iter().for_each(|patch| merge(&mut self.stack, patch));
        self.events.extend(response.events.clone());
        self.requeue = response.requeue_after.map(|wait| wait.as_secs());
        response.objects.iter().for_each(|object| self.write(object));
        response
    }

    fn write(&mut self, object: &Object) {
        let (manifest, is_job) = (&object.manifest, object.manifest["kind"] == "Job");
        let is_same = |other: &Value| {
            other["kind"] == manifest["kind"] && other["metadata"]["name"] == manifest["metadata"]["name"]
        };
        match object.mode {
            Mode::Create if self.children.iter().any(is_same) => {}
            Mode::Create if self.made.iter().any(is_same) => {
                self.refusal = Some((object.clone(), "it was lost".into()))
            }
            Mode::Create => {
                self.children.push(manifest.clone());
                if is_job {
                    assert!(self.pods.iter().all(|pod| pod["status"]["phase"] != "Running"), "two runs at once");
                    self.made.push(manifest.clone());
                    let metadata = json!({"name": "pod", "labels": {"job-name": manifest["metadata"]["name"]}});
                    self.pods = vec![
                        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"phase": "Running"}}),
                    ];
                }
            }
            Mode::Delete => self.children.retain(|child| !is_same(child)),
            _ => {}
        }
    }

    /// Calls until nothing changes.
    pub fn settle(&mut self) -> &mut Self {
        for _ in 0..10 {
            let before = (self.stack.clone(), self.children.clone(), self.refusal.clone());
            self.take(self.call());
            if before == (self.stack.clone(), self.children.clone(), self.refusal.clone()) {
                return self;
            }
        }
        panic!("it never settles: {}", self.stack);
    }

    /// Gives the refusal.
    pub fn act(&mut self, name: &str, arguments: Value) -> Option<String> {
        let refusal = self.take(self.call().action(name, arguments)).refuse_action;
        self.settle();
        refusal
    }

    pub fn push(&mut self) -> String {
        self.commits.push(format!("{:040}", self.commits.len() + 1));
        self.settle().commits.last().unwrap().clone()
    }

    pub fn edit(&mut self, spec: Value) -> &mut Self {
        let generation = crate::stack::generation(&self.stack) + 1;
        merge(&mut self.stack, &json!({"metadata": {"generation": generation}, "spec": spec}));
        self.settle()
    }

    pub fn delete(&mut self) -> &mut Self {
        self.stack["metadata"]["deletionTimestamp"] = json!(self.time());
        self.edit(json!({}))
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now += seconds;
        self.settle()
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(self.now.try_into().unwrap()).unwrap()
    }

    /// Ends the last Job and its Pod, without calling the plugin.
    pub fn end(&mut self, kind: &str, reason: &str, log: &str) -> &mut Self {
        let (name, now) = (self.job()["metadata"]["name"].clone(), self.time());
        for job in self.children.iter_mut().filter(|child| child["metadata"]["name"] == name) {
            job["status"]["conditions"] =
                json!([{"type": kind, "status": "True", "reason": reason, "lastTransitionTime": now}]);
        }
        self.pods[0]["status"]["phase"] = json!(if kind == "Complete" { "Succeeded" } else { "Failed" });
        self.log = Some(log.into());
        self
    }

    pub fn succeed(&mut self) -> &mut Self {
        self.end("Complete", "", "[wasmop/1] outputs {\"port\": 80}\n").settle()
    }

    pub fn fail(&mut self, step: &str, printed: &str) -> &mut Self {
        let log = format!("earlier\n[wasmop/1] step {step}\n{printed}\n\n[wasmop/1] failed {step}\n");
        self.end("Failed", "BackoffLimitExceeded", &log).settle()
    }

    pub fn job(&self) -> &Value {
        self.made.last().expect("no Job was made")
    }

    pub fn container(&self) -> &Value {
        &self.job()["spec"]["template"]["spec"]["containers"][0]
    }

    pub fn arguments(&self) -> Vec<&str> {
        items(&self.container()["args"]).iter().map(text).collect()
    }

    pub fn last_update(&self) -> &Value {
        &self.stack["status"]["lastUpdate"]
    }

    fn only_true_condition(&self) -> &Value {
        let all: Vec<_> =
            ["Ready", "Reconciling", "Stalled"].iter().filter_map(|kind| true_condition(&self.stack, kind)).collect();
        assert_eq!(all.len(), 1, "{}", self.stack["status"]);
        all[0]
    }

    pub fn reason(&self) -> &str {
        text(&self.only_true_condition()["reason"])
    }

    pub fn message(&self) -> &str {
        text(&self.only_true_condition()["message"])
    }

    pub fn reasons(&self) -> Vec<&str> {
        self.events.iter().map(|event| event.reason.as_str()).collect()
    }
}
