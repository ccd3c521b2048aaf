//! Filling a cluster from a case, as if the operator had been at work there.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};
use wasmop_cluster::InMemory;
use wasmop_engine::Described;
use wasmop_engine::effects::World;
use wasmop_model::action::{ActionResult, pending as pending_action, request_annotation};
use wasmop_model::children::record::Record;
use wasmop_model::children::{Draft, Family, Wanted, encode_string_data};
use wasmop_model::interface::options::Action;
use wasmop_model::interface::{Effect, Mode, ObjectName};
use wasmop_model::{Kind, ObjectId, interface, json, marks};

use super::case::{AskedAction, Case, ObservedChild, PastEffect, PastOutcome};
use super::clusters::Clusters;

/// An object as a person wrote it, in `namespace` if it names none.
pub fn placed(mut object: Value, store: &InMemory, namespace: &str) -> anyhow::Result<Value> {
    let resource = store.resource(&Kind::of(&object));
    let named = json::remove(&mut object, "/metadata/namespace").filter(|named| !named.is_null() && named != "");
    if resource.namespaced {
        json::object_at(&mut object, &["metadata"]).insert("namespace".into(), named.unwrap_or(namespace.into()));
    }
    if resource.kind.is_secret() {
        encode_string_data(&mut object).map_err(|cause| anyhow!("{}: {cause}", ObjectId::of(&object)))?;
    }
    Ok(object)
}

/// The case's CRDs come before the plugin's.
pub fn add_crds(case: &Case, plugin: &Described, store: &InMemory) {
    for crd in plugin.crds.iter().chain(case.objects.iter().rev()).filter(|object| Kind::of(object).is_crd()) {
        let mut crd = crd.clone();
        json::remove(&mut crd, "/metadata/namespace");
        let is_overridden = |given: &Value| {
            given["metadata"]["name"] != crd["metadata"]["name"]
                && ["/spec/group", "/spec/names/kind"].iter().all(|field| given.pointer(field) == crd.pointer(field))
        };
        if !case.objects.iter().any(is_overridden) {
            store.insert(crd);
        }
    }
}

/// The parent as the API server would store it, and an earlier pass would have prepared it.
pub fn parent(case: &Case, clusters: &Clusters, plugin: &Described, reconciler: &str) -> anyhow::Result<Value> {
    let store = &clusters.home.store;
    let mut parent = placed(case.parent.clone(), store, &case.namespace)?;
    let id = ObjectId::of(&parent).to_string().escape_debug().to_string();
    let warnings = match store.admit(&mut parent) {
        // Its defaults may make it valid, so it is checked again afterwards.
        Err(_) if plugin.options.admission.as_ref().is_some_and(|declared| declared.mutate) => Vec::new(),
        checked => checked.with_context(|| format!("{id} is invalid"))?,
    };
    for warning in warnings {
        tracing::warn!("{id}: {warning}");
    }
    store.add_bookkeeping(&mut parent);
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
        let now = format!("{:.0}", clusters.now());
        json::object_at(&mut parent, &["metadata"]).entry("deletionTimestamp").or_insert(now.into());
    } else {
        json::remove(&mut parent, "/metadata/deletionTimestamp");
    }
    Ok(parent)
}

/// Stores the case's children with their marks, and notes on the parent where they are.
pub async fn add_children(
    case: &Case,
    parent: &mut Value,
    reconciler: &str,
    clusters: &Clusters,
    world: &World,
) -> anyhow::Result<()> {
    // They were made before any deletion began.
    let family = Family { deleting: false, revision: "case".into(), ..Family::new(reconciler, parent) };
    let mut record = Record::read(parent, reconciler).map_err(anyhow::Error::msg).context(case.parent_place.clone())?;
    let (grants, mut seen) = (&world.capabilities.permissions, BTreeSet::new());
    // Those at home go first, so that other clusters show them.
    let (far, near): (Vec<_>, Vec<_>) = case.children.iter().partition(|child| child.options.contains_key("cluster"));
    for given in near.into_iter().chain(far) {
        let id = ObjectId::of(&given.object);
        let (wanted, live) = child(given, &family, clusters, world)
            .await
            .with_context(|| format!("children: {} {}", id.kind, id.name))?;
        let Wanted { key, resource, options, .. } = &wanted;
        ensure!(
            !family.is_doomed(&live),
            "children: {id} has an owner reference to an earlier parent of this name; remove it"
        );
        ensure!(seen.insert(key.clone()), "children: {key} is there twice; remove one");
        if !grants.may_have_children(world.access(resource, &key.id.namespace, None)) {
            tracing::warn!("children: the plugin is not shown {key}, as `permissions.manage` does not reach it");
        }
        let is_found_by_grants = key.server.is_empty()
            && family.parent.own_namespace() == Some(&key.id.namespace)
            && grants.named_for_managing().any(|named| named == (resource.kind.group(), &*resource.plural));
        if !is_found_by_grants {
            record.add(&key.server, options.cluster.as_ref(), &resource.kind, &key.id.namespace);
        }
        clusters.at(&key.server).store.insert(live.clone());
        clusters.home.store.mirror(live);
    }
    record.write(parent, reconciler);
    Ok(())
}

/// The child as it was asked for, and as it is now.
async fn child(
    given: &ObservedChild,
    family: &Family,
    clusters: &Clusters,
    world: &World,
) -> anyhow::Result<(Wanted, Value)> {
    let (manifest, options) = (given.object.to_string(), json!(given.options).to_string());
    let draft = Draft::parse(&interface::Object { manifest, mode: Mode::Apply, options })?;
    let connection = world.connect(draft.options.cluster.as_ref()).await.map_err(|error| anyhow!(error.message))?;
    let store = &clusters.home.store;
    let resource = Arc::new(store.resource(&draft.kind));
    let wanted = Wanted::new(draft, resource, &connection.server, family).map_err(anyhow::Error::msg)?;

    let mut live = placed(wanted.remarked(&given.object, family), store, &wanted.key.id.namespace)?;
    marks::set_annotation(&mut live, marks::STAMP, None);
    marks::set_annotation(&mut live, marks::APPLIED, Some(wanted.hash.clone()));
    store.add_bookkeeping(&mut live);
    Ok((wanted, live))
}

/// The annotation that asks for an action.
pub fn action_request(asked: &AskedAction, default_id: usize) -> String {
    let id = asked.id.clone().unwrap_or_else(|| default_id.to_string());
    let (name, arguments) = (asked.name.clone(), asked.arguments.clone());
    request_annotation(&Action { id, name, arguments, user: String::new() }, None, false)
}

/// The host would refuse an action that the plugin does not declare, and the case would test nothing.
pub fn check_action(parent: &Value, plugin: &Described) -> anyhow::Result<()> {
    let mut parent = parent.clone();
    if !parent["metadata"]["annotations"][marks::ACTION].is_string()
        || pending_action(&mut parent, &plugin.options.actions).is_some()
    {
        return Ok(());
    }
    let result: ActionResult =
        serde_json::from_str(json::text(&parent["metadata"]["annotations"][marks::ACTION_RESULT]))?;
    bail!("action: {}", result.refused.unwrap_or_default())
}

pub fn past_outcome(past: &PastOutcome, parent: &ObjectId, store: &InMemory) -> interface::Outcome {
    let kind = Kind::new(&past.api_version, &past.kind);
    let own = parent.own_namespace().filter(|_| store.resource(&kind).namespaced);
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
}
