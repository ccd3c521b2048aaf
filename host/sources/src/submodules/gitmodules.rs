//! Where `.gitmodules` says that each submodule is.

use std::collections::HashMap;

use crate::endpoint::Endpoint;
use crate::error::excerpt;
use crate::tree::snapshot::Node;
use crate::{Error, Tree, limits};

const FILE: &str = ".gitmodules";

/// By path.
pub struct Gitmodules(HashMap<String, Declared>);

#[derive(Default)]
struct Declared {
    path: String,
    url: String,
    update: String,
    /// The last section that gave it a path.
    section: usize,
}

fn problem(problem: impl Into<String>) -> Error {
    Error::Gitmodules { problem: problem.into() }
}

impl Gitmodules {
    /// Git does not follow a link of that name.
    pub fn is_in(tree: &Tree) -> bool {
        matches!(tree.index.nodes.get(FILE), Some(Node::File { .. } | Node::Oversized))
    }

    pub fn read(tree: &Tree) -> Result<Self, Error> {
        match tree.index.nodes.get(FILE) {
            Some(Node::File { length, .. }) if *length as usize <= limits::GITMODULES_BYTES => {
                Self::parse(&String::from_utf8_lossy(&tree.read(FILE)?))
            }
            _ => Err(Error::too_large(FILE, limits::GITMODULES_BYTES as u64, "for that file")),
        }
    }

    fn parse(text: &str) -> Result<Self, Error> {
        // The parser's own message could quote a URL's password.
        let file = text.trim_start_matches('\u{feff}').parse::<gix::config::File>();
        let file = file.map_err(|_| problem(".gitmodules is not in git's configuration syntax; correct it"))?;
        let mut by_name = HashMap::<String, Declared>::new();
        for (number, section) in file.sections_by_name("submodule").into_iter().flatten().enumerate() {
            let name = section.header().subsection_name().map(ToString::to_string).unwrap_or_default();
            let declared = by_name.entry(name).or_default();
            if section.value("path").is_some() {
                declared.section = number;
            }
            let fields = [("path", &mut declared.path), ("url", &mut declared.url), ("update", &mut declared.update)];
            for (key, field) in fields {
                if let Some(value) = section.value(key) {
                    *field = value.to_string().trim().into();
                }
            }
        }
        // A merge can leave two names with one path, and git takes the later.
        let mut all: Vec<_> = by_name.into_values().collect();
        all.sort_by_key(|one| one.section);
        Ok(Self(all.into_iter().map(|one| (one.path.trim_end_matches('/').into(), one)).collect()))
    }

    /// Whether git leaves the submodule an empty folder.
    pub fn skips(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|declared| declared.update == "none")
    }

    /// `parent` is the repository that holds the file.
    pub fn url(&self, path: &str, parent: &Endpoint) -> Result<String, Error> {
        match self.0.get(path).filter(|declared| !declared.url.is_empty()) {
            None => Err(problem(format!(
                ".gitmodules has no url for the path {:?}; add it, or remove the submodule with `git rm --cached`",
                excerpt(path)
            ))),
            Some(Declared { url, .. }) if url.starts_with("./") || url.starts_with("../") => relative_to(parent, url),
            Some(Declared { url, .. }) => Ok(url.clone()),
        }
    }
}

/// As in git, the repository itself counts as a folder, so `../b.git` is beside it.
fn relative_to(parent: &Endpoint, mut relative: &str) -> Result<String, Error> {
    let mut segments: Vec<_> = parent.url.path().split('/').filter(|segment| !segment.is_empty()).collect();
    while let Some((step @ ("." | ".."), rest)) = relative.split_once('/') {
        if step == ".." && segments.pop().is_none() {
            return Err(problem("its relative url in .gitmodules leaves the server; write the whole URL"));
        }
        relative = rest;
    }
    segments.push(relative.trim_end_matches('/'));
    // Only `user@host:path` can say that the path starts in the user's home.
    Ok(match parent.path.starts_with(['/', '~']) {
        true => format!("{}/{}", &parent.url[..url::Position::BeforePath], segments.join("/")),
        false => format!("{}:{}", parent.url.authority(), segments.join("/")),
    })
}
