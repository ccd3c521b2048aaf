use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Generate, Generator, Generators, Template, check_nested, nested_place};
use crate::parameters::{Parameters, overlay};
use crate::problem::Problem;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Merge {
    merge_keys: Vec<String>,
    generators: Vec<Generator>,
    template: Template,
}

impl Generate for Merge {
    fn check(&self, place: &str, depth: usize) -> Result<(), Problem> {
        if self.merge_keys.is_empty() {
            return Err(Problem::generation(format!("{place}.mergeKeys: name the parameters that identify a row")));
        }
        if self.generators.len() < 2 {
            return Err(Problem::generation(format!("{place}.generators: a merge takes two or more")));
        }
        check_nested(place, depth, &self.generators)
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let mut rows = Vec::new();
        for (index, generator) in self.generators.iter().enumerate() {
            let place = nested_place(place, index);
            let sets = generators.run_nested(&place, generator)?;
            let by_key = self.index(&place, &sets)?;
            if index == 0 {
                rows = sets;
                continue;
            }
            for row in &mut rows {
                if let Some(top) = by_key.get(&self.key(row)) {
                    overlay(row, top);
                }
            }
        }
        Ok(rows)
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl Merge {
    fn key(&self, parameters: &Parameters) -> String {
        let values = self.merge_keys.iter().map(|key| (key, parameters.get(key).cloned().unwrap_or_default()));
        values.collect::<Value>().to_string()
    }

    fn index<'a>(&self, place: &str, sets: &'a [Parameters]) -> Result<BTreeMap<String, &'a Parameters>, Problem> {
        let mut by_key = BTreeMap::new();
        for parameters in sets {
            if by_key.insert(self.key(parameters), parameters).is_some() {
                let key = self.key(parameters);
                return Err(Problem::generation(format!(
                    "{place}: two rows have {key}; choose mergeKeys that tell them apart"
                )));
            }
        }
        Ok(by_key)
    }
}
