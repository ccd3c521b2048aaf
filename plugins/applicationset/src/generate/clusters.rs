use std::collections::BTreeMap;

use argo_settings::{Cluster, Selector};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Generate, Generators, Template};
use crate::parameters::{Parameters, normalize};
use crate::problem::Problem;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Clusters {
    selector: Selector,
    values: BTreeMap<String, String>,
    flat_list: bool,
    template: Template,
}

impl Generate for Clusters {
    fn check(&self, place: &str, _: usize) -> Result<(), Problem> {
        self.selector.check(&format!("{place}.selector")).map_err(Problem::generation)
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let clusters = generators.settings.clusters().map_err(|error| Problem::from(error).at(place))?;
        generators.cluster_runs += 1;
        let selected = clusters.iter().filter(|cluster| self.selects(cluster));
        let mut sets: Vec<_> = selected.map(|cluster| generators.shaped(parameters(cluster))).collect();
        generators.templates.string_maps.extend(["/metadata/labels", "/metadata/annotations"]);
        generators.add_values(place, &self.values, &mut sets)?;
        if !self.flat_list {
            return Ok(sets);
        }
        let inside = ["/clusters/*/metadata/labels", "/clusters/*/metadata/annotations", "/clusters/*/values"];
        generators.templates.string_maps.extend(inside);
        Ok(vec![generators.shaped(Parameters::from_iter([("clusters".into(), json!(sets))]))])
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl Clusters {
    fn selects(&self, cluster: &Cluster) -> bool {
        self.selector.is_empty()
            || (cluster.has_secret && self.selector.matches(|key| cluster.labels.get(key).map(String::as_str)))
    }
}

fn parameters(cluster: &Cluster) -> Parameters {
    let parameters = [
        ("name", json!(cluster.name)),
        ("nameNormalized", json!(normalize(&cluster.name))),
        ("server", json!(cluster.server)),
        ("project", json!(cluster.project)),
        ("metadata", json!({"labels": cluster.labels, "annotations": cluster.annotations})),
    ];
    parameters.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
