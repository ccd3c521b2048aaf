//! What to do with each Application, under the set's policy.

use std::collections::{BTreeMap, BTreeSet};

use argo_settings::names::RESOURCES_FINALIZER;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasmop_sdk::{Mode, Object};

use crate::ApplicationSet;
use crate::existing::{Existing, named};
use crate::hold::{Hold, Yields};
use crate::overwrite;
use crate::problem::Problem;
use crate::render::Application;
use crate::rollout::{self, Rollout, Strategy};
use crate::spec::Spec;
use crate::validate::Validated;

pub struct Plan {
    pub objects: Vec<Object>,
    /// The modes of `objects`, by name.
    pub modes: BTreeMap<String, Mode>,
    pub prune: bool,
    /// Whether an Application that stands is to be deleted.
    pub deletes: bool,
    pub rollout: Option<Rollout>,
    /// Why each skipped Application was skipped.
    pub skipped: Vec<String>,
    /// Says which deletions are held back, if any are.
    pub held: Option<String>,
    /// The changes to the set's own annotations.
    pub annotations: Map<String, Value>,
    /// Whether the set must outlast its Applications, to delete them in order.
    pub needs_finalizer: bool,
}

impl Plan {
    pub fn new(
        set: &ApplicationSet,
        spec: &Spec,
        validated: Vec<Validated>,
        yields: Yields,
        existing: &Existing,
        now: Timestamp,
    ) -> Result<Self, Problem> {
        let mut objects = BTreeMap::new();
        for generated in &validated {
            objects.extend(decide(spec, generated, existing)?.map(|object| (generated.name(), object)));
        }
        let stored = set.status.as_ref().map_or(&[][..], |status| &status.application_status);
        let rollout =
            spec.strategy.steps().map(|steps| Rollout::advance(steps, &validated, stored, existing, &mut objects, now));
        let dropped = dropped(spec, &validated, existing);
        let dropped_count = dropped.len();
        let leftovers = leftovers(spec, &dropped, existing);
        let hold = Hold::new(set, yields, dropped, leftovers);
        // A change that both preserves resources and drops an Application must not delete its objects.
        if spec.policy().deletes() && spec.preserves_resources() && !asks_for_cascade(spec, &validated) {
            for (name, live) in existing.children() {
                if !objects.contains_key(name) {
                    objects.extend(overwrite::without_cascade(live).map(|object| (name, object)));
                }
            }
        }
        // Only a child can be pruned or released, so one that is no longer generated is taken over too.
        for (name, live) in existing.inherited().into_iter().flatten() {
            objects.entry(name).or_insert_with(|| adopt_unchanged(live));
        }
        for name in hold.names() {
            objects.entry(name).or_insert_with(|| Object::keep(named(name)));
        }
        let prune = spec.policy().deletes() && validated.iter().all(Validated::is_well_named);
        if prune {
            let going = existing.children().filter(|(name, _)| !objects.contains_key(name)).collect();
            let (_, later) = spec.strategy.deletion_turn(going);
            objects.extend(later.into_iter().map(|name| (name, Object::keep(named(name)))));
        }
        rollout::keep_operations(rollout.is_some(), existing, &mut objects);
        let modes = objects.iter().map(|(name, object)| ((*name).to_owned(), object.mode)).collect();
        // The host takes no objects at all, from a set that is not up to date, for a wish to wait.
        if prune && objects.is_empty() {
            objects.extend(existing.children().map(|(name, _)| (name, Object::delete(named(name)))));
        }
        Ok(Self {
            modes,
            objects: objects.into_values().collect(),
            prune,
            deletes: prune && dropped_count > hold.names().count(),
            rollout,
            needs_finalizer: spec.strategy.deletes_in_reverse(),
            held: hold.message(),
            annotations: hold.annotations(),
            skipped: validated.iter().filter_map(Validated::flaw).collect(),
        })
    }
}

