//! Generators: what gives sets of parameters.

mod clusters;
mod decisions;
mod git;
mod list;
mod matrix;
mod merge;
mod paths;
mod pattern;
mod plugin;
mod pull_request;
mod scm_provider;

use std::collections::{BTreeMap, BTreeSet};

use argo_settings::{Selector, Settings};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmop_sdk::Context;
use wasmop_sdk::k8s_openapi::api::core::v1::ConfigMap;

use crate::controller::Controller;
use crate::hold::Yields;
use crate::parameters::{Parameters, flatten};
use crate::problem::Problem;
use crate::services::{Logins, Services};
use crate::spec::Spec;
use crate::template::Templates;
use crate::{ApplicationSet, refresh_request};

/// A matrix multiplies, so a small spec can ask for very many.
const MAX_SETS: usize = 10_000;
const SUPPORTED: &str =
    "list, clusters, git, pullRequest, scmProvider, plugin, clusterDecisionResource, matrix or merge";
const OTHER_PROVIDERS: [&str; 6] =
    ["gitea", "bitbucket", "bitbucketServer", "azuredevops", "azureDevOps", "awsCodeCommit"];

type Template = Map<String, Value>;

/// An entry of `generators`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generator {
    list: Option<list::List>,
    clusters: Option<clusters::Clusters>,
    git: Option<git::Git>,
    matrix: Option<matrix::Matrix>,
    merge: Option<merge::Merge>,
    // Sets store a hash of each generator, which a new field that is absent must not change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_request: Option<pull_request::PullRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scm_provider: Option<scm_provider::ScmProvider>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin: Option<plugin::Plugin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_decision_resource: Option<decisions::Decisions>,
    #[serde(default)]
    selector: Selector,
    #[serde(flatten)]
    unsupported: BTreeMap<String, Value>,
}

/// One sort of generator.
trait Generate {
    /// What is wrong however the world stands. `depth` counts the generators around this one.
    fn check(&self, _place: &str, _depth: usize) -> Result<(), Problem> {
        Ok(())
    }
    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem>;
    fn template(&self) -> &Template;
}

/// What the generators of one call share.
pub struct Generators<'a, 's> {
    pub templates: Templates<'a>,
    pub yields: Yields,
    /// How often a generator has read the clusters, and how often a list of pull requests.
    cluster_runs: usize,
    pull_request_runs: usize,
    set: &'a ApplicationSet,
    context: &'a Context,
    settings: &'a Settings<'a>,
    controller: &'a Controller,
    services: &'a mut Services<'s>,
    repositories: git::Repositories<'a>,
}

/// What one generator of the spec gave.
pub struct Generated<'a> {
    pub sets: Vec<Parameters>,
    pub template: &'a Template,
}

impl Generator {
    pub fn check(&self, place: &str, depth: usize) -> Result<(), Problem> {
        if let Some(name) = self.unsupported.keys().next() {
            return Err(Problem::generation(format!(
                "{place}: the generator {name} is not supported; use {SUPPORTED}"
            )));
        }
        let parts = self.parts(place);
        if parts.is_empty() || (depth > 0 && parts.len() > 1) {
            return Err(Problem::generation(format!("{place}: give one of {SUPPORTED}")));
        }
        self.selector.check(&format!("{place}.selector")).map_err(Problem::generation)?;
        parts.iter().try_for_each(|(place, part)| part.check(place, depth))
    }

    /// An entry usually holds one generator, but Argo CD runs all that it holds.
    fn parts(&self, place: &str) -> Vec<(String, &dyn Generate)> {
        fn part<'a>(name: &'a str, part: &'a Option<impl Generate>) -> Option<(&'a str, &'a dyn Generate)> {
            Some((name, part.as_ref()?))
        }
        let parts = [
            part("list", &self.list),
            part("clusters", &self.clusters),
            part("git", &self.git),
            part("matrix", &self.matrix),
            part("merge", &self.merge),
            part("pullRequest", &self.pull_request),
            part("scmProvider", &self.scm_provider),
            part("plugin", &self.plugin),
            part("clusterDecisionResource", &self.cluster_decision_resource),
        ];
        parts.into_iter().flatten().map(|(name, part)| (format!("{place}.{name}"), part)).collect()
    }
}

impl<'a, 's> Generators<'a, 's> {
    pub fn new(
        set: &'a ApplicationSet,
        spec: &'a Spec,
        settings: &'a Settings<'a>,
        controller: &'a Controller,
        services: &'a mut Services<'s>,
        context: &'a Context,
    ) -> Self {
        Self {
            templates: Templates::new(spec, context),
            yields: Yields::default(),
            cluster_runs: 0,
            pull_request_runs: 0,
            set,
            context,
            settings,
            controller,
            services,
            repositories: git::Repositories::new(spec, set.namespace(), refresh_request(set).is_some(), context),
        }
    }

