//! Renders the chart with the Helm tool, and answers what it asks about the cluster.

use std::collections::BTreeSet;

use helm_tool::{Answer, Output, Question, Reference};
use serde_json::{Map, Value, json};
use wasmop_sdk::{Error, ErrorKind, Failure, Result, Tree};

use crate::key::{self, Key, annotation};
use crate::record::digest;
use crate::release::{RELEASE_NAME, RELEASE_NAMESPACE, Release};

pub const TOOL: &str = "helm";
pub const HOOK: &str = "helm.sh/hook";
const SOURCE: &str = "helm.wasmop.dev/source";

pub struct Manifest {
    pub key: Key,
    /// The file that it is from.
    pub source: String,
    pub body: Value,
}

#[derive(Default)]
pub struct Rendered {
    /// Those of `crds/`.
    pub crds: Vec<Manifest>,
    pub objects: Vec<Manifest>,
    pub hooks: Vec<Manifest>,
    /// Objects that may be left out only for what `lookup` found, or for an API that does not answer.
    pub doubtful: BTreeSet<Key>,
    /// What the chart has asked `lookup` for.
    pub looked_up: BTreeSet<Key>,
    pub values: Value,
    pub inputs: String,
    pub notes: String,
    pub status: Map<String, Value>,
}

impl Rendered {
    pub fn digest(&self) -> String {
        digest(&self.objects.iter().map(|manifest| manifest.body.to_string()).collect::<String>())
    }

    pub fn has_hooks(&self, event: &str) -> bool {
        self.hooks.iter().any(|hook| key::lists(&hook.body, HOOK, event))
    }

    pub fn has_delete_hooks(&self) -> bool {
        self.has_hooks("pre-delete") || self.has_hooks("post-delete")
    }
}

pub fn render(release: &Release, revision: u32) -> Result<Rendered> {
    let (project, discovery) = (&release.project, &release.discovery);
    let spec = &release.parent["spec"];
    if !spec.is_object() && !spec.is_null() {
        return Err(Failure::permanent("spec must be a map of the chart's values"));
    }
    let mut arguments = json!({
        "path": format!("/src/{}", project.chart).trim_end_matches('/'),
        "releaseName": release.name,
        "namespace": release.namespace,
        "kubeVersion": helm_tool::kube_version(discovery),
        "apiVersions": helm_tool::api_versions(discovery),
        "skipTests": true,
        "variables": project.environment,
        "operator": {"spec": spec, "overrideValues": project.overrides, "revision": revision},
    });
    let run = |cluster| -> Result<Output> {
        arguments["cluster"] = cluster;
        let output = release.context.run_tool(TOOL, &[Tree::packed().at("/src")], &arguments)?;
        Ok(serde_json::from_slice(&output.map_err(|error| explain_old_tool(error.into()))?)?)
    };
    let mut looked_up = BTreeSet::new();
    let answer = |question: &Question| {
        looked_up.extend((!question.rendered).then(|| release.key_of(&question.about)));
        answer(release, question)
    };
    let unknown_apis = helm_tool::unknown_apis(discovery);
    let output = helm_tool::render(&format!("{} {revision}", release.uid()), &unknown_apis, run, answer)?;
    collect(release, output.ok_or_else(|| Failure::permanent(helm_tool::TOO_DEEP))?, looked_up)
}

fn explain_old_tool(mut failure: Failure) -> Failure {
    if failure.message.ends_with("unknown field \"operator\"") {
        failure.message += "; the tool is older than this plugin, so upgrade the Reconciler's tools.helm";
    }
    failure
}

fn collect(release: &Release, output: Output, looked_up: BTreeSet<Key>) -> Result<Rendered> {
    let doubtful = output.omitted.iter().chain(&output.uncertain).map(|name| release.key_of(name)).collect();
    let Output { values, inputs, notes, status, objects, .. } = output;
    let status = status.unwrap_or_default();
    let mut rendered = Rendered { doubtful, looked_up, values, inputs, notes, status, ..Rendered::default() };
    for body in objects {
        let manifest = manifest(release, body)?;
        let folders = || manifest.source.split('/').skip(1);
        let is_in_crds = folders().find(|folder| ["crds", "templates"].contains(folder)) == Some("crds");
        let list = match (is_in_crds, annotation(&manifest.body, HOOK)) {
            (true, _) => &mut rendered.crds,
            (false, "") => &mut rendered.objects,
            (false, _) => &mut rendered.hooks,
        };
        list.push(manifest);
    }
    Ok(rendered)
}

