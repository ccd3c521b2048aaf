//! How the destination differs from what was rendered.

mod dropped;

use std::collections::BTreeSet;

use argo_settings::pointer;
use serde_json::Value;
use wasmop_sdk::{ErrorKind, Fate, Mode, Object};

use crate::api::{ConditionType, ResourceStatus, SourceType, Target};
use crate::app::App;
use crate::ignore::{self, Rules};
use crate::live::{Live, Lookup};
use crate::options::SyncOptions;
use crate::render::{Manifest, Rendered};
use crate::resource::{Key, Resource};
use crate::sparing;
use crate::trouble::Trouble;
use dropped::Dropped;

/// Argo CD's field managers, the second from before it named one.
const ARGO_CD: [&str; 2] = ["argocd-controller", "argocd-application-controller"];
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
/// What the names of the `helm` tool's annotations start with.
const HELM_NOTES: &str = "helm.wasmop.dev/";

pub struct Survey<'a> {
    pub target: Target,
    pub types: Vec<SourceType>,
    pub items: Vec<Item<'a>>,
    pub hooks: Vec<Manifest>,
    /// The Application's objects that are no longer rendered.
    pub extras: Vec<Live<'a>>,
    /// Those that a chart says nothing certain about. They are neither changed nor pruned.
    pub untouched: Vec<Live<'a>>,
    /// The children that have moved to another Application's sources.
    pub moved: Vec<Live<'a>>,
    /// Whether a file that could not be read may have held some of the extras.
    pub doubtful: bool,
    pub warnings: Vec<(ConditionType, String)>,
}

/// A rendered object that is not a hook.
pub struct Item<'a> {
    pub manifest: Manifest,
    pub live: Lookup<'a>,
    pub verdict: Verdict,
    /// The manifest with the live values of ignored fields, if they differ.
    pub respectful: Option<Value>,
    /// The same with the ignored fields that only the live object has, if there are any.
    pub completed: Option<Value>,
    /// Whether it lacks our marks and nothing else, so that it may be applied without a sync.
    pub lacks_only_marks: bool,
    /// Whether it is a Namespace that another Application looks after.
    pub is_shared: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Same,
    Differs,
    /// The API server would not take it.
    Rejected(String),
    /// The project does not permit it, so it was not even read.
    Forbidden(String),
}

impl<'a> Survey<'a> {
    /// `known` is the last `status.resources`, which is how objects from Argo CD's time are found.
    pub fn take(app: &App<'a>, target: Target, rendered: Rendered, known: &[ResourceStatus]) -> Result<Self, Trouble> {
        let doubtful = rendered.is_doubtful();
        let Dropped { extras, untouched, moved, notices } = Dropped::find(app, &target, &rendered, known)?;
        let Rendered { mut manifests, types, mut warnings, .. } = rendered;
        warnings.extend(notices.into_iter().map(|notice| (ConditionType::HeldDeletionWarning, notice)));
        manifests.retain(|manifest| untouched.iter().all(|live| live.object.key() != manifest.key));
        let rules = Rules::new(&app.spec.ignore_differences, &app.config.inherited.ignore_differences)?;
        for manifest in &manifests {
            for entry in SyncOptions::new(&[]).of(&manifest.body).unknown() {
                let warning = format!("{}: {entry:?} is not a sync option", manifest.key);
                warnings.push((ConditionType::UnknownSyncOptionWarning, warning));
            }
        }
        let (hooks, ordinary): (Vec<_>, Vec<_>) = manifests.into_iter().partition(|manifest| manifest.body.is_hook());
        let mut items = Vec::new();
        for manifest in ordinary {
            let key = manifest.key.clone();
            let mut item = Item::compare(app, &rules, manifest).map_err(|trouble| trouble.about(&key))?;
            if let Some(keeper) = item.live.found().and_then(|live| live.namespace_keeper(app)) {
                if item.verdict != Verdict::Same {
                    let warning = format!("{key} is as the Application {keeper} has it; give both the same manifest");
                    warnings.push((ConditionType::SharedResourceWarning, warning));
                }
                (item.verdict, item.lacks_only_marks, item.is_shared) = (Verdict::Same, false, true);
            } else if let Some(rival) = item.rival(app).filter(|_| !key.is_namespace()) {
                let warning = format!(
                    "{key} is also part of the Application {rival}; to move it here, drop it from that one's sources"
                );
                warnings.push((ConditionType::SharedResourceWarning, warning));
            }
            items.push(item);
        }
        Ok(Self { target, types, items, hooks, extras, untouched, moved, doubtful, warnings })
    }

