use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pattern::Pattern;
use super::{Generate, Generators, Template, check_fields, no_provider};
use crate::parameters::{self, Parameters, slug};
use crate::problem::Problem;
use crate::services::{Pull, PullList, Question, Rows, github, gitlab};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PullRequest {
    github: Option<github::Pulls>,
    gitlab: Option<gitlab::MergeRequests>,
    filters: Vec<Filter>,
    continue_on_repo_not_found_error: bool,
    requeue_after_seconds: Option<u32>,
    values: BTreeMap<String, String>,
    template: Template,
    #[serde(flatten)]
    unsupported: BTreeMap<String, Value>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Filter {
    branch_match: Option<String>,
    target_branch_match: Option<String>,
    title_match: Option<String>,
}

impl Generate for PullRequest {
    fn check(&self, place: &str, _: usize) -> Result<(), Problem> {
        check_fields(&self.unsupported).and(self.provider()).map_err(|problem| problem.at(place))?;
        Ok(())
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let provider = self.provider().map_err(|problem| problem.at(place))?;
        let rows = self.ask(provider, generators).map_err(|problem| problem.at(place))?;
        // Another login, which may not see the repository, leaves the subject the same.
        generators.yields.note_subject(place, &json!(provider.path()), rows.is_none());
        let Some(mut sets) = rows else { return Ok(Vec::new()) };
        generators.pull_request_runs += 1;
        if !generators.templates.is_go() {
            for parameters in &mut sets {
                parameters.remove("labels");
            }
        }
        generators.add_values(place, &self.values, &mut sets)?;
        Ok(sets)
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl PullRequest {
    fn provider(&self) -> Result<&dyn PullList, Problem> {
        match (&self.github, &self.gitlab) {
            (Some(github), None) => Ok(github),
            (None, Some(gitlab)) => Ok(gitlab),
            _ => Err(no_provider()),
        }
    }

    fn ask(&self, provider: &dyn PullList, generators: &mut Generators) -> Result<Rows, Problem> {
        let filters = self.filters.iter().enumerate().map(Filter::compile).collect::<Result<Vec<_>, _>>()?;
        let endpoint = provider.endpoint(generators.logins())?;
        let about = json!([self.github, self.gitlab, self.filters, self.continue_on_repo_not_found_error]);
        let question = Question { endpoint, about, interval: self.requeue_after_seconds, identity: &["number"] };
        generators.services.ask(question, |client| {
            let pulls = provider.list(client)?;
            if pulls.is_none() && !self.continue_on_repo_not_found_error {
                return Err(client.not_found(&provider.path()));
            }
            let passes = |pull: &&Pull| filters.is_empty() || filters.iter().any(|passes| passes(pull));
            Ok(pulls.map(|pulls| pulls.iter().filter(passes).map(parameters).collect()))
        })
    }
}

impl Filter {
    fn compile((index, filter): (usize, &Self)) -> Result<impl Fn(&Pull) -> bool, Problem> {
        let branch = Pattern::new(index, "branchMatch", filter.branch_match.as_deref())?;
        let target = Pattern::new(index, "targetBranchMatch", filter.target_branch_match.as_deref())?;
        let title = Pattern::new(index, "titleMatch", filter.title_match.as_deref())?;
        Ok(move |pull: &Pull| {
            branch.matches(&pull.branch) && target.matches(&pull.target_branch) && title.matches(&pull.title)
        })
    }
}

fn parameters(pull: &Pull) -> Parameters {
    parameters::of(json!({
        "number": pull.number.to_string(),
        "title": pull.title,
        "branch": pull.branch,
        "branch_slug": slug(&pull.branch),
        "target_branch": pull.target_branch,
        "target_branch_slug": slug(&pull.target_branch),
        "head_sha": pull.head_sha,
        "head_short_sha": format!("{:.8}", pull.head_sha),
        "head_short_sha_7": format!("{:.7}", pull.head_sha),
        "author": pull.author,
        "labels": pull.labels,
    }))
}
