//! The keys of `watches.yaml` that are Ansible's, and the variables that the operator gives to a run.

use jinja::{Layer, from_json};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use watches::Watch;

use crate::objects::{fields, is_built_in, text};
use crate::project::Project;
use crate::{role, snake_case};

pub struct Settings {
    pub watch: Watch,
    pub program: Program,
    pub finalizer: Option<Finalizer>,
    pub manages_status: bool,
    vars: Map<String, Value>,
    snake_case: bool,
}

/// The path of what is run.
#[derive(Clone)]
pub enum Program {
    Role(String),
    Playbook(String),
}

pub struct Finalizer {
    pub name: String,
    pub program: Program,
    vars: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFinalizer {
    name: String,
    role: Option<String>,
    playbook: Option<String>,
    vars: Option<Map<String, Value>>,
}

impl Settings {
    pub fn new(project: &Project, mut watch: Watch) -> Result<Self, String> {
        let (role, playbook) = (watch.take("role")?, watch.take("playbook")?);
        let missing = || watch.error("it needs a role or a playbook");
        let program = Program::find(project, &watch, role, playbook)?.ok_or_else(missing)?;
        let finalizer = match watch.take::<WrittenFinalizer>("finalizer")? {
            Some(WrittenFinalizer { name, role, playbook, vars }) => {
                let own = Program::find(project, &watch, role, playbook)?;
                if own.is_none() && vars.is_none() {
                    return Err(watch.error("its finalizer needs a role, a playbook or vars"));
                }
                Some(Finalizer {
                    name,
                    program: own.unwrap_or_else(|| program.clone()),
                    vars: vars.unwrap_or_default(),
                })
            }
            None => None,
        };
        // What these turn on is always so.
        for key in ["markUnsafe", "watchClusterScopedResources", "watchAnnotationsChanges"] {
            if watch.rest.get(key) == Some(&Value::Bool(true)) {
                watch.rest.remove(key);
            }
        }
        Ok(Self {
            program,
            finalizer,
            // A built-in kind's conditions are its own controller's.
            manages_status: watch.take("manageStatus")?.unwrap_or(true) && !is_built_in(&watch.api_version()),
            vars: watch.take("vars")?.unwrap_or_default(),
            snake_case: watch.take("snakeCaseParameters")?.unwrap_or(true),
            watch,
        })
    }

    /// The finalizer, if it is what runs for this parent.
    pub fn finalizer_for(&self, parent: &Value) -> Option<&Finalizer> {
        self.finalizer.as_ref().filter(|_| parent["metadata"]["deletionTimestamp"].is_string())
    }

    /// The extra variables, which hide all others.
    pub fn variables(&self, parent: &Value) -> Layer {
        let mut parent = parent.clone();
        if !parent["spec"].is_object() {
            parent["spec"] = json!({});
        }
        let mut layer = Layer::default();
        let converted = self.snake_case.then(|| snake_case::keys(&parent["spec"]));
        for (name, value) in fields(converted.as_ref().unwrap_or(&parent["spec"])) {
            layer.data(name, from_json(value));
        }
        layer.data("ansible_operator_meta", operator_meta(&parent));
        let name = format!("_{}_{}", self.watch.group, self.watch.kind.to_lowercase()).replace(['.', '-'], "_");
        layer.data(format!("{name}_spec"), from_json(&parent["spec"]));
        layer.data(name, from_json(&parent));
        for (name, value) in self.vars.iter().chain(self.finalizer_for(&parent).into_iter().flat_map(|own| &own.vars)) {
            layer.text(name, from_json(value));
        }
        layer
    }
}

pub fn operator_meta(parent: &Value) -> jinja::Value {
    let metadata = &parent["metadata"];
    from_json(&json!({"name": metadata["name"], "namespace": text(&metadata["namespace"])}))
}

impl Program {
    fn find(
        project: &Project,
        watch: &Watch,
        role: Option<String>,
        playbook: Option<String>,
    ) -> Result<Option<Self>, String> {
        let found = match (playbook, role) {
            (Some(path), _) => {
                let found = project.find([""], &path).map(Self::Playbook);
                found.ok_or_else(|| format!("the project has no playbook {path}"))
            }
            (None, Some(name)) => role::find(project, &name, &role::search_path("", None)).map(Self::Role),
            (None, None) => return Ok(None),
        };
        found.map(Some).map_err(|message| watch.error(message))
    }
}
