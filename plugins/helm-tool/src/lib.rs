//! How a plugin has the `helm` tool render a chart over a cluster. docs/tools.md explains the fields.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmop_sdk::Discovery;

/// Each lookup that depends on the answer to another takes one more run of the tool.
const MOST_ROUNDS: usize = 10;
pub const TOO_DEEP: &str = "helm: the chart's lookups depend on each other more than 10 deep";

/// An object as a chart names it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Question {
    #[serde(flatten)]
    pub about: Reference,
    /// Whether it is about an object of the chart. Otherwise it is the chart's `lookup`.
    pub rendered: bool,
}

impl Reference {
    pub fn of(body: &Value) -> Self {
        let [api_version, kind, namespace, name] = fields(body).map(Into::into);
        Self { api_version, kind, namespace, name }
    }

    pub fn names(&self, body: &Value) -> bool {
        fields(body) == [&self.api_version, &self.kind, &self.namespace, &self.name]
    }
}

fn fields(body: &Value) -> [&str; 4] {
    let pointers = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"];
    pointers.map(|pointer| body.pointer(pointer).and_then(Value::as_str).unwrap_or_default())
}

/// The objects found, apart by whether they belong to the release.
#[derive(Default)]
pub struct Answer {
    pub own: Vec<Value>,
    pub others: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Output {
    questions: Vec<Question>,
    drawn: Value,
    pub objects: Vec<Value>,
    pub generated: Vec<Reference>,
    pub omitted: Vec<Reference>,
    pub uncertain: Vec<Reference>,
    /// This and the rest are given only with the argument `operator`.
    pub values: Value,
    pub inputs: String,
    pub notes: String,
    pub status: Option<Map<String, Value>>,
}

/// Runs the tool, given its argument `cluster`, until it has no question left. None if that takes [too long](TOO_DEEP).
///
/// The host caches the tool's runs, random values and all, so `release` must be unique to the installation.
pub fn render<Error>(
    release: &str,
    unknown_apis: &[&str],
    mut run: impl FnMut(Value) -> Result<Output, Error>,
    mut answer: impl FnMut(&Question) -> Result<Answer, Error>,
) -> Result<Option<Output>, Error> {
    let (mut answers, mut drawn) = (Vec::new(), Value::Null);
    for _ in 0..MOST_ROUNDS {
        let output = run(json!({"release": release, "unknownApis": unknown_apis, "answers": answers, "drawn": drawn}))?;
        if output.questions.is_empty() {
            return Ok(Some(output));
        }
        drawn = output.drawn;
        for question in output.questions {
            let Answer { own, others } = answer(&question)?;
            answers.push(json!({"question": question, "own": own, "others": others}));
        }
    }
    Ok(None)
}

/// Both `apps/v1` and `apps/v1/Deployment`, sorted.
pub fn api_versions(discovery: &Discovery) -> Vec<String> {
    let kinds = discovery.kinds.iter();
    let both = kinds.flat_map(|kind| [kind.api_version.clone(), format!("{}/{}", kind.api_version, kind.kind)]);
    both.filter(|name| !name.ends_with('/')).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The APIs that are registered, but whose kinds have never been seen.
pub fn unknown_apis(discovery: &Discovery) -> Vec<&str> {
    discovery.kinds.iter().filter(|kind| kind.kind.is_empty()).map(|kind| &*kind.api_version).collect()
}

/// Without a vendor's suffix, which would fail a chart's `kubeVersion: ">=1.25.0"` as a pre-release.
pub fn kube_version(discovery: &Discovery) -> &str {
    discovery.version.split(['-', '+']).next().unwrap_or_default()
}
