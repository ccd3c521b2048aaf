//! A case as the host would find it in a cluster: a stored parent, marked children, and a request.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use wasmop_engine::Described;
use wasmop_engine::effects::{Fixture, World};
use wasmop_model::action::{ActionResult, pending as pending_action, request_annotation};
use wasmop_model::children::{Draft, Family, Wanted, encode_string_data};
use wasmop_model::interface::options::{Action, ChildOptions, RequestOptions};
use wasmop_model::interface::{Effect, Mode, ObjectName, Request};
use wasmop_model::{Kind, Object, ObjectId, interface, json, marks};

use super::admission;
use super::case::{Case, ObservedChild, PastEffect, PastOutcome};

/// The parent as the API server would store it, and the host would have prepared it.
pub fn stored_parent(case: &Case, known: &Fixture, plugin: &Described, reconciler: &str) -> anyhow::Result<Value> {
    let mut parent = known.stored(case.parent.clone(), &case.namespace).map_err(anyhow::Error::msg)?;
    if let Some(crd) = known.crd_of(&Kind::of(&parent)) {
        let id = ObjectId::of(&parent).to_string().escape_debug().to_string();
        for warning in admission::admit(&mut parent, crd).with_context(|| format!("{id} is invalid"))? {
            tracing::warn!("{id}: {warning}");
        }
    }
    let now = time(case);
    add_bookkeeping(&mut parent, now);
    if plugin.finalizes {
        let own = plugin.options.finalizer.clone().unwrap_or_else(|| marks::plugin_finalizer(reconciler));
        marks::set_finalizer(&mut parent, &own, true);
        marks::set_finalizer(&mut parent, &marks::cleanup_finalizer(reconciler), true);
    }
    if case.deleting {
        let asked = plugin.options.user_finalizers.iter().any(|name| marks::has_finalizer(&parent, name));
        ensure!(
            plugin.finalizes || asked,
            "it is being deleted, but has no finalizer of the plugin's, so the plugin would not be called"
        );
        json::object_at(&mut parent, &["metadata"]).entry("deletionTimestamp").or_insert(json!(now));
    } else {
        json::remove(&mut parent, "/metadata/deletionTimestamp");
    }
    Ok(parent)
}

fn time(case: &Case) -> Timestamp {
    let now = case.seal.as_ref().map_or_else(Timestamp::now, |seal| seal.time);
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}

/// What the API server adds. The UID is made from the object's name, so it is the same every time.
fn add_bookkeeping(object: &mut Value, now: Timestamp) {
    let hash = json::short_hash(&ObjectId::of(object).path());
    let uid = format!("{}-0000-4000-8000-{}", &hash[..8], &hash[8..]);
    let added = [
        ("uid", json!(uid)),
        ("generation", json!(1)),
        ("resourceVersion", json!("1")),
        ("creationTimestamp", json!(now)),
    ];
    for (field, value) in added {
        let stored = json::object_at(object, &["metadata"]).entry(field).or_insert(Value::Null);
        if stored.is_null() {
            *stored = value;
        }
    }
}

/// Makes the case's children those of the family, and gives them as the plugin is to see them.
pub async fn observe(case: &Case, world: &World, family: &mut Family) -> anyhow::Result<Vec<interface::Child>> {
    // They were made before any deletion began.
    let maker = Family { deleting: false, ..family.clone() };
    let mut seen = std::collections::BTreeMap::new();
    for given in &case.children {
        let id = ObjectId::of(&given.object);
        let (wanted, live) = made(given, world, &maker, time(case))
            .await
            .with_context(|| format!("children: {} {}", id.kind, id.name))?;
        let object = Arc::new(Object::new(&wanted.resource.kind, live, false));
        let (key, child) = family.recognize(&wanted.key.server, object).with_context(|| {
            format!("children: {id} has an owner reference to an earlier parent of this name; remove it")
        })?;
        let shown = interface::Child {
            object: child.object.json(),
            health: child.health.clone(),
            options: json!(ChildOptions { cluster: wanted.options.cluster, wave: child.mark.wave, adopting: false })
                .to_string(),
        };
        ensure!(seen.insert(key.clone(), shown).is_none(), "children: {key} is there twice; remove one");
        family.children.insert(key, child);
    }
    Ok(seen.into_values().collect())
}

