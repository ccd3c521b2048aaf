//! kubernetes.core's `k8s` lookup.

use minijinja::Value;

use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::host::Query;
use crate::json::from_json;
use crate::python::types::Python;
use crate::templar::{Templar, is_omit};
use crate::yaml;

pub(super) fn objects(templar: &Templar, mut arguments: Arguments) -> Result<Vec<Value>> {
    let topic = arguments.take("cluster_info");
    if topic.is_true() {
        arguments.finish()?;
        return Ok(vec![from_json(&templar.host().cluster_info(&topic.text()?).map_err(Error::new)?)]);
    }
    let definition = match arguments.take("src") {
        file if file.is_true() => yaml::load(&templar.read(&templar.require("files", &file.text()?)?)?)?.to_value(),
        _ => arguments.take("resource_definition"),
    };
    let metadata = definition.field("metadata").unwrap_or_default();
    let mut text = |keyword: &str, defined: Option<Value>| {
        let given = arguments.take(keyword);
        Some(defined.unwrap_or(given))
            .filter(|value| value.is_true() && !is_omit(value))
            .map(|value| value.text())
            .transpose()
    };
    let Some(kind) = text("kind", definition.field("kind"))? else { fail!("it needs a kind") };
    let query = Query {
        kind,
        api_version: text("api_version", definition.field("apiVersion"))?.unwrap_or_else(|| "v1".to_owned()),
        namespace: text("namespace", metadata.field("namespace"))?,
        name: text("resource_name", metadata.field("name"))?,
        label_selector: text("label_selector", None)?,
        field_selector: text("field_selector", None)?,
    };
    // Ansible passes over other keywords, but these would have meant another cluster or user.
    let elsewhere = ["host", "kubeconfig", "context", "api_key", "username", "client_cert", "impersonate_user"];
    if let Some(keyword) = elsewhere
        .iter()
        .find(|keyword| Some(arguments.take(keyword)).is_some_and(|value| value.is_true() && !is_omit(&value)))
    {
        fail!(
            "the argument '{keyword}' is not supported; a role reads only its own cluster, with its Reconciler's grants"
        );
    }
    Ok(templar.host().objects(&query).map_err(Error::new)?.iter().map(from_json).collect())
}
