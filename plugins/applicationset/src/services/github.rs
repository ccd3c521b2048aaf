//! GitHub's REST API. A field that an answer must have is required here, so a short one is an error.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use wasmop_sdk::k8s_openapi::api::core::v1::Secret;

use super::access::{Access, Logins, check_address, secret_value};
use super::client::{Client, Endpoint, escape};
use super::records::{Branch, Forge, Pull, PullList, Repository};
use crate::problem::Problem;

/// `pullRequest.github`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pulls {
    owner: String,
    repo: String,
    #[serde(default)]
    labels: Vec<String>,
    #[serde(flatten)]
    access: Access,
}

/// `scmProvider.github`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Organization {
    organization: String,
    #[serde(default)]
    all_branches: bool,
    #[serde(default)]
    exclude_archived_repos: bool,
    #[serde(flatten)]
    access: Access,
}

#[derive(Deserialize)]
struct PullJson {
    number: u64,
    title: String,
    head: Head,
    base: Base,
    /// Null once the account is deleted.
    user: Option<Account>,
    labels: Vec<Label>,
}

#[derive(Deserialize)]
struct Head {
    r#ref: String,
    sha: String,
}

#[derive(Deserialize)]
struct Base {
    r#ref: String,
}

#[derive(Deserialize)]
struct Account {
    login: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct RepositoryJson {
    id: u64,
    name: String,
    owner: Account,
    ssh_url: String,
    clone_url: String,
    default_branch: String,
    #[serde(default)]
    topics: Vec<String>,
    #[serde(default)]
    archived: bool,
}

#[derive(Deserialize)]
struct BranchJson {
    name: String,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

fn endpoint(access: &Access, owner: &str, logins: Logins) -> Result<Endpoint, Problem> {
    let name = &access.app_secret_name;
    if name.is_empty() {
        return access.endpoint(root(&access.api), logins);
    }
    let (secret, mut app) =
        logins.settings.github_app(name).map_err(|error| Problem::from(error).at("appSecretName"))?;
    let api = app.api_url.as_ref().filter(|_| access.api.is_empty()).unwrap_or(&access.api);
    let endpoint = access.endpoint(root(api), logins)?;
    // The host sends an app's proof and token only to its own server. The Secret's `url` can name that too.
    if app.api_url.is_none() {
        let secret = logins.settings.reader().get::<Secret>(name)?.unwrap_or_default();
        if secret_value(&secret, "url").is_err() && endpoint.url != root("") {
            return Err(Problem::generation(format!(
                "the Secret {name} names no server, so its app is for github.com; add the key githubAppEnterpriseBaseUrl"
            )));
        }
        check_address(&secret, &endpoint.url)?;
        app.api_url = Some(endpoint.url.trim_end_matches('/').into());
    }
    app.owner = Some(owner.into());
    Ok(Endpoint { app: Some((secret, app)), ..endpoint })
}

/// GitHub Enterprise Server has its API under `/api/v3`, and the others on a host of its own.
pub fn root(api: &str) -> String {
    let api = if api.is_empty() { "https://api.github.com" } else { api.trim_end_matches('/') };
    let host = api.split('/').nth(2).unwrap_or_default();
    let is_whole = api.ends_with("/api/v3") || host.starts_with("api.") || host.contains(".api.");
    if is_whole { format!("{api}/") } else { format!("{api}/api/v3/") }
}

impl PullList for Pulls {
    fn endpoint(&self, logins: Logins) -> Result<Endpoint, Problem> {
        endpoint(&self.access, &self.owner, logins)
    }

    fn path(&self) -> String {
        format!("repos/{}/{}/pulls", escape(&self.owner), escape(&self.repo))
    }

    fn list(&self, client: &Client) -> Result<Option<Vec<Pull>>, Problem> {
        let Some(found) = client.list(&self.path(), |pull: &PullJson| pull.number.to_string())? else {
            return Ok(None);
        };
        let pulls = found.into_iter().map(|pull| Pull {
            number: pull.number,
            title: pull.title,
            branch: pull.head.r#ref,
            target_branch: pull.base.r#ref,
            head_sha: pull.head.sha,
            author: pull.user.map(|user| user.login).unwrap_or_default(),
            labels: pull.labels.into_iter().map(|label| label.name).collect(),
        });
        Ok(Some(pulls.filter(|pull| self.labels.iter().all(|label| pull.labels.contains(label))).collect()))
    }
}

impl Forge for Organization {
    fn endpoint(&self, logins: Logins) -> Result<Endpoint, Problem> {
        endpoint(&self.access, &self.organization, logins)
    }

    fn owner(&self) -> &str {
        &self.organization
    }

    fn repositories(&self, client: &Client) -> Result<Vec<Repository>, Problem> {
        let path = format!("orgs/{}/repos", escape(&self.organization));
        let found = client.select(&path, None, |repository: &RepositoryJson| repository.id.to_string())?.into_iter();
        let repositories = found.filter(|it| !(it.archived && self.exclude_archived_repos)).map(|it| Repository {
            id: it.id,
            organization: it.owner.login,
            name: it.name,
            ssh_url: it.ssh_url,
            https_url: it.clone_url,
            default_branch: it.default_branch,
            topics: it.topics,
        });
        Ok(repositories.collect())
    }

    fn branches(&self, client: &Client, repository: &Repository) -> Result<Vec<Branch>, Problem> {
        let path = format!("{}/branches", path_of(repository));
        let only = (!self.all_branches).then_some(repository.default_branch.as_str());
        let found = client.select(&path, only, |branch: &BranchJson| branch.name.clone())?;
        Ok(found.into_iter().map(|branch| Branch { name: branch.name, sha: branch.commit.sha }).collect())
    }

    fn has_path(&self, client: &Client, repository: &Repository, branch: &str, path: &str) -> Result<bool, Problem> {
        let path = path.split('/').map(escape).collect::<Vec<_>>().join("/");
        let found =
            client.get::<IgnoredAny>(&format!("{}/contents/{path}?ref={}", path_of(repository), escape(branch)));
        Ok(found?.is_some())
    }
}

fn path_of(repository: &Repository) -> String {
    format!("repos/{}/{}", escape(&repository.organization), escape(&repository.name))
}
