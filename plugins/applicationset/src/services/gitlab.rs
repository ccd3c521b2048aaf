//! GitLab's REST API. A field that an answer must have is required here, so a short one is an error.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::access::{Access, Logins};
use super::client::{Client, Endpoint, escape};
use super::records::{Branch, Forge, Pull, PullList, Repository};
use crate::problem::Problem;

/// `pullRequest.gitlab`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MergeRequests {
    project: String,
    #[serde(default)]
    labels: Vec<String>,
    #[serde(default)]
    pull_request_state: String,
    #[serde(flatten)]
    access: Access,
}

/// `scmProvider.gitlab`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Group {
    group: String,
    #[serde(default)]
    all_branches: bool,
    #[serde(default)]
    include_subgroups: bool,
    include_shared_projects: Option<bool>,
    /// Archived projects are listed whatever this says: Argo CD's controller does not leave them out either.
    #[serde(default)]
    include_archived_repos: bool,
    #[serde(default)]
    topic: String,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize)]
struct MergeRequestJson {
    iid: u64,
    title: String,
    source_branch: String,
    target_branch: String,
    /// Null if its branch is gone.
    sha: Option<String>,
    author: Option<Account>,
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Deserialize)]
struct Account {
    username: String,
}

#[derive(Deserialize)]
struct ProjectJson {
    id: u64,
    path: String,
    namespace: Namespace,
    ssh_url_to_repo: String,
    http_url_to_repo: String,
    default_branch: Option<String>,
    #[serde(default)]
    empty_repo: bool,
    #[serde(default)]
    topics: Vec<String>,
    /// The topics, before GitLab 14.5.
    #[serde(default)]
    tag_list: Vec<String>,
}

#[derive(Deserialize)]
struct Namespace {
    full_path: String,
}

#[derive(Deserialize)]
struct BranchJson {
    name: String,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

fn endpoint(access: &Access, logins: Logins) -> Result<Endpoint, Problem> {
    if !access.app_secret_name.is_empty() {
        return Err(Problem::generation("appSecretName is for GitHub; use tokenRef"));
    }
    Ok(Endpoint { token_header: Some("private-token"), ..access.endpoint(root(&access.api), logins)? })
}

pub fn root(api: &str) -> String {
    let api = if api.is_empty() { "https://gitlab.com" } else { api.trim_end_matches('/') };
    format!("{}/api/v4/", api.trim_end_matches("/api/v4"))
}

impl PullList for MergeRequests {
    fn endpoint(&self, logins: Logins) -> Result<Endpoint, Problem> {
        endpoint(&self.access, logins)
    }

    fn path(&self) -> String {
        let query = query(&[("labels", &self.labels.join(",")), ("state", &self.pull_request_state)]);
        format!("projects/{}/merge_requests{query}", escape(&self.project))
    }

    fn list(&self, client: &Client) -> Result<Option<Vec<Pull>>, Problem> {
        let Some(found) = client.list(&self.path(), |it: &MergeRequestJson| it.iid.to_string())? else {
            return Ok(None);
        };
        let pulls = found.into_iter().map(|it| Pull {
            number: it.iid,
            title: it.title,
            branch: it.source_branch,
            target_branch: it.target_branch,
            head_sha: it.sha.unwrap_or_default(),
            author: it.author.map(|author| author.username).unwrap_or_default(),
            labels: it.labels,
        });
        Ok(Some(pulls.collect()))
    }
}

impl Forge for Group {
    fn endpoint(&self, logins: Logins) -> Result<Endpoint, Problem> {
        endpoint(&self.access, logins)
    }

    fn owner(&self) -> &str {
        &self.group
    }

    fn repositories(&self, client: &Client) -> Result<Vec<Repository>, Problem> {
        let query = query(&[
            ("include_subgroups", &self.include_subgroups.to_string()),
            ("with_shared", &self.include_shared_projects.unwrap_or(true).to_string()),
            ("topic", &self.topic),
        ]);
        let path = format!("groups/{}/projects{query}", escape(&self.group));
        let projects = client.select(&path, None, |project: &ProjectJson| project.id.to_string())?;
        let repositories = projects.into_iter().map(|it| Repository {
            id: it.id,
            organization: it.namespace.full_path,
            name: it.path,
            ssh_url: it.ssh_url_to_repo,
            https_url: it.http_url_to_repo,
            default_branch: it.default_branch.filter(|_| !it.empty_repo).unwrap_or_default(),
            topics: if it.topics.is_empty() { it.tag_list } else { it.topics },
        });
        Ok(repositories.collect())
    }

    fn branches(&self, client: &Client, repository: &Repository) -> Result<Vec<Branch>, Problem> {
        let path = format!("projects/{}/repository/branches", repository.id);
        let name = |branch: &BranchJson| branch.name.clone();
        let found = match (repository.default_branch.as_str(), self.all_branches) {
            // Only a repository that is empty or turned off may be not found.
            ("", true) => client.list(&path, name)?.unwrap_or_default(),
            ("", false) => Vec::new(),
            (_, true) => client.select(&path, None, name)?,
            (default, false) => client.select(&path, Some(default), name)?,
        };
        Ok(found.into_iter().map(|branch| Branch { name: branch.name, sha: branch.commit.id }).collect())
    }

    fn has_path(&self, client: &Client, repository: &Repository, branch: &str, path: &str) -> Result<bool, Problem> {
        let (root, path, branch) = (format!("projects/{}/repository", repository.id), escape(path), escape(branch));
        if client.get::<IgnoredAny>(&format!("{root}/files/{path}?ref={branch}"))?.is_some() {
            return Ok(true);
        }
        // Older servers give an empty list for a folder that is not there.
        let entries = client.get::<Vec<IgnoredAny>>(&format!("{root}/tree?path={path}&ref={branch}"))?;
        Ok(entries.is_some_and(|entries| !entries.is_empty()))
    }
}

/// Of the parameters that have a value.
fn query(parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let pairs: Vec<_> = given.map(|(key, value)| format!("{key}={}", escape(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
}
