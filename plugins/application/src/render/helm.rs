//! A chart, rendered by the `helm` tool.

use std::hash::Hasher;

use fnv::FnvHasher;
use serde_json::{Map, json};
use wasmop_sdk::Mount;

use super::tool::{self, Run};
use super::{Checkout, Manifest, Rendered};
use crate::resource::{Key, Resource};
use crate::trouble::Trouble;

pub fn render(checkout: &Checkout, rendered: &mut Rendered) -> Result<(), Trouble> {
    let mut run = prepare(checkout)?;
    let first = run.output(checkout)?;
    // What a second run gives differently is random. The extra file keeps that run out of the first's cache entry.
    run.mounts.push(Mount::File { path: "/second-run".into(), content: Vec::new() });
    let second = run.output(checkout)?;
    let inputs = fingerprint(checkout, run);
    for (index, body) in first.into_iter().enumerate() {
        let is_random = second.get(index) != Some(&body);
        if is_random && second.get(index).is_some_and(|again| again.key() != body.key()) && !body.is_hook() {
            let why = format!("helm: a {} gets a new name in each render; give it a fixed one", body.text("/kind"));
            return Err(Trouble::content(why));
        }
        rendered.manifests.push(Manifest { key: Key::default(), body, fingerprint: is_random.then(|| inputs.clone()) });
    }
    Ok(())
}

fn prepare(checkout: &Checkout) -> Result<Run, Trouble> {
    let app = checkout.app;
    let mut run = Run::new("helm", checkout, &checkout.source.helm)?;
    run.arguments.retain(|name, _| name != "version" && name != "passCredentials");
    let defaults = [
        ("releaseName", json!(app.object.text("/metadata/name"))),
        ("namespace", json!(Some(&app.spec.destination.namespace).filter(|namespace| !namespace.is_empty()))),
        ("kubeVersion", json!(tool::kube_version(checkout)?)),
        ("apiVersions", json!(tool::api_versions(checkout)?)),
    ];
    for (name, default) in defaults {
        run.arguments.entry(name).or_insert(default);
    }
    let mut refs = Map::new();
    for (source, tree) in checkout.target.all_sources().iter().zip(checkout.trees) {
        if !source.reference.is_empty() {
            let mount = format!("/ref-{}", source.reference);
            if refs.insert(source.reference.clone(), json!(mount)).is_some() {
                return Err(Trouble::spec(format!("two sources have the ref {}; rename one", source.reference)));
            }
            run.mounts.push(tree.at(mount));
        }
    }
    run.arguments.insert("refs".into(), refs.into());
    Ok(run)
}

/// Stands for the content of a random object: it changes when the chart or its values may have.
fn fingerprint(checkout: &Checkout, mut run: Run) -> String {
    // A new CRD on the destination must not replace every generated password.
    run.arguments.retain(|name, _| !matches!(name.as_str(), "kubeVersion" | "apiVersions" | "variables"));
    let target = checkout.target;
    let refs = target.all_sources().iter().enumerate().filter(|(_, source)| !source.reference.is_empty());
    let refs: Vec<_> = refs.map(|(index, _)| target.revision_of(index)).collect();
    let Checkout { source, revision, app, .. } = checkout;
    let inputs =
        json!([source.repo_url, source.chart, revision, refs, run.fetched, run.arguments, app.tracking.instance]);
    let mut hasher = FnvHasher::default();
    hasher.write(inputs.to_string().as_bytes());
    format!("{:016x}", hasher.finish())
}