/// The child as it was asked for, and as it is now.
async fn made(
    given: &ObservedChild,
    world: &World,
    family: &Family,
    now: Timestamp,
) -> anyhow::Result<(Wanted, Value)> {
    let (manifest, options) = (given.object.to_string(), json!(given.options).to_string());
    let draft = Draft::parse(&interface::Object { manifest, mode: Mode::Apply, options })?;
    let view = world.view(draft.options.cluster.as_ref()).await.map_err(|error| anyhow!(error.message))?;
    let resource = view.resource(&draft.kind, &world.dependencies).await?.context("its kind is not served")?;
    let wanted = Wanted::new(draft, resource, view.server(), family).map_err(anyhow::Error::msg)?;

    let mut live = wanted.remarked(&given.object, family);
    marks::set_annotation(&mut live, marks::STAMP, None);
    marks::set_annotation(&mut live, marks::APPLIED, Some(wanted.hash.clone()));
    match wanted.key.id.namespace.as_str() {
        "" => json::remove(&mut live, "/metadata/namespace"),
        namespace => json::object_at(&mut live, &["metadata"]).insert("namespace".into(), namespace.into()),
    };
    if wanted.resource.kind.is_secret() {
        encode_string_data(&mut live).map_err(anyhow::Error::msg)?;
    }
    add_bookkeeping(&mut live, now);
    Ok((wanted, live))
}

/// Puts the case's action on the parent, and checks it against those that the plugin declares.
pub fn action(case: &Case, parent: &mut Value, plugin: &Described) -> anyhow::Result<Option<Action>> {
    if let Some(asked) = &case.action {
        let id = asked.id.clone().unwrap_or_else(|| "1".into());
        let asked = Action { id, name: asked.name.clone(), arguments: asked.arguments.clone() };
        marks::set_annotation(parent, marks::ACTION, Some(request_annotation(&asked)));
    } else if !parent["metadata"]["annotations"][marks::ACTION].is_string() {
        return Ok(None);
    }
    if let Some(action) = pending_action(parent, &plugin.options.actions) {
        return Ok(Some(action));
    }
    let result: ActionResult =
        serde_json::from_str(json::text(&parent["metadata"]["annotations"][marks::ACTION_RESULT]))?;
    bail!("action: {}", result.refused.unwrap_or_default())
}

pub fn request(
    case: &Case,
    parent: &Value,
    known: &Fixture,
    config: String,
    children: Vec<interface::Child>,
    action: Option<Action>,
) -> Request {
    let id = ObjectId::of(parent);
    let outcome = |past: &PastOutcome| {
        let kind = Kind::new(&past.api_version, &past.kind);
        let own = id.own_namespace().filter(|_| known.resource(&kind).namespaced);
        let mut options = past.options.clone();
        options.entry("wave").or_insert(0.into());
        interface::Outcome {
            name: ObjectName {
                kind: kind.into(),
                namespace: past.namespace.as_deref().or(own).map(Into::into),
                name: past.name.clone(),
            },
            effect: match past.effect {
                PastEffect::Applied => Effect::Applied,
                PastEffect::Unchanged => Effect::Unchanged,
                PastEffect::Waiting => Effect::Waiting,
                PastEffect::Pruned => Effect::Pruned,
                PastEffect::Refused => Effect::Refused,
            },
            message: past.message.clone(),
            options: json!(options).to_string(),
        }
    };
    Request {
        parent: Object::new(&Kind::of(parent), parent.clone(), false).json(),
        config,
        children,
        last_pass: case.last_pass.as_ref().map(|outcomes| outcomes.iter().map(outcome).collect()),
        options: json!(RequestOptions { action, ..RequestOptions::default() }).to_string(),
    }
}
