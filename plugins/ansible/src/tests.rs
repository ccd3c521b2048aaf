//! Projects on a cluster that behaves as the host does, in all that the plugin relies on.

mod build;
mod language;
mod objects;
mod passes;

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use wasmop_sdk::testing::{self, Call};
use wasmop_sdk::{Child, Discovery, Effect, Finalization, Mode, Object, ServedKind};

use crate::merge::Merger;
use crate::objects::{Id, items, text};
use crate::plugin;

const WATCHES: &str = "- {group: example.com, version: v1, kind: Thing, role: thing}";
const TASKS: &str = "roles/thing/tasks/main.yml";
/// The host refuses an object with this name.
const INVALID: &str = "invalid";

#[derive(Default)]
struct Operator {
    parent: Value,
    /// Each with whether it is a child.
    objects: Vec<(Value, bool)>,
    outcomes: Vec<(Object, Effect)>,
    memo: Option<String>,
    time: Duration,
    /// Since the last `settle` began.
    writes: Vec<String>,
    events: Vec<String>,
    /// The last call's failure, or else what it waits for.
    message: String,
    requeue: Option<Duration>,
    is_done: bool,
}

fn has_typo(manifest: &Value) -> bool {
    manifest.pointer("/spec/containers/0/typo").is_some()
}

fn role(tasks: &str) -> Operator {
    project(&[(TASKS, tasks)])
}

fn project(files: &[(&str, &str)]) -> Operator {
    testing::pack(&[&[("watches.yaml", WATCHES)], files].concat());
    let metadata = json!({"name": "a", "namespace": "n", "uid": "parent", "generation": 1});
    Operator {
        parent: json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": metadata}),
        ..Operator::default()
    }
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "n", "uid": name}, "data": data})
}

impl Operator {
    fn spec(mut self, spec: Value) -> Self {
        self.edit(spec);
        self
    }

    fn given(mut self, object: Value) -> Self {
        self.objects.push((object, false));
        self
    }

    fn settled(mut self) -> Self {
        self.settle();
        self
    }

    fn edit(&mut self, spec: Value) -> &mut Self {
        self.parent["spec"] = spec;
        self.parent["metadata"]["generation"] = (self.parent["metadata"]["generation"].as_u64().unwrap() + 1).into();
        self
    }

    fn restart(&mut self) -> &mut Self {
        (self.memo, self.outcomes) = (None, Vec::new());
        self
    }

    fn after(&mut self, seconds: u64) -> &mut Self {
        self.time += Duration::from_secs(seconds);
        self
    }

    fn get(&mut self, name: &str) -> &mut Value {
        let found = self.objects.iter_mut().find(|(object, _)| object["metadata"]["name"] == name);
        &mut found.unwrap_or_else(|| panic!("there is no {name}: {}", self.message)).0
    }

    fn status(&self) -> &Value {
        assert_eq!(self.message, "");
        &self.parent["status"]
    }

    fn condition(&self, name: &str) -> &Value {
        items(&self.parent["status"]["conditions"]).iter().find(|condition| condition["type"] == name).unwrap()
    }

    /// Calls until nothing is written and no call is asked for at once, and once more, as a watch event would.
    fn settle(&mut self) -> &[String] {
        self.writes.clear();
        let mut quiet = 0;
        for _ in 0..60 {
            let before = self.writes.len();
            self.pass();
            quiet = if self.writes.len() == before && self.requeue != Some(Duration::ZERO) { quiet + 1 } else { 0 };
            if quiet == 2 {
                return &self.writes;
            }
        }
        panic!("it does not settle: {:?}", self.writes);
    }

