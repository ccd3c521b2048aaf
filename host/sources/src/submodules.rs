//! Fetching a commit's submodules. One that cannot be had fails only those who look inside it.

mod gitmodules;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::{BoxFuture, join_all};
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::endpoint::{self, Endpoint};
use crate::fetcher::Content;
use crate::question::Question;
use crate::tree::join;
use crate::tree::joined::Joined;
use crate::tree::snapshot::Node;
use crate::{Credentials, Error, Kind, Source, Tree, limits};
use gitmodules::Gitmodules;

const REMEMBERED_FAILURES: usize = 4096;

/// The commits that did not come when they were last waited for, by their keys.
#[derive(Default)]
pub struct Failures(Mutex<HashSet<String>>);

pub type Open<'a> = &'a (dyn Fn(Question, Content) -> BoxFuture<'a, Result<Arc<Tree>, Error>> + Sync);

/// The work of joining one tree.
pub struct Submodules<'a> {
    source: &'a Source,
    root: Endpoint,
    open: Open<'a>,
    failures: &'a Failures,
    deadline: Instant,
    found: usize,
    joined: Joined,
}

/// A commit of a repository, and its place in the whole.
struct Part {
    path: String,
    source: Source,
    commit: String,
}

impl<'a> Submodules<'a> {
    pub async fn join(
        source: &'a Source,
        tree: Arc<Tree>,
        open: Open<'a>,
        failures: &'a Failures,
    ) -> Result<Arc<Tree>, Error> {
        if !Gitmodules::is_in(&tree) {
            return Ok(tree);
        }
        let (root, deadline) = (Endpoint::of(source)?, Instant::now() + limits::SUBMODULES_TIME);
        let mut this = Self { source, root, open, failures, deadline, found: 0, joined: Joined::new(tree.clone()) };
        let top = Part { path: String::new(), source: source.clone(), commit: tree.index.revision.clone() };
        let mut level = this.declared_in(&top, tree, 1).await;
        let mut depth = 1;
        while !level.is_empty() {
            depth += 1;
            level = this.add(&level, depth).await;
        }
        Ok(this.joined.finish())
    }

    /// Gives the submodules inside these, which are at `depth`.
    async fn add(&mut self, parts: &[Part], depth: usize) -> Vec<Part> {
        let (mut inner, mut full) = (Vec::new(), None::<Error>);
        // A few at a time, so that not all are fetched when the first fill the tree.
        for parts in parts.chunks(limits::FETCHES_PER_SERVER) {
            let fetched = match &full {
                Some(error) => vec![Err(error.clone()); parts.len()],
                None => join_all(parts.iter().map(|part| self.fetch(part, Content::Commit))).await,
            };
            for (part, tree) in parts.iter().zip(fetched) {
                match tree {
                    Ok(tree) => match self.joined.add(&part.path, tree.clone()) {
                        Ok(()) => inner.extend(self.declared_in(part, tree, depth).await),
                        Err(error) => self.joined.leave_unread(part.path.clone(), full.insert(error).clone()),
                    },
                    Err(error) => self.joined.leave_unread(part.path.clone(), error),
                }
            }
        }
        inner
    }

    /// The submodules of one repository that are to be fetched. The others are left empty or unread.
    async fn declared_in(&mut self, parent: &Part, tree: Arc<Tree>, depth: usize) -> Vec<Part> {
        if !Gitmodules::is_in(&tree) {
            return Vec::new();
        }
        let with_commits = match tree.index.submodules {
            Some(_) => Ok(tree.clone()),
            None => self.fetch(parent, Content::CommitAgain).await,
        };
        let declared = with_commits.and_then(|tree| Ok((Gitmodules::read(&tree)?, tree)));
        let mut parts = Vec::new();
        for (path, _) in tree.index.nodes.iter().filter(|(_, node)| **node == Node::Submodule) {
            let whole_path = join(&parent.path, path);
            if declared.as_ref().is_ok_and(|(gitmodules, _)| gitmodules.skips(path)) {
                self.joined.leave_empty(whole_path);
                continue;
            }
            self.found += 1;
            let part = declared.as_ref().map_err(Clone::clone).and_then(|(gitmodules, tree)| {
                check_limits(self.found, depth)?;
                let source = self.source_at(gitmodules.url(path, &Endpoint::of(&parent.source)?)?)?;
                let commit = tree.index.submodules.as_ref().and_then(|commits| commits.get(path));
                Ok(Part { path: whole_path.clone(), source, commit: commit.cloned().unwrap_or_default() })
            });
            match part {
                Ok(part) => parts.push(part),
                Err(error) => self.joined.leave_unread(whole_path, error),
            }
        }
        parts
    }

    /// As in Argo CD, a submodule logs in as the source does. Here that holds only on the source's own server.
    fn source_at(&self, url: String) -> Result<Source, Error> {
        let expected = "https://host/repo.git, git@host:repo.git or ../repo.git";
        let (parsed, _) = endpoint::parse(Kind::Git, &url).map_err(|problem| Error::Url { problem, expected })?;
        let is_own = server(&parsed) == server(&self.root.url);
        Ok(Source {
            url,
            credentials: if is_own { self.root.credentials.clone() } else { Credentials::default() },
            insecure: is_own && self.source.insecure,
            ..self.source.clone()
        })
    }

    /// The fetch goes on when the wait is over.
    async fn fetch(&self, part: &Part, content: fn(String) -> Content) -> Result<Arc<Tree>, Error> {
        let (question, content) = (Question::new(&part.source, &part.commit)?, content(part.commit.clone()));
        let (key, url) = (content.key(&question.endpoint), question.endpoint.url.clone());
        let deadline = match self.failures.lock().contains(&key) {
            true => self.deadline.min(Instant::now() + limits::FAILED_SUBMODULE_TIME),
            // One that others have kept waiting must still have the time to come from the disk.
            false => self.deadline.max(Instant::now() + limits::FAILED_SUBMODULE_TIME),
        };
        let fetched = timeout_at(deadline, (self.open)(question, content)).await;
        let fetched = fetched.unwrap_or_else(|_| Err(Error::StillFetching { url: url.to_string() }));
        self.failures.note(key, fetched.is_err());
        let own = server(&self.root.url);
        let is_withheld = server(&url) != own && self.root.credentials != Credentials::default();
        fetched.map_err(|error| match error {
            Error::NeedsCredentials { .. } | Error::UnknownHostKey { .. } if is_withheld => {
                Error::CredentialsWithheld { server: own, cause: Box::new(error) }
            }
            error => error,
        })
    }
}

impl Failures {
    fn note(&self, key: String, has_failed: bool) {
        let mut keys = self.lock();
        if keys.len() >= REMEMBERED_FAILURES {
            keys.clear();
        }
        if has_failed {
            keys.insert(key);
        } else {
            keys.remove(&key);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn check_limits(found: usize, depth: usize) -> Result<(), Error> {
    let limit = if found > limits::SUBMODULES {
        format!("{} submodules", limits::SUBMODULES)
    } else if depth > limits::SUBMODULE_DEPTH {
        format!("{} levels of submodules", limits::SUBMODULE_DEPTH)
    } else {
        return Ok(());
    };
    Err(Error::TooLarge { origin: "the source".into(), limit })
}

/// The scheme, host and port.
fn server(url: &Url) -> String {
    let port = url.port().filter(|port| (url.scheme(), *port) != ("ssh", 22)).map(|port| format!(":{port}"));
    format!("{}://{}{}", url.scheme(), url.host_str().unwrap_or_default(), port.unwrap_or_default())
}

#[cfg(test)]
mod tests;
