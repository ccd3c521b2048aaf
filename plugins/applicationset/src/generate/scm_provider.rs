use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pattern::Pattern;
use super::{Generate, Generators, Template, check_count, check_fields, no_provider};
use crate::parameters::{self, Parameters, normalize};
use crate::problem::Problem;
use crate::services::{Branch, Client, Forge, Question, Repository, github, gitlab};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScmProvider {
    github: Option<github::Organization>,
    gitlab: Option<gitlab::Group>,
    filters: Vec<Filter>,
    clone_protocol: String,
    requeue_after_seconds: Option<u32>,
    values: BTreeMap<String, String>,
    template: Template,
    #[serde(flatten)]
    unsupported: BTreeMap<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Filter {
    repository_match: Option<String>,
    label_match: Option<String>,
    branch_match: Option<String>,
    paths_exist: Option<Vec<String>>,
    paths_do_not_exist: Option<Vec<String>>,
}

/// A filter, compiled.
struct Test<'a> {
    filter: &'a Filter,
    repository: Pattern,
    label: Pattern,
    branch: Pattern,
}

impl Generate for ScmProvider {
    fn check(&self, place: &str, _: usize) -> Result<(), Problem> {
        check_fields(&self.unsupported).and(self.provider()).map_err(|problem| problem.at(place))?;
        Ok(())
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let forge = self.provider().map_err(|problem| problem.at(place))?;
        let mut sets = self.ask(forge, generators).map_err(|problem| problem.at(place))?;
        // Another login, which may see no repository, leaves the subject the same.
        generators.yields.note_subject(
            place,
            &json!({"owner": forge.owner(), "filters": self.filters}),
            sets.is_empty(),
        );
        generators.add_values(place, &self.values, &mut sets)?;
        Ok(sets)
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl ScmProvider {
    fn provider(&self) -> Result<&dyn Forge, Problem> {
        match (&self.github, &self.gitlab) {
            (Some(github), None) => Ok(github),
            (None, Some(gitlab)) => Ok(gitlab),
            _ => Err(no_provider()),
        }
    }

    fn ask(&self, forge: &dyn Forge, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        if !matches!(self.clone_protocol.as_str(), "" | "ssh" | "https") {
            return Err(Problem::generation("cloneProtocol: give ssh or https"));
        }
        let tests = self.filters.iter().enumerate().map(Test::new).collect::<Result<Vec<_>, _>>()?;
        let question = Question {
            endpoint: forge.endpoint(generators.logins())?,
            about: json!([self.github, self.gitlab, self.filters, self.clone_protocol]),
            interval: self.requeue_after_seconds,
            identity: &["repository_id", "branch"],
        };
        Ok(generators.services.ask(question, |client| self.scan(forge, client, &tests).map(Some))?.unwrap_or_default())
    }

    /// As in Argo CD, filters are of two sorts, and a branch must pass one of each sort that there is.
    fn scan(&self, forge: &dyn Forge, client: &Client, tests: &[Test]) -> Result<Vec<Parameters>, Problem> {
        let (of_branches, mut of_repositories): (Vec<_>, Vec<_>) = tests.iter().partition(|test| test.reads_branches());
        of_repositories.retain(|test| test.filter.repository_match.is_some() || test.filter.label_match.is_some());
        let mut sets = Vec::new();
        for repository in forge.repositories(client)? {
            let admits = |tests: &[&Test]| tests.is_empty() || tests.iter().any(|test| test.admits(&repository));
            if !admits(&of_repositories) || !admits(&of_branches) {
                continue;
            }
            for branch in forge.branches(client, &repository)? {
                let mut passes = of_branches.is_empty();
                for test in &of_branches {
                    passes = passes || test.passes(forge, client, &repository, &branch.name)?;
                }
                if passes {
                    sets.push(self.parameters(&repository, &branch));
                }
            }
            check_count("filters", sets.len())?;
        }
        Ok(sets)
    }

    fn parameters(&self, repository: &Repository, branch: &Branch) -> Parameters {
        parameters::of(json!({
            "organization": repository.organization,
            "repository": repository.name,
            "repository_id": repository.id.to_string(),
            "url": if self.clone_protocol == "https" { &repository.https_url } else { &repository.ssh_url },
            "branch": branch.name,
            "branchNormalized": normalize(&branch.name),
            "sha": branch.sha,
            "short_sha": format!("{:.8}", branch.sha),
            "short_sha_7": format!("{:.7}", branch.sha),
            "labels": repository.topics.join(","),
        }))
    }
}

impl<'a> Test<'a> {
    fn new((index, filter): (usize, &'a Filter)) -> Result<Self, Problem> {
        Ok(Self {
            filter,
            repository: Pattern::new(index, "repositoryMatch", filter.repository_match.as_deref())?,
            label: Pattern::new(index, "labelMatch", filter.label_match.as_deref())?,
            branch: Pattern::new(index, "branchMatch", filter.branch_match.as_deref())?,
        })
    }

    fn reads_branches(&self) -> bool {
        let Filter { branch_match, paths_exist, paths_do_not_exist, .. } = self.filter;
        branch_match.is_some() || paths_exist.is_some() || paths_do_not_exist.is_some()
    }

    fn admits(&self, repository: &Repository) -> bool {
        self.repository.matches(&repository.name)
            && self.label.matches_any(repository.topics.iter().map(String::as_str))
    }

    fn passes(
        &self,
        forge: &dyn Forge,
        client: &Client,
        repository: &Repository,
        branch: &str,
    ) -> Result<bool, Problem> {
        if !self.admits(repository) || !self.branch.matches(branch) {
            return Ok(false);
        }
        for (paths, is_wanted) in [(&self.filter.paths_exist, true), (&self.filter.paths_do_not_exist, false)] {
            for path in paths.iter().flatten() {
                let path = path.trim_start_matches("./").trim_matches('/');
                if forge.has_path(client, repository, branch, path)? != is_wanted {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
