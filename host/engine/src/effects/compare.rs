//! Would applying an object change anything? Children are mostly answered from the cache.

use serde_json::Value;

use super::{View, World};
use wasmop_model::children::Currency;
use wasmop_model::children::Draft;
use wasmop_model::children::Family;
use wasmop_model::children::Wanted;
use wasmop_model::children::adoption;
use wasmop_model::children::currency;
use wasmop_model::children::differences;
use wasmop_model::children::health;
use wasmop_cluster::Address;
use wasmop_cluster::ApiError;
use wasmop_cluster::Connection;
use wasmop_model::Object;
use wasmop_model::Write;
use wasmop_model::marks;
use wasmop_model::interface::Comparison;
use wasmop_model::interface;
use wasmop_model::interface::Error;
use wasmop_model::json;

impl World {
    pub async fn compare(&self, object: &interface::Object) -> Result<Comparison, Error> {
        let family =
            self.call.lock().family.clone().ok_or_else(|| Error::invalid("there is no parent to compare for"))?;
        let draft = Draft::parse(object).map_err(Error::invalid)?;
        if draft.kind.is_secret() {
            self.secrets.lock().learn(&draft.manifest);
        }
        let view = self.view(draft.options.cluster.as_ref()).await?;
        let resource = self.served(&view, &draft.kind).await?;
        let wanted = Wanted::new(draft, resource, view.server(), &family).map_err(Error::invalid)?;
        self.check_manage(&wanted).map_err(Error::denied)?;
        let (id, manager) = (&wanted.key.id, family.manager());
        self.secrets.lock().spare(&id.short());

        if let Some(child) = family.children.get(&wanted.key) {
            let visible = || without_marks(differences(&wanted.compared(), &child.value));
            let changed = match currency(&wanted, child, &manager) {
                Currency::Current => Vec::new(),
                Currency::Outdated | Currency::Drifted if !visible().is_empty() => visible(),
                _ => dry_run(&view, &wanted, &child.value, &family).await?,
            };
            return Ok(Comparison { exists: true, changed, health: child.health.clone() });
        }
        let Some(live) = self.get_from(&view, &wanted.resource.kind, Some(&id.namespace), &id.name, false).await?
        else {
            check_creatable(&view, &wanted, &family).await?;
            return Ok(Comparison { exists: false, changed: Vec::new(), health: None });
        };
        let live = live.value();
        Ok(Comparison {
            exists: true,
            changed: dry_run(&view, &wanted, &live, &family).await?,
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

async fn check_creatable(view: &View, wanted: &Wanted, family: &Family) -> Result<(), Error> {
    let Some(connection) = view.live() else { return Ok(()) };
    match connection.patch(address(wanted), Patch::DryRun, &family.manager(), &wanted.for_create(family)).await {
        Err(error) if is_malformed(&error) => Err(Error::invalid(error)),
        Err(error @ ApiError::Unreachable { .. }) => Err(error.into()),
        // Its namespace, or whatever admission wants, may come with it.
        _ => Ok(()),
    }
}

async fn dry_run(view: &View, wanted: &Wanted, live: &Value, family: &Family) -> Result<Vec<String>, Error> {
    let visible = || without_marks(differences(&wanted.compared(), live));
    let Some(connection) = view.live() else { return Ok(visible()) };
    let mut manifest = wanted.for_update(live, family);
    // Another controller's object would be refused for its second owner, which is not the question.
    json::remove(&mut manifest, "/metadata/ownerReferences");
    match preview_apply(connection, wanted, &manifest, live, family).await {
        Ok(after) => Ok(without_marks(Object::changes(&unmarked(live.clone()), &unmarked(after)))),
        // An immutable field that differs, or an object that went meanwhile.
        Err(error) if matches!(error.code(), 409 | 422) && !visible().is_empty() => Ok(visible()),
        Err(error) if is_malformed(&error) => Err(Error::invalid(error)),
        Err(error) => Err(error.into()),
    }
}

/// The object as applying a manifest would leave it, less the fields that adopting it removes.
pub async fn preview_apply(
    connection: &Connection,
    wanted: &Wanted,
    manifest: &Value,
    live: &Value,
    family: &Family,
) -> Result<Value, ApiError> {
    let (address, manager) = (address(wanted), family.manager());
    // The cache holds nobody else's `managedFields`.
    let whole = if wanted.takes_fields_of(live) { connection.get(address).await? } else { None };
    let applied = connection.patch(address, Patch::DryRun, &manager, manifest).await;
    let Some(live) = whole else { return applied };
    let Some(entries) = adoption::taken_over(&live, wanted, family) else { return applied };
    let mut after = match applied {
        // The old fields and the new may be invalid only together.
        Err(error) if error.code() == 422 => {
            let mut merged = live.clone();
            json_patch::merge(&mut merged, manifest);
            merged
        }
        applied => applied?,
    };
    adoption::prune(&mut after, &entries, manifest);
    // A dry run cannot move fields between managers, so they are taken off here, and the server fills in its defaults.
    let mut patch = json::merge_patch(&live, &after).unwrap_or_else(|| serde_json::json!({}));
    json::remove(&mut patch, "/metadata/managedFields");
    json::remove(&mut patch, "/metadata/resourceVersion");
    connection.patch(address, Patch::MergeDryRun, &manager, &patch).await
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
        !(path.starts_with("/metadata/ownerReferences") || path.starts_with("/metadata/") && marks::is_reserved(&key))
    });
    paths
}