    /// Whether a sync with pruning would delete this extra.
    pub fn may_prune(&self, live: &Live, options: SyncOptions) -> bool {
        !self.doubtful && !options.of(&live.object).is("Prune", "false")
    }

    /// The extras that make the Application OutOfSync.
    pub fn surplus(&self) -> impl Iterator<Item = &Live<'a>> {
        self.extras.iter().filter(|live| !live.object.has_compare_option("IgnoreExtraneous"))
    }

    /// Whether a sync may write values that a chart has just made up.
    pub fn may_generate(&self) -> bool {
        self.differing().map(|item| &item.manifest).chain(&self.hooks).any(|manifest| manifest.has_generated_values)
    }

    pub fn differing(&self) -> impl Iterator<Item = &Item<'a>> {
        self.items.iter().filter(|item| item.verdict != Verdict::Same)
    }
}

/// The objects that carry the Application's mark and have no owner.
pub fn tracked<'a>(
    app: &App<'a>,
    known: &[ResourceStatus],
    wanted: impl Fn(&Key) -> bool,
) -> Result<Vec<Live<'a>>, Trouble> {
    let mut found: Vec<Live> =
        app.children.iter().filter(|(key, _)| wanted(key)).map(|(_, &child)| child.into()).collect();
    let mut seen = BTreeSet::new();
    for resource in known {
        let key = resource.key();
        let is_new = !app.children.contains_key(&key) && !key.name.is_empty() && seen.insert(key.clone());
        if is_new && wanted(&key) && app.forbids(&key).is_none() {
            let api_version = format!("{}/{}", resource.group, resource.version);
            match app.look_up(api_version.trim_start_matches('/'), &key) {
                Ok(Lookup::Found(live)) => found.push(live),
                // What is outside the grants was never this plugin's to delete.
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
                _ => {}
            }
        }
    }
    found.retain(|live| app.tracking.is_ours(&live.object) && !live.has_owners());
    found.retain(|live| !app.excludes(&live.object.key()));
    found.sort_by_cached_key(|live| live.object.key());
    Ok(found)
}