/// With the namespace and the marks that Helm and operator-sdk give it.
fn manifest(release: &Release, mut body: Value) -> Result<Manifest> {
    let (source, key) = (annotation(&body, SOURCE).to_owned(), release.place(Key::of(&body)));
    if key.name.is_empty() || key.kind.is_empty() || !body["apiVersion"].is_string() {
        return Err(Failure::permanent(format!(
            "{source}: each object needs apiVersion, kind and metadata.name as text"
        )));
    }
    if let Some(annotations) = body["metadata"]["annotations"].as_object_mut() {
        annotations.remove(SOURCE);
    }
    body["metadata"]["namespace"] = json!(Some(&key.namespace).filter(|namespace| !namespace.is_empty()));
    key::set(&mut body, "labels", "helm.sdk.operatorframework.io/chart", &release.project.chart_name);
    key::set(&mut body, "labels", "app.kubernetes.io/managed-by", "Helm");
    key::set(&mut body, "annotations", RELEASE_NAME, release.name);
    key::set(&mut body, "annotations", RELEASE_NAMESPACE, &release.namespace);
    Ok(Manifest { key, source, body })
}

fn answer(release: &Release, question: &Question) -> Result<Answer> {
    let found =
        if question.rendered { own_object(release, &question.about) } else { look_up(release, &question.about) };
    let mut found = match found {
        Err(error) if error.kind == ErrorKind::NotFound => Vec::new(),
        found => found?,
    };
    for object in &mut found {
        // These change all the time, and each change would cost a render.
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("resourceVersion");
        }
        if let Some(fields) = object.as_object_mut().filter(|_| question.rendered) {
            fields.remove("status");
        }
    }
    let (own, others) = found.into_iter().partition(|object| release.has(object));
    Ok(Answer { own, others })
}

/// A Secret that an earlier operator's hook has made is no child, but its generated values must stay too.
fn own_object(release: &Release, about: &Reference) -> Result<Vec<Value>, Error> {
    let key = release.key_of(about);
    if let Some(child) = release.children.get(&key) {
        return Ok(vec![child.object.clone()]);
    }
    if (&*about.api_version, &*about.kind) != ("v1", "Secret") {
        return Ok(Vec::new());
    }
    match release.context.cluster().namespace(&key.namespace).get_if_granted("v1", "Secret", &key.name) {
        Err(error) if matches!(error.kind, ErrorKind::Denied | ErrorKind::Invalid) => Ok(Vec::new()),
        found => Ok(found?.into_iter().filter(|secret| release.has(secret) || is_hook(secret)).collect()),
    }
}

pub fn is_hook(object: &Value) -> bool {
    !annotation(object, HOOK).is_empty()
}

fn look_up(release: &Release, about: &Reference) -> Result<Vec<Value>, Error> {
    let (key, reader) = (release.key_of(about), release.context.cluster());
    let is_in_no_namespace = about.namespace.is_empty();
    if about.name.is_empty() {
        let namespace = if is_in_no_namespace { "*" } else { &about.namespace };
        return reader.namespace(namespace).list_kind(&about.api_version, &about.kind, "");
    }
    if is_in_no_namespace && !key.namespace.is_empty() {
        return Ok(Vec::new());
    }
    // A child is as the last pass wrote it, however late a read's watch is.
    match release.children.get(&key).filter(|child| child.object["apiVersion"] == about.api_version) {
        Some(child) => Ok(vec![child.object.clone()]),
        None => {
            reader.namespace(&key.namespace).get_kind(&about.api_version, &about.kind, &key.name).map(Vec::from_iter)
        }
    }
}
