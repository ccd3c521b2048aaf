//! Runs the hooks of a phase one at a time, and deletes them as their policies say.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmop_sdk::{Child, Fate, HealthState, Object};
use watches::yaml::items;

use crate::key::{self, Key, annotation, stub, text};
use crate::objects;
use crate::record::{Record, digest};
use crate::release::Release;
use crate::render::{HOOK, Manifest, Rendered};

/// Tells which run of which hook an object is.
const RUN: &str = "helm.wasmop.dev/hook-run";
const POLICY: &str = "helm.sh/hook-delete-policy";

pub enum Progress {
    Finished,
    /// With the hook's object, and what is awaited.
    Running(Box<Object>, String),
    /// The hook's object cannot be written. It is tried again.
    Refused(Box<Object>, String),
    Failed(String),
}

enum State {
    Running,
    Succeeded,
    Failed(String),
}

/// Goes as far through the hooks of the record's phase as can be done now.
pub fn run(release: &Release, rendered: &Rendered, record: &mut Record) -> Progress {
    let event = record.event().unwrap_or_default();
    for (id, hook) in in_order(rendered, event) {
        if record.failure.is_some() || record.finished.contains(&id) {
            continue;
        }
        let run = format!("{} {id}", run_of(release, record));
        // Its name may be random, and differ in the next render.
        let started = release.children.iter().find(|(_, child)| annotation(&child.object, RUN) == run);
        let Some((key, child)) = started else {
            let object = Box::new(start(release, hook, &run, record).wave(objects::first_wave(rendered)));
            return match objects::refusal(release, std::slice::from_ref(hook)) {
                Some(why) => Progress::Refused(object, format!("{event} hook {why}")),
                None => Progress::Running(object, format!("waiting for the {event} hook {}", hook.key)),
            };
        };
        match state(key, &child.object) {
            State::Succeeded => record.finished.push(id),
            State::Running => {
                let object = Box::new(Object::keep(stub(&child.object)).wave(child.wave));
                return Progress::Running(object, format!("waiting for the {event} hook {key}"));
            }
            State::Failed(why) => {
                let parent = Key::of(release.parent);
                let namespace = if parent.namespace.is_empty() { "" } else { " -n " };
                record.failure = Some(format!(
                    "{}: the {event} hook {key} failed: {why}; mend the cause, and change the spec or run \
                     `wasmop action {}/{}{namespace}{} retry`",
                    hook.source,
                    parent.kind.to_lowercase(),
                    parent.name,
                    parent.namespace
                ));
            }
        }
    }
    record.failure.clone().map_or(Progress::Finished, Progress::Failed)
}

/// By weight and then name, as in Helm. Each has an ID that does not rest on its name.
fn in_order<'a>(rendered: &'a Rendered, event: &str) -> Vec<(String, &'a Manifest)> {
    let (mut hooks, mut counts) = (Vec::new(), BTreeMap::new());
    for hook in rendered.hooks.iter().filter(|hook| key::lists(&hook.body, HOOK, event)) {
        let count = counts.entry((&hook.source, &hook.key.kind)).or_insert(0);
        *count += 1;
        hooks.push((format!("{} {} {count}", hook.source, hook.key.kind), hook));
    }
    hooks.sort_by_key(|(_, hook)| {
        (annotation(&hook.body, "helm.sh/hook-weight").parse().unwrap_or(0i64), &hook.key.name)
    });
    hooks
}

fn run_of(release: &Release, record: &Record) -> String {
    let attempt = format!("{} {} {} {}", release.uid(), record.inputs, record.revision, record.attempt);
    format!("{} {}", record.event().unwrap_or("none"), digest(&attempt))
}

fn is_current(release: &Release, record: &Record, child: &Child) -> bool {
    annotation(&child.object, RUN).starts_with(&run_of(release, record))
}

/// Nothing is deleted before the parent has the record that says why.
fn may_delete(release: &Release, record: &Record) -> bool {
    release.stored.as_ref() == Some(record)
}

/// Helm deletes any earlier object of that name. Here only a Job or Pod goes, and others are updated with their data intact.
fn start(release: &Release, hook: &Manifest, run: &str, record: &Record) -> Object {
    if hook.key.runs() && release.children.contains_key(&hook.key) {
        let earlier = stub(&hook.body);
        return if may_delete(release, record) { Object::delete(earlier).adopt(true) } else { Object::keep(earlier) };
    }
    let mut object = objects::applied(hook);
    key::set(&mut object.manifest, "annotations", RUN, run);
    match hook.key.runs() {
        // It is held so that its end is seen, even if its time to live is zero.
        true => object.when_dropped(Fate::Leave).hold(true),
        false => object.recreate(!hook.key.holds_data()),
    }
}

fn state(key: &Key, object: &Value) -> State {
    let conditions = items(&object["status"]["conditions"]);
    let holding = |name: &str| conditions.iter().find(|each| each["type"] == name && each["status"] == "True");
    let phase = text(object, "/status/phase");
    if !key.runs() || holding("Complete").is_some() || phase == "Succeeded" {
        State::Succeeded
    } else if let Some(failed) = holding("Failed") {
        State::Failed(text(failed, "/reason").into())
    } else if phase == "Failed" {
        State::Failed("see its log".into())
    } else if key::is_being_deleted(object) {
        State::Failed("it was deleted before it ended".into())
    } else {
        State::Running
    }
}

/// Whether a hook of this phase is at work, and not merely waiting for an image or a node.
pub fn is_at_work(release: &Release, record: &Record) -> bool {
    release.children.iter().any(|(key, child)| {
        let status = &child.object["status"];
        let has_pod = status["ready"].as_u64().is_some_and(|ready| ready > 0) || status["phase"] == "Running";
        has_pod && is_current(release, record, child) && matches!(state(key, &child.object), State::Running)
    })
}

/// Adds what becomes of the objects of hooks that have run, unless they are listed already.
pub fn tidy(release: &Release, record: &Record, listed: &mut Vec<Object>) {
    let keys: Vec<_> = listed.iter().map(|object| Key::of(&object.manifest)).collect();
    for (key, child) in &release.children {
        if annotation(&child.object, RUN).is_empty() || keys.contains(key) {
            continue;
        }
        let is_over = !is_current(release, record, child) || record.failure.is_some();
        let policy = match state(key, &child.object) {
            State::Succeeded if key.kind != "CustomResourceDefinition" => "hook-succeeded",
            State::Failed(_) => "hook-failed",
            _ => "none",
        };
        if is_over && key::lists(&child.object, POLICY, policy) && may_delete(release, record) {
            listed.push(Object::delete(stub(&child.object)).wave(child.wave));
        // A Job that is not listed stays too, and its failure then no longer counts against the parent's health.
        } else if !key.runs() || child.health.as_ref().is_some_and(|health| health.state == HealthState::Healthy) {
            listed.push(Object::keep(stub(&child.object)).wave(child.wave));
        }
    }
}
