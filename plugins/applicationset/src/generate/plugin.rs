//! Argo CD's generator plugins: HTTP services, each described by a ConfigMap.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use wasmop_sdk::k8s_openapi::api::core::v1::Secret;

use super::{Generate, Generators, Template};
use crate::parameters::Parameters;
use crate::problem::Problem;
use crate::services::{Endpoint, Question, secret_value};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plugin {
    config_map_ref: Reference,
    #[serde(default)]
    input: Input,
    requeue_after_seconds: Option<u32>,
    #[serde(default)]
    values: BTreeMap<String, String>,
    #[serde(default)]
    template: Template,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Reference {
    name: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Input {
    parameters: Parameters,
}

/// Argo CD takes an answer without these for an empty list, and deletes every Application.
#[derive(Deserialize)]
struct Answer {
    output: Output,
}

#[derive(Deserialize)]
struct Output {
    parameters: Vec<Parameters>,
}

impl Generate for Plugin {
    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let mut sets = Vec::new();
        for mut parameters in self.ask(generators).map_err(|problem| problem.at(place))? {
            parameters.insert("generator".into(), json!({"input": self.input}));
            sets.push(generators.shaped(parameters));
        }
        generators.add_values(place, &self.values, &mut sets)?;
        Ok(sets)
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl Plugin {
    fn ask(&self, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let body = json!({"applicationSetName": generators.set.name(), "input": self.input});
        let (endpoint, interval) = (self.endpoint(generators)?, self.requeue_after_seconds);
        let question = Question { endpoint, about: body.clone(), interval, identity: &[] };
        let rows = generators.services.ask(question, |client| {
            Ok(Some(client.post::<Answer>("api/v1/getparams.execute", &body)?.output.parameters))
        });
        Ok(rows?.unwrap_or_default())
    }

    /// The address and the token both come from the control plane's namespace. The set chooses neither.
    fn endpoint(&self, generators: &Generators) -> Result<Endpoint, Problem> {
        let name = &self.config_map_ref.name;
        let [url, token] = generators.config_map(name, [("baseUrl", None), ("token", None)])?;
        let reference = token.strip_prefix('$').ok_or_else(|| {
            Problem::generation(format!("ConfigMap {name}: token must be $KEY of argocd-secret, or $SECRET:KEY"))
        })?;
        let (secret, key) = reference.split_once(':').unwrap_or(("argocd-secret", reference));
        let found = generators.settings.reader().get::<Secret>(secret)?;
        let found =
            found.ok_or_else(|| Problem::generation(format!("ConfigMap {name}: there is no Secret {secret}")))?;
        let url = format!("{}/", url.trim_end_matches('/'));
        Ok(Endpoint { url, token: secret_value(&found, key)?, ..Endpoint::default() })
    }
}
