//! A plugin has no environment. These variables stand in for those of operator-sdk's container.

use std::collections::BTreeMap;

use crate::Files;
use crate::yaml::{self, items};

pub type Environment = BTreeMap<String, String>;

const DEPLOYMENTS: [&str; 2] = ["deploy/operator.yaml", "config/manager/manager.yaml"];

/// The literal `env` of the project's own Deployment, under the Reconciler's `config.env`.
pub fn environment(files: &dyn Files, configured: &Environment) -> Environment {
    let mut variables = Environment::new();
    // Some projects keep a template there, which is no YAML until their Makefile has filled it in.
    for deployment in DEPLOYMENTS.iter().flat_map(|path| yaml::documents(files, path).unwrap_or_default()) {
        for container in items(&deployment["spec"]["template"]["spec"]["containers"]) {
            for variable in items(&container["env"]) {
                if let (Some(name), Some(value)) = (variable["name"].as_str(), variable["value"].as_str()) {
                    variables.insert(name.into(), value.into());
                }
            }
        }
    }
    variables.extend(configured.clone());
    variables
}

/// Replaces `$NAME` and `${NAME}` as Go's `os.ExpandEnv` does. It also gives the names that have no value.
pub fn expand(text: &str, environment: &Environment) -> (String, Vec<String>) {
    let (mut expanded, mut unset, mut rest) = (String::new(), Vec::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let end = after.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(after.len());
        let name;
        (name, rest) = braced.unwrap_or(after.split_at(end));
        match environment.get(name) {
            Some(value) => expanded.push_str(value),
            None if name.is_empty() => expanded.push('$'),
            None => unset.push(name.to_owned()),
        }
    }
    (expanded + rest, unset)
}
