//! A stack's plain configuration: `config`, and over it `configRef`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::needs;
use crate::spec::Spec;
use crate::stack::Stack;
use crate::trouble::Trouble;

pub struct Setting {
    /// Where the spec has it.
    pub field: String,
    pub value: Value,
}

pub fn settings<'a>(stack: &Stack, spec: &'a Spec) -> Result<BTreeMap<&'a str, Setting>, Trouble> {
    let mut all = BTreeMap::new();
    for (key, value) in &spec.config {
        all.insert(key.as_str(), Setting { field: format!("spec.config.{key}"), value: value.clone() });
    }
    for (key, reference) in &spec.config_ref {
        let field = format!("spec.configRef.{key}");
        let config_map = needs::require(stack, &field, "ConfigMap", &reference.name, Some(&reference.key))?;
        let place = format!("{field}: the key {} of the ConfigMap {}", reference.key, reference.name);
        let value = match config_map["data"][&reference.key].as_str() {
            None => return Err(Trouble::Spec(format!("{place} is binary; put it in `data`"))),
            Some(text) if reference.json => {
                serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
                    Trouble::Spec(format!("{place} is not JSON ({error}); correct it, or unset `json`"))
                })?
            }
            Some(text) => json!(text),
        };
        all.insert(key.as_str(), Setting { field, value });
    }
    Ok(all)
}
