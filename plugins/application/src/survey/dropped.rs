//! The Application's objects that the sources no longer give: which are to be pruned, and which stay.

use std::collections::BTreeSet;

use crate::api::{ResourceStatus, Target};
use crate::app::App;
use crate::handover::Peers;
use crate::live::Live;
use crate::render::Rendered;
use crate::resource::{Key, Resource};
use crate::sparing;
use crate::trouble::Trouble;

/// The `helm` tool's note on a Secret whose values the sources cannot give again.
const GENERATED_KEYS: &str = "helm.wasmop.dev/generated-keys";

#[derive(Default)]
pub struct Dropped<'a> {
    pub extras: Vec<Live<'a>>,
    /// Still the Application's, and left as they are: their chart does not say what they should be.
    pub untouched: Vec<Live<'a>>,
    /// Children that another Application now has in its sources.
    pub moved: Vec<Live<'a>>,
    /// What stays, why, and how to let it go.
    pub notices: Vec<String>,
}

impl<'a> Dropped<'a> {
    pub fn find(
        app: &App<'a>,
        target: &Target,
        rendered: &Rendered,
        known: &[ResourceStatus],
    ) -> Result<Self, Trouble> {
        let keys: BTreeSet<_> = rendered.manifests.iter().map(|manifest| &manifest.key).collect();
        let mut found = super::tracked(app, known, |key| !keys.contains(key) || rendered.uncertain.contains_key(key))?;
        found.retain(|live| !live.object.is_hook());
        // Namespaces come last, since each stays for whatever stays in it.
        found.sort_by_key(|live| live.object.key().is_namespace());
        let mut staying: Vec<Key> = keys.into_iter().cloned().collect();
        let (mut dropped, mut going) = (Self::default(), Vec::new());
        let peers = if found.is_empty() { Peers::none(app) } else { Peers::of(app)? };
        for live in found {
            let key = live.object.key();
            if let Some(apis) = rendered.uncertain.get(&key) {
                let why =
                    format!("its chart may ask for a kind of {apis}, which does not answer, and is not updated either");
                dropped.notices.push(sparing::notice(&key, &why));
                dropped.untouched.push(live);
            } else if rendered.omitted.contains(&key) {
                dropped.untouched.push(live);
            } else if !key.is_namespace() && !rendered.is_doubtful() && peers.want(&key, target) {
                if live.is_child {
                    dropped.moved.push(live);
                }
            } else if key.is_namespace()
                && app.options().on("CreateNamespace")
                && key.name == app.spec.destination.namespace
            {
                // The spec still asks for it.
            } else if let Some(why) = reason_to_stay(app, &live, &staying, &going)? {
                dropped.notices.push(sparing::notice(&key, &why));
            } else {
                let is_spared = app.options().of(&live.object).is("Prune", "false");
                if rendered.is_doubtful() && !is_spared {
                    dropped.notices.push(sparing::notice(&key, "a file that cannot be read may hold it"));
                }
                dropped.extras.push(live);
                if !is_spared {
                    going.push(key);
                    continue;
                }
            }
            staying.push(key);
        }
        Ok(dropped)
    }
}

fn reason_to_stay(app: &App, live: &Live, staying: &[Key], going: &[Key]) -> Result<Option<String>, Trouble> {
    if live.object.is_being_deleted() {
        return Ok(None);
    }
    if sparing::is_kept_by_helm(&live.object) {
        return Ok(Some("it has helm.sh/resource-policy: keep".into()));
    }
    let key = live.object.key();
    let is_store = |other: &&Key| other.is("", "PersistentVolumeClaim") || other.is("apps", "StatefulSet");
    if !live.object.annotation(GENERATED_KEYS).is_empty()
        && let Some(store) = staying.iter().filter(is_store).find(|other| other.namespace == key.namespace)
    {
        return Ok(Some(format!("it has generated values, which the data of {store} may need")));
    }
    app.inhabitant(&live.object, staying, going)
}
