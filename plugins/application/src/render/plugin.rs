//! `source.plugin`: a name that the Reconciler's `config` maps to a tool.

use serde_json::Value;

use super::tool::{self, Run};
use super::{Checkout, Rendered, inflation};
use crate::resource::{Resource, items};
use crate::trouble::Trouble;

pub fn render(checkout: &Checkout, rendered: &mut Rendered) -> Result<(), Trouble> {
    let plugin = checkout.app.config.plugin(&checkout.source, "source").map_err(Trouble::spec)?;
    let mut run = Run::with_arguments(&plugin.tool, checkout, plugin.arguments.clone());
    let env = checkout.source.plugin.get("env").unwrap_or(&Value::Null);
    if !env.is_null() || tool::uses_variables(&plugin.arguments) {
        let mut variables = tool::variables(checkout)?;
        for entry in items(env) {
            variables[format!("ARGOCD_ENV_{}", entry.text("/name"))] = entry.text("/value").into();
        }
        run.arguments.insert("variables".into(), variables);
    }
    inflation::render(checkout, run, rendered)
}