    pub fn run<'g>(&mut self, place: &str, generator: &'g Generator) -> Result<Vec<Generated<'g>>, Problem> {
        let run_part = |(place, part): (String, &'g dyn Generate)| {
            let (cluster_runs, pull_request_runs) = (self.cluster_runs, self.pull_request_runs);
            let mut sets = part.generate(&place, self)?;
            check_count(&place, sets.len())?;
            if !generator.selector.is_empty() {
                sets.retain(|parameters| {
                    let flat = flatten(parameters);
                    generator.selector.matches(|key| flat.get(key)?.as_str())
                });
            }
            // A list changes only with the set itself.
            if !place.ends_with(".list") {
                // Deleting a cluster's Secret is as deliberate as editing the generator.
                let clusters = if self.cluster_runs > cluster_runs { self.settings.clusters()? } else { &[] };
                let servers: BTreeSet<_> = clusters.iter().map(|cluster| &cluster.server).collect();
                // Closing the last pull request is everyday work.
                let has_fallen = sets.is_empty() && self.pull_request_runs == pull_request_runs;
                self.yields.note(&place, &json!([place.rsplit('.').next(), generator, servers]), has_fallen);
            }
            Ok(Generated { sets, template: part.template() })
        };
        generator.parts(place).into_iter().map(run_part).collect()
    }

    /// As in Argo CD, the template of a generator inside another is not used.
    fn run_nested(&mut self, place: &str, generator: &Generator) -> Result<Vec<Parameters>, Problem> {
        Ok(self.run(place, generator)?.into_iter().flat_map(|generated| generated.sets).collect())
    }

    fn logins(&self) -> Logins<'a> {
        Logins { context: self.context, settings: self.settings, controller: self.controller }
    }

    /// Keys of a ConfigMap of the control plane. One with no default is required.
    fn config_map<const N: usize>(&self, name: &str, keys: [(&str, Option<&str>); N]) -> Result<[String; N], Problem> {
        let found = self.settings.reader().get::<ConfigMap>(name)?;
        let missing = || Problem::generation(format!("there is no ConfigMap {name} in the control plane's namespace"));
        let data = found.ok_or_else(missing)?.data.unwrap_or_default();
        let mut values = [const { String::new() }; N];
        for (value, (key, default)) in values.iter_mut().zip(keys) {
            let given = data.get(key).map(|text| text.trim()).filter(|text| !text.is_empty()).or(default);
            *value = given.ok_or_else(|| Problem::generation(format!("ConfigMap {name}: {key} is required")))?.into();
        }
        Ok(values)
    }

    /// Nested parameters in the form that the set's templates take.
    fn shaped(&self, parameters: Parameters) -> Parameters {
        if self.templates.is_go() { parameters } else { flatten(&parameters) }
    }

    /// Adds a generator's `values`, each rendered with the set's other parameters.
    fn add_values(
        &mut self,
        place: &str,
        values: &BTreeMap<String, String>,
        sets: &mut [Parameters],
    ) -> Result<(), Problem> {
        if values.is_empty() {
            return Ok(());
        }
        let rendered = self.templates.render(&format!("{place}.values"), &json!(values), sets)?;
        for (parameters, values) in sets.iter_mut().zip(rendered) {
            parameters.extend(self.shaped(Parameters::from_iter([("values".into(), values)])));
        }
        self.templates.string_maps.insert("/values");
        Ok(())
    }
}

/// Checks the generators inside a matrix or merge.
fn check_nested(place: &str, depth: usize, nested: &[Generator]) -> Result<(), Problem> {
    if depth > 1 {
        return Err(Problem::generation(format!("{place}: matrix and merge nest only one level deep")));
    }
    nested.iter().enumerate().try_for_each(|(index, generator)| generator.check(&nested_place(place, index), depth + 1))
}

/// Refuses what is left of a `pullRequest` or `scmProvider` once its known fields are taken.
fn check_fields(unsupported: &BTreeMap<String, Value>) -> Result<(), Problem> {
    match unsupported.keys().next() {
        Some(name) if OTHER_PROVIDERS.contains(&name.as_str()) => {
            Err(Problem::generation(format!("{name} is not supported; the providers are github and gitlab")))
        }
        Some(name) => Err(Problem::generation(format!("unknown field `{name}`"))),
        None => Ok(()),
    }
}

fn no_provider() -> Problem {
    Problem::generation("give either github or gitlab")
}

fn nested_place(place: &str, index: usize) -> String {
    format!("{place}.generators[{index}]")
}

pub fn check_count(place: &str, count: usize) -> Result<(), Problem> {
    if count <= MAX_SETS {
        return Ok(());
    }
    Err(Problem::generation(format!("{place}: more than {MAX_SETS} sets of parameters; narrow it or split the set")))
}
