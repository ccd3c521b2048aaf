use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Generate, Generators, Template};
use crate::parameters::{self, Parameters};
use crate::problem::Problem;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct List {
    elements: Option<Vec<Parameters>>,
    elements_yaml: Option<String>,
    template: Template,
}

impl Generate for List {
    fn check(&self, place: &str, _: usize) -> Result<(), Problem> {
        if self.elements.is_none() && self.elements_yaml.is_none() {
            return Err(Problem::generation(format!(
                "{place}: give elements or elementsYaml; for none, write elements: []"
            )));
        }
        Ok(())
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let mut sets = self.elements.clone().unwrap_or_default();
        if !generators.templates.is_go() {
            for (index, element) in sets.iter().enumerate() {
                check_strings(element).map_err(|problem| problem.at(format!("{place}.elements[{index}]")))?;
            }
        }
        sets.extend(self.parse_yaml().map_err(|problem| problem.at(format!("{place}.elementsYaml")))?);
        Ok(sets.into_iter().map(|parameters| generators.shaped(parameters)).collect())
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl List {
    fn parse_yaml(&self) -> Result<Vec<Parameters>, Problem> {
        match parameters::parse_yaml(self.elements_yaml.as_deref().unwrap_or_default().as_bytes())? {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => parameters::from_items(items),
            _ => Err(Problem::generation("it must be a list of objects")),
        }
    }
}

/// A plain template would turn `version: 1.10` into `1.1`.
fn check_strings(element: &Parameters) -> Result<(), Problem> {
    let wrong = element.iter().find_map(|(key, value)| match value {
        Value::String(_) => None,
        Value::Object(values) if key == "values" => {
            values.iter().find(|(_, value)| !value.is_string()).map(|(name, _)| format!("values.{name}"))
        }
        _ => Some(key.clone()),
    });
    wrong.map_or(Ok(()), |key| {
        Err(Problem::generation(format!("{key} is not a string; quote it, or set goTemplate: true")))
    })
}
