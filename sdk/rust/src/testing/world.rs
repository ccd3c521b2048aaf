use std::cell::Cell;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::host::{Host, Query};
use crate::{
    Comparison, Discovery, Entry, EntryKind, Error, ErrorKind, HttpRequest, HttpResponse, Level, Mount, Object, Source,
    ToolError,
};

type Tool = Box<dyn Fn(&[Mount], &Value) -> Result<Vec<u8>, ToolError>>;
type Server = Box<dyn Fn(&HttpRequest) -> HttpResponse>;

#[derive(Default)]
pub(super) struct FakeWorld {
    pub own_namespace: Option<String>,
    pub objects: Vec<Value>,
    pub discovery: Discovery,
    pub pod_logs: BTreeMap<String, String>,
    pub revisions: Vec<Revision>,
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

impl FakeWorld {
    fn matching<'a>(&'a self, query: &'a Query) -> impl Iterator<Item = &'a Value> {
        let wanted = query.namespace.or(self.own_namespace.as_deref());
        self.objects.iter().filter(move |object| {
            let namespace = object["metadata"]["namespace"].as_str();
            object["apiVersion"] == query.api_version
                && object["kind"] == query.kind
                && (namespace.is_none() || wanted == Some("*") || namespace == wanted)
        })
    }

    fn files(&self, tree: &str) -> Result<&BTreeMap<String, String>, Error> {
        let revision = tree.parse().ok().and_then(|index: usize| self.revisions.get(index));
        revision.map(|revision| &revision.files).ok_or_else(|| missing("the tree"))
    }
}

/// Understands the equality-based selectors: `a`, `!a`, `a=b` and `a!=b`.
fn selects(selector: &str, labels: &Value) -> bool {
    selector.split(',').map(str::trim).filter(|term| !term.is_empty()).all(|term| match term.split_once('=') {
        Some((key, value)) => match key.strip_suffix('!') {
            Some(key) => labels[key] != value,
            None => labels[key] == value.trim_start_matches('='),
        },
        None => term.strip_prefix('!').map_or_else(|| !labels[term].is_null(), |key| labels[key].is_null()),
    })
}

fn differences(wanted: &Value, live: &Value, pointer: &str) -> Vec<String> {
    match wanted {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, value)| differences(value, &live[key], &format!("{pointer}/{key}"))).collect()
        }
        _ if wanted == live => Vec::new(),
        _ => vec![pointer.into()],
    }
}

fn normalized(path: &str) -> String {
    path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect::<Vec<_>>().join("/")
}

impl Host for FakeWorld {
    fn get(&self, query: Query, name: &str) -> Result<Option<String>, Error> {
        Ok(self.matching(&query).find(|object| object["metadata"]["name"] == name).map(Value::to_string))
    }

    fn list(&self, query: Query, selector: &str) -> Result<Vec<String>, Error> {
        Ok(self
            .matching(&query)
            .filter(|object| selects(selector, &object["metadata"]["labels"]))
            .map(Value::to_string)
            .collect())
    }

    fn discover(&self, _: Value) -> Result<Discovery, Error> {
        Ok(self.discovery.clone())
    }

    fn compare(&self, object: &Object) -> Result<Comparison, Error> {
        let manifest = &object.manifest;
        let query = Query {
            api_version: manifest["apiVersion"].as_str().unwrap_or_default(),
            kind: manifest["kind"].as_str().unwrap_or_default(),
            namespace: manifest["metadata"]["namespace"].as_str(),
            options: Value::Null,
        };
        let live = self.matching(&query).find(|live| live["metadata"]["name"] == manifest["metadata"]["name"]);
        let mut changed = live.map(|live| differences(manifest, live, "")).unwrap_or_default();
        changed.retain(|path| {
            !object.options.keep_live.iter().any(|kept| path == kept || path.starts_with(&format!("{kept}/")))
        });
        Ok(Comparison { exists: live.is_some(), changed, health: None })
    }

    fn pod_log(&self, _: Option<&str>, pod: &str, _: Value) -> Result<String, Error> {
        self.pod_logs.get(pod).cloned().ok_or_else(|| missing(format!("Pod {pod}")))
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
        let folder = normalized(folder);
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut entries = BTreeMap::new();
        for path in self.files(tree)?.keys().filter_map(|path| path.strip_prefix(&prefix)) {
            entries.extend(path.match_indices('/').map(|(end, _)| (&path[..end], EntryKind::Directory)));
            entries.insert(path, EntryKind::File);
        }
        if entries.is_empty() && !folder.is_empty() {
            return Err(missing(folder));
        }
        let shown = entries.into_iter().filter(|(path, _)| recursive || !path.contains('/'));
        Ok(shown.map(|(path, kind)| Entry { path: path.into(), kind }).collect())
    }

    fn read(&self, tree: &str, path: &str) -> Result<Vec<u8>, Error> {
        self.files(tree)?.get(&normalized(path)).map(|text| text.clone().into_bytes()).ok_or_else(|| missing(path))
    }

    fn run_tool(&self, name: &str, mounts: &[Mount], arguments: &Value) -> Result<Result<Vec<u8>, ToolError>, Error> {
        self.tools.get(name).map(|run| run(mounts, arguments)).ok_or_else(|| missing(format!("the tool {name}")))
    }

    fn http(&self, request: &HttpRequest) -> Result<HttpResponse, Error> {
        let no_server = || Error { kind: ErrorKind::Unavailable, message: "the test has no HTTP server".into() };
        self.server.as_ref().map(|serve| serve(request)).ok_or_else(no_server)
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
