//! What the generators need to know of a git server, whoever makes it.

use super::access::Logins;
use super::client::{Client, Endpoint};
use crate::problem::Problem;

pub struct Pull {
    pub number: u64,
    pub title: String,
    pub branch: String,
    pub target_branch: String,
    pub head_sha: String,
    pub author: String,
    pub labels: Vec<String>,
}

pub struct Repository {
    pub id: u64,
    pub organization: String,
    pub name: String,
    pub ssh_url: String,
    pub https_url: String,
    /// Empty if it has no commit yet.
    pub default_branch: String,
    pub topics: Vec<String>,
}

pub struct Branch {
    pub name: String,
    pub sha: String,
}

/// The pull requests of a repository on a server.
pub trait PullList {
    fn endpoint(&self, logins: Logins) -> Result<Endpoint, Problem>;
    /// Where the API has them.
    fn path(&self) -> String;
    /// Those that have all the labels. None if the repository is not found.
    fn list(&self, client: &Client) -> Result<Option<Vec<Pull>>, Problem>;
}

/// An organization or group on a server.
pub trait Forge {
    fn endpoint(&self, logins: Logins) -> Result<Endpoint, Problem>;
    fn owner(&self) -> &str;
    fn repositories(&self, client: &Client) -> Result<Vec<Repository>, Problem>;
    /// The default branch, or with `allBranches` all of them.
    fn branches(&self, client: &Client, repository: &Repository) -> Result<Vec<Branch>, Problem>;
    /// Whether there is such a file or folder.
    fn has_path(&self, client: &Client, repository: &Repository, branch: &str, path: &str) -> Result<bool, Problem>;
}
