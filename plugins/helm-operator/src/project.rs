//! What the packed project and the Reconciler's `config` say of one kind.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use watches::{Environment, Files, Watch};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// For `overrideValues`.
    pub env: Environment,
    /// Of the releases of cluster-scoped parents.
    namespace: Option<String>,
}

impl Config {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

pub struct Project {
    pub watch: Watch,
    /// The chart's folder, with a `/` at its end unless it is the project's root.
    pub chart: String,
    pub chart_name: String,
    /// With their variables expanded.
    pub overrides: BTreeMap<String, String>,
    /// Empty unless an override uses it.
    pub environment: Environment,
    pub warnings: Vec<String>,
}

impl Project {
    pub fn new(files: &dyn Files, mut watch: Watch, config: &Config) -> Result<Self, String> {
        let written: String =
            watch.take("chart")?.ok_or_else(|| watch.error("it has no chart; add `chart: helm-charts/NAME`"))?;
        let chart_file = watches::locate(files, &format!("{}/Chart.yaml", written.trim_end_matches('/')));
        let chart_file = chart_file.ok_or_else(|| {
            watch.error(format!("chart: the project has no {written}/Chart.yaml; put the unpacked chart there"))
        })?;
        let metadata = watches::yaml::documents(files, &chart_file)?.pop().unwrap_or_default();
        let chart_name = metadata["name"].as_str().ok_or_else(|| format!("{chart_file} needs a name"))?.to_owned();
        // It turns `lookup` on, which here always works.
        watch.take::<String>("dryRunOption")?;

        let given: BTreeMap<String, Value> = watch.take("overrideValues")?.unwrap_or_default();
        let uses_variables = given.values().filter_map(Value::as_str).any(|text| text.contains(['$', '{']));
        let environment = if uses_variables { watches::environment(files, &config.env) } else { Environment::new() };
        let (mut overrides, mut warnings) = (BTreeMap::new(), watch.warnings());
        for (key, value) in given {
            let text = match value {
                Value::String(text) => text,
                Value::Null => String::new(),
                Value::Bool(_) | Value::Number(_) => value.to_string(),
                _ => return Err(watch.error(format!("overrideValues.{key} must be text; nest keys as in {key}.name"))),
            };
            let (expanded, unset) = watches::expand(&text, &environment);
            for name in unset {
                let remedy = "give it a value in the Reconciler's config.env";
                warnings.push(watch.error(format!("overrideValues.{key}: ${name} is empty; {remedy}")));
            }
            overrides.insert(key, expanded);
        }
        let chart = chart_file.trim_end_matches("Chart.yaml").to_owned();
        Ok(Self { watch, chart, chart_name, overrides, environment, warnings })
    }
}
