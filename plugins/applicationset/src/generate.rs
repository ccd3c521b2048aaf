//! Generators: what gives sets of parameters.

mod clusters;
mod git;
mod list;
mod matrix;
mod merge;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use argo_settings::{Selector, Settings};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmop_sdk::Context;

use crate::hold::Yields;
use crate::parameters::{Parameters, flatten};
use crate::problem::Problem;
use crate::spec::Spec;
use crate::template::Templates;

/// A matrix multiplies, so a small spec can ask for very many.
const MAX_SETS: usize = 10_000;
const SUPPORTED: &str = "list, clusters, git, matrix or merge";

type Template = Map<String, Value>;

/// An entry of `generators`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Generator {
    list: Option<list::List>,
    clusters: Option<clusters::Clusters>,
    git: Option<git::Git>,
    matrix: Option<matrix::Matrix>,
    merge: Option<merge::Merge>,
    #[serde(default)]
    selector: Selector,
    #[serde(flatten)]
    unsupported: BTreeMap<String, Value>,
}

/// One sort of generator.
trait Generate {
    /// What is wrong however the world stands. `depth` counts the generators around this one.
    fn check(&self, place: &str, depth: usize) -> Result<(), Problem>;
    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem>;
    fn template(&self) -> &Template;
}

/// What the generators of one call share.
pub struct Generators<'a> {
    pub templates: Templates<'a>,
    pub yields: Yields,
    /// How often a `clusters` generator has run.
    cluster_runs: usize,
    settings: &'a Settings<'a>,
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
        ];
        parts.into_iter().flatten().map(|(name, part)| (format!("{place}.{name}"), part)).collect()
    }
}

impl<'a> Generators<'a> {
    pub fn new(
        spec: &'a Spec,
        namespace: &'a str,
        refresh: bool,
        settings: &'a Settings<'a>,
        context: &'a Context,
    ) -> Self {
        let repositories = git::Repositories::new(spec, namespace, refresh, context);
        Self {
            templates: Templates::new(spec, context),
            yields: Yields::default(),
            cluster_runs: 0,
            settings,
            repositories,
        }
    }

    pub fn run<'g>(&mut self, place: &str, generator: &'g Generator) -> Result<Vec<Generated<'g>>, Problem> {
        let run_part = |(place, part): (String, &'g dyn Generate)| {
            let cluster_runs = self.cluster_runs;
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
                self.yields.note(&place, &json!([place.rsplit('.').next(), generator, servers]), sets.is_empty());
            }
            Ok(Generated { sets, template: part.template() })
        };
        generator.parts(place).into_iter().map(run_part).collect()
    }

    /// As in Argo CD, the template of a generator inside another is not used.
    fn run_nested(&mut self, place: &str, generator: &Generator) -> Result<Vec<Parameters>, Problem> {
        Ok(self.run(place, generator)?.into_iter().flat_map(|generated| generated.sets).collect())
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

fn nested_place(place: &str, index: usize) -> String {
    format!("{place}.generators[{index}]")
}

pub fn check_count(place: &str, count: usize) -> Result<(), Problem> {
    if count <= MAX_SETS {
        return Ok(());
    }
    Err(Problem::generation(format!("{place}: more than {MAX_SETS} sets of parameters; narrow it or split the set")))
}