/// The Applications that are no longer generated, and that the policy would have deleted.
fn dropped(spec: &Spec, validated: &[Validated], existing: &Existing) -> BTreeSet<String> {
    if !spec.policy().deletes() {
        return BTreeSet::new();
    }
    let generated: BTreeSet<_> = validated.iter().map(Validated::name).collect();
    let standing = existing.all().filter(|(_, live)| live["metadata"]["deletionTimestamp"].is_null());
    standing.filter(|(name, _)| !generated.contains(name)).map(|(name, _)| name.into()).collect()
}

/// The dropped Applications that are still Argo CD's, and would take their objects with them.
fn leftovers(spec: &Spec, dropped: &BTreeSet<String>, existing: &Existing) -> BTreeSet<String> {
    if spec.names_a_policy() || spec.preserves_resources() {
        return BTreeSet::new();
    }
    let cascades = |live: &Value| {
        let mut finalizers = live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
        finalizers.any(|name| name.starts_with(RESOURCES_FINALIZER))
    };
    let inherited = existing.inherited().into_iter().flatten();
    inherited.filter(|(name, live)| dropped.contains(*name) && cascades(live)).map(|(name, _)| name.clone()).collect()
}

/// The next step in letting go of every Application.
pub fn release(existing: &Existing) -> Vec<Object> {
    let inherited = existing.inherited().into_iter().flatten().map(|(_, live)| adopt_unchanged(live));
    existing.children().map(|(name, _)| Object::release(named(name))).chain(inherited).collect()
}

/// The next step in deleting every Application, from the last step to the first.
pub fn delete_in_reverse(strategy: &Strategy, existing: &Existing) -> Vec<Object> {
    let (due, _) = strategy.deletion_turn(existing.all().collect());
    due.into_iter().map(|name| Object::delete(named(name)).adopt(existing.child(name).is_none())).collect()
}

fn decide(spec: &Spec, generated: &Validated, existing: &Existing) -> Result<Option<Object>, Problem> {
    let name = generated.name();
    // Of two with one name, it is unknown which the live one came from.
    let updates = spec.policy().updates() && generated.is_well_named();
    if let Some(live) = existing.child(name) {
        let deleting = !live["metadata"]["deletionTimestamp"].is_null();
        return Ok(Some(match updates && generated.is_usable() && !deleting {
            true => overwrite::apply(spec, &generated.application, Some(live))?,
            false => Object::keep(named(name)),
        }));
    }
    if !generated.is_usable() {
        return Ok(None);
    }
    let needs_live = !updates || spec.ignore_application_differences.is_some() || spec.preserved_fields.is_some();
    let live = if needs_live { existing.read(name)? } else { None };
    Ok(Some(match live {
        Some(live) if !updates => adopt_unchanged(&live),
        live => overwrite::apply(spec, &generated.application, live.as_ref())?.adopt(true),
    }))
}

/// Whether the templates list the resources finalizer themselves.
fn asks_for_cascade(spec: &Spec, validated: &[Validated]) -> bool {
    let mut generated = validated.iter().flat_map(|generated| &generated.application.metadata.finalizers);
    let listed = spec.template.get("metadata").and_then(|metadata| metadata["finalizers"].as_array());
    generated.any(|finalizer| finalizer == RESOURCES_FINALIZER)
        || listed.is_some_and(|listed| listed.iter().any(|finalizer| finalizer == RESOURCES_FINALIZER))
        || spec.template_patch.as_ref().is_some_and(|patch| patch.contains(RESOURCES_FINALIZER))
}

fn adopt_unchanged(live: &Value) -> Object {
    Object::apply(manifest(&Application::deserialize(live).unwrap_or_default())).adopt(true)
}

pub fn manifest(application: &Application) -> Value {
    let mut manifest = named(&application.metadata.name);
    manifest["metadata"] = json!(application.metadata);
    manifest["spec"] = json!(application.spec);
    manifest
}
