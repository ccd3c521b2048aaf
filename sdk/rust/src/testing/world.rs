use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::objects::Objects;
use crate::host::{Host, Query};
use crate::{
    Comparison, Discovery, Entry, EntryKind, Error, ErrorKind, HttpRequest, HttpResponse, Level, Mount, Object, Source,
    ToolError,
};

type Tool = Box<dyn Fn(&[Mount], &Value) -> Result<Vec<u8>, ToolError>>;
type Server = Box<dyn Fn(&HttpRequest) -> HttpResponse>;

#[derive(Default)]
pub(super) struct FakeWorld {
    pub objects: Objects,
    pub discovery: Discovery,
    pub pod_logs: BTreeMap<String, String>,
    pub revisions: Vec<Revision>,
    pub packed: BTreeMap<String, String>,
    pub tools: BTreeMap<String, Tool>,
    pub server: Option<Server>,
    pub now_millis: u64,
    pub random_state: Cell<u8>,
}

pub(super) struct Revision {
    pub url: String,
    pub name: String,
    pub resolved: String,
    pub files: BTreeMap<String, String>,
}

fn missing(what: impl std::fmt::Display) -> Error {
    Error { kind: ErrorKind::NotFound, message: format!("{what} does not exist") }
}

fn invalid(message: String) -> Error {
    Error { kind: ErrorKind::Invalid, message }
}

impl FakeWorld {
    fn files(&self, tree: &str) -> Result<&BTreeMap<String, String>, Error> {
        if tree == crate::sources::PACKED {
            return Ok(&self.packed);
        }
        let revision = tree.parse().ok().and_then(|index: usize| self.revisions.get(index));
        revision.map(|revision| &revision.files).ok_or_else(|| missing("the tree"))
    }
}

/// Follows a path as a file system would.
fn locate(files: &BTreeMap<String, String>, path: &str) -> Result<String, Error> {
    let mut steps = Vec::new();
    for step in path.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if files.contains_key(&steps.join("/")) {
            return Err(missing(path));
        }
        if step == ".." {
            steps.pop().ok_or_else(|| invalid(format!("{path} leaves the source")))?;
            continue;
        }
        steps.push(step);
        if !files.keys().any(|file| file.split('/').take(steps.len()).eq(steps.iter().copied())) {
            return Err(missing(path));
        }
    }
    Ok(steps.join("/"))
}

impl Host for FakeWorld {
    fn get(&self, query: Query, name: &str) -> Result<Option<String>, Error> {
        self.objects.get(&query, name).map_err(invalid)
    }

    fn list(&self, query: Query, selector: &str) -> Result<Vec<String>, Error> {
        self.objects.list(&query, selector).map_err(invalid)
    }

    fn discover(&self, _: Value) -> Result<Discovery, Error> {
        Ok(self.discovery.clone())
    }

    fn compare(&self, object: &Object) -> Result<Comparison, Error> {
        self.objects.compare(object).map_err(invalid)
    }

    fn pod_log(&self, namespace: Option<&str>, pod: &str, options: Value) -> Result<String, Error> {
        self.objects.namespace(namespace).map_err(invalid)?;
        let log = self.pod_logs.get(pod).ok_or_else(|| missing(format!("Pod {pod}")))?;
        let lines: Vec<_> = log.split_inclusive('\n').collect();
        let count = options["tailLines"].as_u64().unwrap_or(1000) as usize;
        Ok(lines[lines.len().saturating_sub(count)..].concat())
    }

    fn resolve(&self, source: &Source, revision: &str) -> Result<String, Error> {
        let found = self
            .revisions
            .iter()
            .find(|known| known.url == source.url && (known.name == revision || known.resolved == revision));
        found.map(|known| known.resolved.clone()).ok_or_else(|| missing(format!("{revision} of {}", source.url)))
    }

    fn open(&self, source: &Source, resolved: &str) -> Result<String, Error> {
        let index = self.revisions.iter().position(|known| known.url == source.url && known.resolved == resolved);
        index.map(|index| index.to_string()).ok_or_else(|| missing(format!("{resolved} of {}", source.url)))
    }

    fn entries(&self, tree: &str, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error> {
        let files = self.files(tree)?;
        let folder = locate(files, folder)?;
        if files.contains_key(&folder) {
            return Err(invalid(format!("{folder} is not a folder")));
        }
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut entries = BTreeMap::new();
        for path in files.keys().filter_map(|path| path.strip_prefix(&prefix)) {
            entries.extend(path.match_indices('/').map(|(end, _)| (&path[..end], EntryKind::Directory)));
            entries.insert(path, EntryKind::File);
        }
        let shown = entries.into_iter().filter(|(path, _)| recursive || !path.contains('/'));
        Ok(shown.map(|(path, kind)| Entry { path: path.into(), kind }).collect())
    }

    fn read(&self, tree: &str, path: &str) -> Result<Vec<u8>, Error> {
        let files = self.files(tree)?;
        let content = files.get(&locate(files, path)?).ok_or_else(|| invalid(format!("{path} is not a file")))?;
        Ok(content.clone().into_bytes())
    }

    fn run_tool(&self, name: &str, mounts: &[Mount], arguments: &Value) -> Result<Result<Vec<u8>, ToolError>, Error> {
        let run = self.tools.get(name).ok_or_else(|| missing(format!("the tool {name}")))?;
        for Mount::Tree { path, .. } | Mount::File { path, .. } in mounts {
            if !path.starts_with('/') {
                return Err(invalid(format!("the mount `{path}` must have an absolute path")));
            }
        }
        Ok(run(mounts, arguments))
    }

    fn http(&self, request: &HttpRequest) -> Result<HttpResponse, Error> {
        if !matches!(request.url.split_once("://"), Some(("http" | "https", _))) {
            return Err(invalid("a URL starts with http:// or https://".into()));
        }
        let no_server = || Error { kind: ErrorKind::Unavailable, message: "the test has no HTTP server".into() };
        let mut response = self.server.as_ref().ok_or_else(no_server)?(request);
        for (name, _) in &mut response.headers {
            name.make_ascii_lowercase();
        }
        Ok(response)
    }

    fn log(&self, level: Level, message: &str, fields: &[(&str, &str)]) {
        eprintln!("{level:?} {message} {fields:?}");
    }

    fn now_millis(&self) -> u64 {
        self.now_millis
    }

    /// A fixed sequence, so that tests repeat.
    fn random_bytes(&self, count: u32) -> Vec<u8> {
        (0..count)
            .map(|_| self.random_state.replace(self.random_state.get().wrapping_mul(5).wrapping_add(111)))
            .collect()
    }
}
