//! From parameters to Applications.

use std::collections::BTreeMap;

use argo_settings::names::RESOURCES_FINALIZER;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::generate::{Generated, Generators, check_count};
use crate::parameters::parse_yaml;
use crate::problem::{Problem, Reason, typed};
use crate::spec::{Spec, drop_nulls};
use crate::template::Templates;

/// The part of an Application that a set decides.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Application {
    pub metadata: Metadata,
    pub spec: Map<String, Value>,
    /// In a rolling sync, whether the automation that the set replaces would have pruned.
    #[serde(skip)]
    pub prunes: bool,
}

/// It has no namespace: an Application is always in its set's.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

impl Application {
    fn turn_off_automation(&mut self) {
        if let Some(Value::Object(automated)) = self.spec.get_mut("syncPolicy").and_then(|it| it.get_mut("automated")) {
            let was_on = automated.insert("enabled".into(), json!(false)) != Some(json!(false));
            self.prunes = was_on && automated.get("prune") == Some(&json!(true));
        }
    }
}

pub fn applications(spec: &Spec, generators: &mut Generators) -> Result<Vec<Application>, Problem> {
    let mut applications = Vec::new();
    for (index, generator) in spec.generators.iter().enumerate() {
        let place = format!("spec.generators[{index}]");
        generators.templates.string_maps.clear();
        for generated in generators.run(&place, generator)? {
            check_count("spec.generators", applications.len() + generated.sets.len())?;
            let rendered = render(spec, &generated, &generators.templates);
            applications
                .extend(rendered.map_err(|problem| problem.during(Reason::Rendering).at(format!("for {place}")))?);
        }
    }
    if spec.strategy.steps().is_some() {
        applications.iter_mut().for_each(Application::turn_off_automation);
    }
    Ok(applications)
}

fn render(spec: &Spec, generated: &Generated, templates: &Templates) -> Result<Vec<Application>, Problem> {
    let mut template = spec.template.clone();
    override_with(&mut template, generated.template);
    check_fields("template", &template)?;
    let rendered = templates.render("template", &template.into(), &generated.sets)?;
    let patches = templates.render("templatePatch", &json!(spec.template_patch), &generated.sets)?;
    let finish = |(rendered, patch): (Value, Value)| {
        let mut application: Application = typed(Reason::Rendering, "template", rendered)?;
        if application.metadata.finalizers.is_empty() && !spec.preserves_resources() {
            application.metadata.finalizers.push(RESOURCES_FINALIZER.into());
        }
        let Value::String(patch) = patch else { return Ok(application) };
        let name = application.metadata.name.clone();
        patched(application, &patch).map_err(|problem| problem.at(format!("Application {name}")))
    };
    rendered.into_iter().zip(patches).map(finish).collect()
}

/// A field in the wrong place would otherwise be dropped in silence.
fn check_fields(place: &str, template: &Map<String, Value>) -> Result<(), Problem> {
    let metadata = template.get("metadata").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let mut fields = template.keys().cloned().chain(metadata.map(|key| format!("metadata.{key}")));
    let is_known = |field: &str| match field.strip_prefix("metadata.") {
        Some(key) => matches!(key, "name" | "namespace" | "labels" | "annotations" | "finalizers"),
        None => matches!(field, "apiVersion" | "kind" | "metadata" | "spec"),
    };
    fields.find(|field| !is_known(field)).map_or(Ok(()), |field| {
        let message = "unknown field; use spec, or metadata's name, labels, annotations and finalizers";
        Err(Problem::new(Reason::Rendering, message).at(format!("{place}.{field}")))
    })
}

/// A generator's template beats the set's wherever it is not empty. Lists are replaced whole.
fn override_with(base: &mut Map<String, Value>, top: &Map<String, Value>) {
    for (key, value) in top {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(top)) if key != "valuesObject" => override_with(base, top),
            _ if value == "" || value == false || value.as_array().is_some_and(Vec::is_empty) => {}
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// Kubernetes' strategic merge: a JSON merge patch, except that finalizers add up.
fn patched(application: Application, patch: &str) -> Result<Application, Problem> {
    let patch = match parse_yaml(patch.as_bytes()).map_err(|problem| problem.at("templatePatch"))? {
        Value::Null => return Ok(application),
        Value::Object(patch) => patch,
        _ => return Err(Problem::new(Reason::Rendering, "templatePatch: the result must be an object")),
    };
    check_fields("templatePatch", &patch)?;
    let (mut merged, patch) = (json!(application), Value::Object(patch));
    json_patch::merge(&mut merged, &patch);
    drop_nulls(&mut merged);
    let mut result: Application = typed(Reason::Rendering, "templatePatch", merged)?;
    if patch["metadata"]["finalizers"].is_array() {
        let finalizers = &mut result.metadata.finalizers;
        finalizers.retain(|finalizer| !application.metadata.finalizers.contains(finalizer));
        finalizers.extend(application.metadata.finalizers);
    }
    // A patch is text, so a parameter could otherwise move the Application to a freer project.
    result.spec.remove("project");
    result.spec.extend(application.spec.into_iter().filter(|(key, _)| key == "project"));
    Ok(result)
}
