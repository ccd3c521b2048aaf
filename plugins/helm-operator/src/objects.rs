//! The chart's objects other than hooks, with how the host is to treat each.

use wasmop_sdk::{ApplyAs, Effect, Failure, Fate, HealthState, Object, Result};
use watches::yaml::items;

use crate::key::{self, Key, annotation, stub, text};
use crate::record::{Phase, Record, digest};
use crate::release::Release;
use crate::render::{Manifest, Rendered, is_hook};

const WAVE: &str = "helm.wasmop.dev/wave";
const READY_WHEN: &str = "helm.wasmop.dev/ready-when";
const WAITS_FOR: &str = "helm.wasmop.dev/waits-for";

/// The field managers of operator-sdk's operator and of Helm's command.
const MANAGERS: [&str; 2] = ["helm-operator", "helm"];

pub struct Objects {
    pub all: Vec<Object>,
    /// What the first object that cannot be written yet waits for.
    pub waiting: Option<String>,
}

/// An object that takes the place of the one that Helm has made.
pub fn applied(manifest: &Manifest) -> Object {
    let object = MANAGERS.into_iter().fold(Object::apply(&manifest.body).adopt(true), Object::replaces);
    if key::is_kept(&manifest.body) {
        object.when_dropped(Fate::Leave).when_parent_deleted(Fate::Leave)
    } else {
        object
    }
}

/// As in Helm, an object that is not the release's is never taken over. It would be, if it were returned once more.
pub fn refuse_strangers(release: &Release) -> Result<()> {
    for (key, child) in &release.children {
        if child.adopting && !release.has(&child.object) && !is_hook(&child.object) {
            return Err(Failure::transient(format!(
                "{key} exists and is not part of this release; delete it, or to take it over, annotate it with \
                 meta.helm.sh/release-name={} and meta.helm.sh/release-namespace={}",
                release.name, release.namespace
            )));
        }
    }
    Ok(())
}

fn wave(manifest: &Manifest) -> Result<i32> {
    let written = &manifest.body["metadata"]["annotations"][WAVE];
    let wrong =
        || format!("{}: {}: {WAVE} must be a whole number in quotes, such as \"1\"", manifest.source, manifest.key);
    if written.is_null() {
        return Ok(0);
    }
    annotation(&manifest.body, WAVE).parse().map_err(|_| Failure::permanent(wrong()))
}

/// Hooks are in this wave, so that no object holds them up.
pub fn first_wave(rendered: &Rendered) -> i32 {
    rendered.objects.iter().filter_map(|manifest| wave(manifest).ok()).min().unwrap_or(0)
}

pub fn objects(release: &Release, rendered: &Rendered, record: &mut Record) -> Result<Objects> {
    let is_forced = record.is_upgrade() && record.phase == Phase::Applying && release.is_set("upgrade-force");
    let mut by_wave = rendered.objects.iter().map(|each| Ok((wave(each)?, each))).collect::<Result<Vec<_>>>()?;
    by_wave.sort_by_key(|(wave, _)| *wave);
    let (mut all, mut waiting, mut last_wave) = (Vec::new(), None, i32::MAX);
    for (wave, manifest) in by_wave {
        let (awaited, exists) = (annotation(&manifest.body, WAITS_FOR), release.children.contains_key(&manifest.key));
        if !awaited.is_empty() {
            waiting.get_or_insert_with(|| format!("{} waits for {awaited}", manifest.key));
            // The host sees no need to hold later waves back for an object that it is not given.
            last_wave = if exists { last_wave } else { last_wave.min(wave) };
        }
        let mut object = match (awaited.is_empty() && wave <= last_wave, exists) {
            (true, _) => applied(manifest),
            (false, true) => Object::keep(stub(&manifest.body)),
            (false, false) => continue,
        };
        let ready_when = annotation(&manifest.body, READY_WHEN);
        object.options.ready_when = (!ready_when.is_empty()).then(|| ready_when.into());
        all.push(object.wave(wave).apply_as(if is_forced { ApplyAs::Replace } else { ApplyAs::ServerSide }));
    }
    all.extend(spared(release, rendered, record));
    Ok(Objects { all, waiting })
}

/// The children that are missing from this render, but must stay. One that the same chart and values have rendered
/// before is missing only because of what `lookup` finds just now.
fn spared(release: &Release, rendered: &Rendered, record: &mut Record) -> Vec<Object> {
    let name = |key: &Key| digest(&format!("{} {key}", key.group));
    let is_rendered = |key: &Key| rendered.objects.iter().any(|manifest| manifest.key == *key);
    let is_up = |key: &Key| {
        let child = release.children.get(key);
        child.is_some_and(|child| child.health.as_ref().is_none_or(|health| health.state == HealthState::Healthy))
    };
    // While something that it looks up is down, even new values may not be the reason.
    let can_tell = rendered.looked_up.iter().all(|key| !is_rendered(key) || is_up(key));
    if rendered.looked_up.is_empty() || record.rendered_from != record.inputs && can_tell {
        record.rendered.clear();
        record.rendered_from.clear();
    }
    let missing = release.children.iter().filter(|(key, child)| !is_rendered(key) && !is_hook(&child.object));
    let spared: Vec<_> =
        missing.filter(|(key, _)| rendered.doubtful.contains(key) || record.rendered.contains(&name(key))).collect();
    if !rendered.looked_up.is_empty() {
        let keys = rendered.objects.iter().map(|manifest| &manifest.key).chain(spared.iter().map(|(key, _)| *key));
        record.rendered = keys.map(name).collect();
        record.rendered.sort();
        if record.rendered_from.is_empty() {
            record.rendered_from.clone_from(&record.inputs);
        }
    }
    spared.into_iter().map(|(_, child)| Object::keep(stub(&child.object)).wave(child.wave)).collect()
}

/// As in Helm, the CRDs of `crds/` are made if they are missing, and never changed or deleted. All releases share
/// them, so each is given up once it is served. Empty when that is done.
pub fn crds(release: &Release, rendered: &Rendered) -> Vec<Object> {
    let mut objects = Vec::new();
    for Manifest { key, body, .. } in &rendered.crds {
        let defined = Key::new(&format!("{}/", text(body, "/spec/group")), text(body, "/spec/names/kind"), "", "");
        let has_version = items(&body["spec"]["versions"]).iter().any(|version| version["served"] != false);
        if has_version && release.is_namespaced(&defined).is_none() {
            objects.push(Object::apply(body));
        } else if release.children.contains_key(key) {
            objects.push(Object::release(stub(body)));
        }
    }
    objects
}

/// Whether the last pass left nothing to do for any of the chart's objects.
pub fn are_applied(release: &Release, rendered: &Rendered) -> bool {
    let is_done =
        |key| release.outcome(key).is_some_and(|done| matches!(done.effect, Effect::Applied | Effect::Unchanged));
    rendered.objects.iter().all(|manifest| is_done(&manifest.key))
}

/// Why the last pass could not write one of them.
pub fn refusal(release: &Release, manifests: &[Manifest]) -> Option<String> {
    manifests.iter().find_map(|each| Some(format!("{}: {}", each.source, release.refusal(&each.key)?)))
}
