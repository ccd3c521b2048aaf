//! Would applying an object change anything? Children are mostly answered from the cache.

use serde_json::Value;
use wasmop_cluster::{Address, ApiError, Connection};
use wasmop_model::children::{Draft, Family, SyncState, Wanted, adoption, differences, health, sync_state};
use wasmop_model::interface::{Comparison, Error};
use wasmop_model::pass::check;
use wasmop_model::{Object, Update, Write, interface, json, marks};

use super::World;

impl World {
    pub async fn compare(&self, object: &interface::Object) -> Result<Comparison, Error> {
        let family =
            self.call.lock().family.clone().ok_or_else(|| Error::invalid("there is no parent to compare for"))?;
        let draft = Draft::parse(object).map_err(Error::invalid)?;
        if draft.kind.is_secret() {
            self.secrets.lock().learn(&draft.manifest);
        }
        if draft.options.patch {
            return Err(Error::invalid("`compare` takes no patch; read the object instead"));
        }
        let connection = self.connect(draft.options.cluster.as_ref()).await?;
        let resource = self.served(&connection, &draft.kind).await?;
        let wanted = Wanted::new(draft, resource, &connection.server, &family).map_err(Error::invalid)?;
        check::may_manage(&wanted, &family, &self.capabilities.permissions).map_err(Error::denied)?;
        let (id, manager) = (&wanted.key.id, family.manager());
        self.secrets.lock().spare(&id.short());

        if let Some(child) = family.children.get(&wanted.key) {
            let visible = || without_marks(differences(&wanted.compared(), &child.value));
            let state = sync_state(&wanted, child, &manager);
            let mut changed = match state {
                SyncState::InSync => Vec::new(),
                SyncState::Outdated | SyncState::Drifted if !visible().is_empty() => visible(),
                _ => dry_run(&connection, &wanted, &child.value, &family).await?,
            };
            if changed.is_empty() && state == SyncState::Outdated && wanted.outdates_last_applied(child) {
                changed.push(json::child_pointer("/metadata/annotations", marks::LAST_APPLIED));
            }
            return Ok(Comparison { exists: true, changed, health: child.health.clone() });
        }
        let Some(live) =
            self.get_from(&connection, &wanted.resource.kind, Some(&id.namespace), &id.name, false).await?
        else {
            check_creatable(&connection, &wanted, &family).await?;
            return Ok(Comparison { exists: false, changed: Vec::new(), health: None });
        };
        let live = live.value();
        Ok(Comparison {
            exists: true,
            changed: dry_run(&connection, &wanted, &live, &family).await?,
            health: health::of(&live),
        })
    }
}

fn address(wanted: &Wanted) -> Address<'_> {
    Address::new(&wanted.resource, &wanted.key.id.namespace, &wanted.key.id.name)
}

/// The server answers an apply that does not fit the schema with 500.
fn is_malformed(error: &ApiError) -> bool {
    matches!(error.code(), 400 | 422) || error.to_string().contains("failed to create typed patch object")
}

async fn check_creatable(connection: &Connection, wanted: &Wanted, family: &Family) -> Result<(), Error> {
    match connection.try_out(address(wanted), &family.manager(), &Write::Apply(wanted.for_create(family))).await {
        Err(error) if is_malformed(&error) => Err(Error::invalid(error)),
        Err(error @ ApiError::Unreachable { .. }) => Err(error.into()),
        // Its namespace, or whatever admission wants, may come with it.
        _ => Ok(()),
    }
}

async fn dry_run(
    connection: &Connection,
    wanted: &Wanted,
    live: &Value,
    family: &Family,
) -> Result<Vec<String>, Error> {
    let visible = || without_marks(differences(&wanted.compared(), live));
    let mut manifest = wanted.for_update(live, family);
    // Another controller's object would be refused for its second owner, which is not the question.
    json::remove(&mut manifest, "/metadata/ownerReferences");
    let mut update = Update { live: live.clone(), manifest, ..Update::default() };
    // The cache holds nobody else's `managedFields`.
    if wanted.takes_fields_of(live)
        && let Some(whole) = connection.get(address(wanted)).await?
    {
        update.managed_fields = adoption::taken_over(&whole, wanted, family);
        update.live = whole;
    }
    let child = family.children.get(&wanted.key);
    let mut applied = child.and_then(|child| child.object.applied_fields(&family.manager())).unwrap_or_default();
    json::remove(&mut applied, "/f:metadata/f:ownerReferences");
    let update = wanted.with_patches(update, &applied);
    match connection.try_out(address(wanted), &family.manager(), &update.into()).await {
        Ok(after) => Ok(without_marks(Object::changes(&unmarked(live.clone()), &unmarked(after)))),
        // An immutable field that differs, or an object that went meanwhile.
        Err(error) if matches!(error.code(), 409 | 422) && !visible().is_empty() => Ok(visible()),
        Err(error) if is_malformed(&error) => Err(Error::invalid(error)),
        Err(error) => Err(error.into()),
    }
}

/// With maps left in place, so that a first label is reported by its key.
fn unmarked(mut object: Value) -> Value {
    marks::strip(&mut object);
    for part in ["labels", "annotations"] {
        json::object_at(&mut object, &["metadata", part]);
    }
    object
}

fn without_marks(mut paths: Vec<String>) -> Vec<String> {
    paths.retain(|path| {
        let key = json::unescape(path.rsplit('/').next().unwrap_or_default());
        !(path.starts_with("/metadata/ownerReferences")
            || path.starts_with("/metadata/") && (marks::is_reserved(&key) || key == marks::LAST_APPLIED))
    });
    paths
}