impl<'a> Item<'a> {
    fn compare(app: &App<'a>, rules: &Rules, manifest: Manifest) -> Result<Self, Trouble> {
        let mut item = Self {
            manifest,
            live: Lookup::Absent,
            verdict: Verdict::Differs,
            respectful: None,
            completed: None,
            lacks_only_marks: false,
            is_shared: false,
        };
        let (key, api_version) = (&item.manifest.key, item.manifest.body.text("/apiVersion"));
        if let Some(why) = app.forbids(key) {
            return Ok(Self { verdict: Verdict::Forbidden(why), ..item });
        }
        rules.check(key)?;
        item.live = app.look_up(api_version, key)?;
        let Some(live) = item.live.found() else { return Ok(item) };
        let with_managers = if rules.needs_managed_fields(key) { app.read(api_version, key, true)? } else { None };
        let mut ignored = rules.apply(key, &item.manifest.body, with_managers.as_ref().unwrap_or(&live.object));
        item.respectful = ignored.manifest.take();
        item.completed = ignored.completed.take();
        if item.completed.is_some() && item.is_respected(app) && item.would_remove(app, live, &ignored.added)? {
            item.respectful.clone_from(&item.completed);
        }
        let mut compared = item.object(app, true);
        // The host may name only the first sort of difference that it finds, so this one must not hide another.
        let mut lacks_note = false;
        if let Some(Value::Object(annotations)) = compared.manifest.pointer_mut("/metadata/annotations") {
            let count = annotations.len();
            annotations.retain(|name, _| !name.starts_with(HELM_NOTES) || !live.object.annotation(name).is_empty());
            lacks_note = annotations.len() < count;
        }
        match app.context.compare(&compared) {
            Ok(mut found) => {
                // A commit of what is there already changes only this, and is what a later removal rests on.
                let paths = found.changed.len();
                found.changed.retain(|path| path != LAST_APPLIED);
                lacks_note |= found.changed.len() < paths && item.respectful.is_none();
                let is_passed_on = key.is_namespace() && app.tracking.rival(&live.object).is_some();
                let is_mark = |path: &String| is_passed_on && app.tracking.is_at(path);
                if found.exists && found.changed.iter().all(|path| is_mark(path) || ignored.covers(path)) {
                    item.verdict = Verdict::Same;
                    let is_due = lacks_note || !found.changed.is_empty() || live.awaits_adoption(app);
                    item.lacks_only_marks = is_due && found.changed.iter().all(is_mark);
                }
                if let Lookup::Found(live @ Live { is_child: false, .. }) = &mut item.live {
                    live.health = found.health;
                }
            }
            Err(error) if error.kind == ErrorKind::Invalid => item.verdict = Verdict::Rejected(error.message),
            // The object exists, but not in the version that the manifest asks for.
            Err(error) if error.kind == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
        Ok(item)
    }

    /// Whether the spec or the object itself asks for ignored fields to keep their live values.
    pub fn is_respected(&self, app: &App) -> bool {
        app.options().of(&self.manifest.body).on("RespectIgnoreDifferences")
    }

    /// Whether applying it takes away one of these fields, as it does those that an earlier sync wrote.
    /// Any other is best left out of the manifest, or it would become ours to remove.
    fn would_remove(&self, app: &App, live: &Live, fields: &[String]) -> Result<bool, Trouble> {
        let last = live.object.pointer(LAST_APPLIED).and_then(Value::as_str).unwrap_or_default();
        let last: Value = serde_json::from_str(last).unwrap_or_default();
        if fields.iter().any(|field| last.pointer(field).is_some()) {
            return Ok(true);
        }
        let whole = app.read(live.object.text("/apiVersion"), &self.manifest.key, true)?.unwrap_or_default();
        let owned = ignore::owned_by(|manager| manager.starts_with("wasmop/") || ARGO_CD.contains(&manager), &whole);
        let overlap = |a: &str, b: &str| pointer::is_within(a, b) || pointer::is_within(b, a);
        Ok(owned.iter().any(|path| fields.iter().any(|field| overlap(path, field))))
    }

    /// What to apply. With `respect`, ignored fields keep their live values.
    pub fn object(&self, app: &App, respect: bool) -> Object {
        let body = self.respectful.as_ref().filter(|_| respect).unwrap_or(&self.manifest.body);
        let mut object = app
            .object(Mode::Apply, self.manifest.with_string_data(body.clone()))
            .apply_as(app.options().of(body).apply_as());
        let is_inherited =
            |live: &Live| !live.is_child && (self.manifest.key.is_crd() || app.tracking.is_ours(&live.object));
        if self.live.found().is_some_and(is_inherited) {
            object = ARGO_CD.into_iter().fold(object, Object::replaces);
        }
        // Only then does the host make such an object anew. It still prunes nothing by itself.
        if sparing::holds_data(body) && sparing::asks_for(body, "Force") {
            object = object.when_dropped(Fate::Delete);
        }
        object
    }

    pub fn rival(&self, app: &App) -> Option<&str> {
        app.tracking.rival(&self.live.found()?.object)
    }
}