    fn call(&mut self) -> Call {
        self.time += Duration::from_millis(1);
        let served = |(api_version, kind): (&str, &str)| {
            let (plural, namespaced) = (kind.to_lowercase() + "s", kind != "Namespace");
            ServedKind { api_version: api_version.into(), kind: kind.into(), plural, namespaced }
        };
        let core = ["ConfigMap", "Secret", "Pod", "Namespace"].map(|kind| ("v1", kind));
        let kinds = core.into_iter().chain([("apps/v1", "Deployment")]).map(served).collect();
        let mut call = Call::new(plugin(), &self.parent).discovery(Discovery { version: "v1.34.1".into(), kinds });
        for (object, is_child) in &self.objects {
            call = if *is_child { call.child(Child::new(object.clone(), None)) } else { call.readable(object) };
        }
        for (object, effect) in &self.outcomes {
            let typo = r#"failed to create typed patch object: .spec.containers[name="a.b"].typo: field not declared in schema"#;
            call = call.outcome(object, *effect, if has_typo(&object.manifest) { typo } else { "the server says no" });
        }
        call.memo(self.memo.clone()).now(UNIX_EPOCH + self.time)
    }

    fn pass(&mut self) {
        let called = self.call().finalize();
        let status = match called {
            Ok(Finalization { response, done, .. }) => {
                self.outcomes.clear();
                for object in response.objects {
                    let is_held_up =
                        response.sequential && self.outcomes.iter().any(|(_, effect)| *effect == Effect::Refused);
                    let effect = if is_held_up { Effect::Waiting } else { self.write(&object) };
                    self.outcomes.push((object, effect));
                }
                if let Some(patch) = response.parent_patch {
                    self.parent = Merger::PLAIN.merged(&self.parent, &patch);
                    self.writes.push("patch the parent".into());
                }
                self.events.extend(response.events.into_iter().map(|event| event.reason));
                self.message = response.health.map(|health| health.message).unwrap_or_default();
                (self.memo, self.requeue, self.is_done) = (response.memo, response.requeue_after, done);
                response.status
            }
            Err(failure) => {
                (self.memo, self.requeue, self.is_done) = (failure.memo.map(Into::into), None, false);
                self.message = failure.message;
                failure.status.map(|status| *status)
            }
        };
        if let Some(status) = status {
            self.parent["status"] = status;
            self.parent["status"]["observedGeneration"] = self.parent["metadata"]["generation"].clone();
        }
    }

    /// As in a server-side apply, a child loses what its manifest lacks.
    fn write(&mut self, Object { manifest, mode, options, .. }: &Object) -> Effect {
        let id = Id::of(manifest);
        let index = self.objects.iter().position(|(object, _)| Id::of(object) == id);
        let (verb, effect) = match (mode, index) {
            _ if id.name == INVALID || has_typo(manifest) => return Effect::Refused,
            (Mode::Delete, Some(index)) => {
                self.objects.remove(index);
                ("delete", Effect::Pruned)
            }
            (Mode::Apply, Some(index)) => {
                let (live, is_child) = &mut self.objects[index];
                assert!(*is_child || options.patch || options.adopt, "{id} is somebody else's");
                let kept = json!({"metadata": {"uid": live["metadata"]["uid"]}, "status": live["status"]});
                let new = if options.patch {
                    Merger::PLAIN.merged(live, manifest)
                } else {
                    Merger::PLAIN.merged(manifest, &kept)
                };
                let is_adopted = options.adopt && !std::mem::replace(is_child, true);
                if std::mem::replace(live, new) == *live && !is_adopted {
                    return Effect::Unchanged;
                }
                (
                    if is_adopted {
                        "adopt"
                    } else if options.patch {
                        "patch"
                    } else {
                        "update"
                    },
                    Effect::Applied,
                )
            }
            (Mode::Apply, None) => {
                let uid = json!({"metadata": {"uid": format!("{id} {:?}", self.time)}});
                self.objects.push((Merger::PLAIN.merged(manifest, &uid), true));
                ("create", Effect::Applied)
            }
            _ => return Effect::Unchanged,
        };
        self.writes.push(format!("{verb} {}", text(&manifest["metadata"]["name"])));
        effect
    }
}
