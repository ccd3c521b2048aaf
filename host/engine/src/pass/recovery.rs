//! Children that the record has lost track of, as `kubectl replace` wipes it, or that a withdrawn grant hides.

use std::collections::HashMap;
use std::sync::Arc;

use wasmop_cluster::{Address, ApiError, Connection};
use wasmop_model::children::record::Record;
use wasmop_model::children::{ChildKey, Family};
use wasmop_model::interface::Effect;
use wasmop_model::marks::{self, Mark};
use wasmop_model::pass::{History, Parent, UNLISTED};
use wasmop_model::reconciler::Permissions;
use wasmop_model::{Catalog, Kind, ObjectId, Resource, json};

use super::context::Context;
use crate::setup::Setup;

/// The kinds whose children in the parent's own namespace need no record.
pub fn unrecorded_kinds(setup: &Setup, parent: &Parent, catalog: &Catalog) -> Vec<Arc<Resource>> {
    let named =
        setup.spec.permissions.named_for_managing().filter_map(|(group, plural)| catalog.by_plural(group, plural));
    named.filter(|resource| resource.namespaced && resource.watchable && parent.id.own_namespace().is_some()).collect()
}

/// Whether children of this kind can be somewhere that only a record would tell.
fn may_need_a_record(permissions: &Permissions, resource: &Resource) -> bool {
    let lists = |names: &[String], name: &str| names.iter().any(|listed| listed == name || listed == "*");
    permissions.manage.iter().any(|rule| {
        let is_wide = rule.cluster_scoped || !rule.namespaces.is_empty();
        let is_wildcard = lists(&rule.api_groups, "*") || lists(&rule.resources, "*");
        (is_wide || is_wildcard)
            && lists(&rule.api_groups, resource.kind.group())
            && lists(&rule.resources, &resource.plural)
    })
}

async fn child_places(setup: &Setup, catalog: &Catalog) -> Result<HashMap<String, Vec<(Kind, String)>>, ApiError> {
    let kinds = catalog.watchable_kinds().filter(|resource| may_need_a_record(&setup.spec.permissions, resource));
    let mut found = HashMap::<_, Vec<_>>::new();
    for object in setup.connection.search(&kinds.cloned().collect::<Vec<_>>(), "", &setup.child_selector()).await? {
        let Some(mark) = Mark::of(&object).filter(|mark| mark.origin.is_none()) else { continue };
        let place = (Kind::of(&object), json::text(&object["metadata"]["namespace"]).to_owned());
        let places = found.entry(mark.parent).or_default();
        if !places.contains(&place) {
            places.push(place);
        }
    }
    Ok(found)
}

/// Adds to a record the places that it should have and lacks.
pub async fn recover(
    context: &Context<'_>,
    parent: &Parent,
    history: &History,
    record: &mut Record,
    catalog: &Catalog,
) -> Result<(), ApiError> {
    let setup = context.setup;
    let metadata = &parent.value["metadata"];
    let mut places = Vec::new();
    match &history.record {
        _ if metadata["annotations"][marks::record_annotation(&setup.name)].is_string() => {}
        Some(remembered) => record.clone_from(remembered),
        // It may have been replaced while no host was looking.
        None if history.last_pass.is_none() && metadata["generation"] != 1 => {
            let all = context.child_watches.places_at_start.get_or_try_init(|| child_places(setup, catalog)).await?;
            places.extend(all.get(&parent.id.path()).into_iter().flatten().cloned());
        }
        None => {}
    }
    // The parent's own namespace needs no record only while a grant names the kind.
    let own = parent.id.own_namespace();
    for outcome in history.last_pass.iter().flatten() {
        let kind = Kind::from(outcome.name.kind.clone());
        let is_at_home = outcome.name.namespace.as_deref() == own && !outcome.options.contains("\"cluster\"");
        if let Some((own, resource)) = own.zip(catalog.exact(&kind))
            && is_at_home
            && matches!(outcome.effect, Effect::Applied | Effect::Unchanged)
            && let access = context.world.access(&resource, own, None)
            && !setup.spec.permissions.may_have_children(access)
            && !setup.spec.permissions.may_have_patches(access)
        {
            places.push((kind, own.to_owned()));
        }
    }
    let unrecorded = unrecorded_kinds(setup, parent, catalog);
    for (kind, namespace) in places {
        if Some(&*namespace) != own || !unrecorded.iter().any(|resource| resource.kind.same_kind(&kind)) {
            record.add("", None, &kind, &namespace);
        }
    }
    Ok(())
}

/// Only the names, and only for the parent's condition: the plugin is not shown them.
pub async fn out_of_reach(
    setup: &Setup,
    family: &Family,
    connection: &Connection,
    resource: &Arc<Resource>,
    namespace: &str,
) -> Vec<ChildKey> {
    let (server, mut keys) = (&connection.server, Vec::new());
    let mut note = |object: serde_json::Value| {
        if Mark::of(&object).is_some_and(|mark| family.claims(server, &mark, &object)) {
            keys.push(ChildKey::new(server, ObjectId::of(&object)));
        }
    };
    let listed = connection
        .cluster
        .each_metadata(Address::new(resource, namespace, ""), &setup.child_selector(), &mut note)
        .await;
    if listed.is_err() {
        // The host's own rights may have gone with the grant.
        keys.push(ChildKey::new(server, resource.kind.object(namespace, UNLISTED)));
    }
    keys
}
