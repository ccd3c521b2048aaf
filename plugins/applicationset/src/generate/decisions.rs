//! `clusterDecisionResource`: the clusters that another controller lists in an object's status.

use std::collections::BTreeMap;

use argo_settings::Selector;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Generate, Generators, Template};
use crate::parameters::{self, Parameters};
use crate::problem::Problem;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Decisions {
    config_map_ref: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    label_selector: Selector,
    /// Has no effect: the objects are watched.
    requeue_after_seconds: Option<u32>,
    #[serde(default)]
    values: BTreeMap<String, String>,
    #[serde(default)]
    template: Template,
}

impl Generate for Decisions {
    fn check(&self, place: &str, _: usize) -> Result<(), Problem> {
        if self.name.is_empty() == self.label_selector.is_empty() {
            return Err(Problem::generation(format!("{place}: give either name or labelSelector")));
        }
        self.label_selector.check(&format!("{place}.labelSelector")).map_err(Problem::generation)
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        generators.cluster_runs += 1;
        generators.templates.string_maps.insert("/values");
        self.decided(generators).map_err(|problem| problem.at(place))
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl Decisions {
    fn decided(&self, generators: &Generators) -> Result<Vec<Parameters>, Problem> {
        let keys = [("apiVersion", None), ("kind", None), ("statusListKey", Some("clusters")), ("matchKey", None)];
        let [api_version, plural, list_key, match_key] = generators.config_map(&self.config_map_ref, keys)?;
        let (clusters, mut sets) = (generators.settings.clusters()?, Vec::new());
        for object in self.objects(&api_version, &plural, generators)? {
            // Not having decided yet is not deciding on no cluster.
            let lacks = |what: String| {
                Problem::generation(format!(
                    "{plural}/{} has {what}",
                    object["metadata"]["name"].as_str().unwrap_or("")
                ))
            };
            let decisions = object["status"][&list_key].as_array();
            for decision in decisions.ok_or_else(|| lacks(format!("no list status.{list_key} yet")))? {
                let mut parameters: Parameters = decision.as_object().into_iter().flatten().map(as_text).collect();
                let name = parameters.get(&match_key).filter(|name| *name != "");
                let name = name.ok_or_else(|| lacks(format!("an item without {match_key} in status.{list_key}")))?;
                let Some(cluster) = clusters.iter().find(|cluster| *name == cluster.name) else { continue };
                parameters.entry("name").or_insert(json!(cluster.name));
                parameters.entry("server").or_insert(json!(cluster.server));
                if !self.values.is_empty() {
                    parameters.extend(parameters::of(json!({"values": self.values})));
                }
                sets.push(generators.shaped(parameters));
            }
        }
        Ok(sets)
    }

    /// Argo CD's `kind` is the plural.
    fn objects(&self, api_version: &str, plural: &str, generators: &Generators) -> Result<Vec<Value>, Problem> {
        let reader = generators.settings.reader();
        let mut kinds = reader.discover_partial()?.kinds.into_iter();
        let served = kinds.find(|it| it.api_version == api_version && (it.plural == plural || it.kind == plural));
        let served = served.ok_or_else(|| {
            Problem::generation(format!("the cluster serves no {plural} in {api_version}; install their CRD"))
                .transient()
        })?;
        let mut objects: Vec<Value> = match self.name.as_str() {
            "" => reader.list_kind(api_version, &served.kind, "")?,
            name => Vec::from_iter(reader.get_kind::<Value>(api_version, &served.kind, name)?),
        };
        objects.retain(|object| self.label_selector.matches(|key| object["metadata"]["labels"][key].as_str()));
        if objects.is_empty() {
            return Err(Problem::generation(format!("no {plural} match in the control plane's namespace")));
        }
        Ok(objects)
    }
}

fn as_text((key, value): (&String, &Value)) -> (String, Value) {
    (key.clone(), if value.is_string() { value.clone() } else { value.to_string().into() })
}
