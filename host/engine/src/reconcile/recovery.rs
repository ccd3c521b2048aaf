//! Children that the record has lost track of, as `kubectl replace` wipes it, or that a withdrawn grant hides.

use std::collections::HashMap;
use std::sync::Arc;

use super::Setup;
use super::pass::Pass;
use wasmop_model::children::record::Record;
use wasmop_model::children::ChildKey;
use wasmop_model::children::Family;
use wasmop_model::marks;
use wasmop_model::marks::Mark;
use wasmop_cluster::Address;
use wasmop_cluster::ApiError;
use wasmop_model::Catalog;
use wasmop_cluster::Connection;
use wasmop_model::Kind;
use wasmop_model::ObjectId;
use wasmop_model::Resource;
use wasmop_model::interface::Effect;
use wasmop_model::json;
use wasmop_model::reconciler::Permissions;

/// In place of the names of children that cannot be listed.
pub const UNLISTED: &str = "*";

/// The kinds and namespaces that held children when the host started, by the path of their parent.
pub type ChildPlaces = HashMap<String, Vec<(Kind, String)>>;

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

async fn child_places(setup: &Setup, catalog: &Catalog) -> Result<ChildPlaces, ApiError> {
    let kinds = catalog.watchable_kinds().filter(|resource| may_need_a_record(&setup.reach.permissions, resource));
    let mut found = ChildPlaces::new();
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

impl Pass<'_> {
    /// Adds to a record the places that it should have and lacks.
    pub async fn recover(&mut self, record: &mut Record, catalog: &Catalog) -> Result<(), ApiError> {
        let metadata = &self.parent.stored["metadata"];
        let mut places = Vec::new();
        match &self.memory.record {
            _ if metadata["annotations"][marks::record_annotation(&self.setup.name)].is_string() => {}
            Some(remembered) => record.clone_from(remembered),
            // It may have been replaced while no host was looking.
            None if self.memory.last_pass.is_none() && metadata["generation"] != 1 => {
                let all = self.controller.child_places.get_or_try_init(|| child_places(self.setup, catalog)).await?;
                places.extend(all.get(&self.parent.id.path()).into_iter().flatten().cloned());
            }
            None => {}
        }
        // The parent's own namespace needs no record only while a grant names the kind.
        let own = self.parent.id.own_namespace();
        for outcome in self.memory.last_pass.iter().flatten() {
            let kind = Kind::from(outcome.name.kind.clone());
            let is_at_home = outcome.name.namespace.as_deref() == own && !outcome.options.contains("\"cluster\"");
            if let Some((own, resource)) = own.zip(catalog.exact(&kind))
                && is_at_home
                && matches!(outcome.effect, Effect::Applied | Effect::Unchanged)
                && !self.setup.reach.permissions.may_have_children(self.world.access(&resource, own, None))
            {
                places.push((kind, own.to_owned()));
            }
        }
        let unrecorded = self.unrecorded_kinds(catalog);
        for (kind, namespace) in places {
            if Some(&*namespace) != own || !unrecorded.iter().any(|resource| resource.kind.same_kind(&kind)) {
                record.add("", None, &kind, &namespace);
            }
        }
        Ok(())
    }

    /// Only the names, and only for the parent's condition: the plugin is not shown them.
    pub async fn children_out_of_reach(
        &self,
        family: &Family,
        connection: &Connection,
        resource: &Arc<Resource>,
        namespace: &str,
    ) -> Vec<ChildKey> {
        let (server, mut keys) = (&connection.server, Vec::new());
        let note = |object: serde_json::Value| {
            if Mark::of(&object).is_some_and(|mark| family.claims(server, &mark, &object)) {
                keys.push(ChildKey { server: server.clone(), id: ObjectId::of(&object) });
            }
        };
        let listed =
            connection.each_metadata(Address::new(resource, namespace, ""), &self.setup.child_selector(), note).await;
        if listed.is_err() {
            // The host's own rights may have gone with the grant.
            keys.push(ChildKey { server: server.clone(), id: resource.kind.object(namespace, UNLISTED) });
        }
        keys
    }
}
