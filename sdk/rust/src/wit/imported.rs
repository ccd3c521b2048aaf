//! The real host, through the component's imports.

use serde_json::{Value, json};

use super::wasmop::plugin::{clock, cluster, log, random, sources, tools, types};
use crate::host::{Host, Query};
use crate::{
    Comparison, Discovery, Entry, Error, HttpRequest, HttpResponse, Level, Mount, Object, ServedKind, Source, ToolError,
};

pub(crate) struct Imports;

impl Query<'_> {
    fn wit_kind(&self) -> types::Kind {
        types::Kind { api_version: self.api_version.into(), kind: self.kind.into() }
    }
}

impl From<&Source> for sources::Source {
    fn from(source: &Source) -> Self {
        Self { kind: source.kind, url: source.url.clone(), options: json!(source.options).to_string() }
    }
}

impl From<&Mount> for tools::Mount {
    fn from(mount: &Mount) -> Self {
        let (path, content) = match mount {
            Mount::Tree { path, tree } => (path, tools::Content::Tree(tree.handle.clone())),
            Mount::File { path, content } => (path, tools::Content::File(content.clone())),
        };
        Self { path: path.clone(), content }
    }
}

impl Host for Imports {
    fn get(&self, query: Query, name: &str) -> Result<Option<String>, Error> {
        let namespace = query.namespace.map(Into::into);
        let name = types::ObjectName { kind: query.wit_kind(), namespace, name: name.into() };
        cluster::get(&name, &query.options.to_string())
    }

    fn list(&self, query: Query, selector: &str) -> Result<Vec<String>, Error> {
        cluster::list(&query.wit_kind(), query.namespace, selector, &query.options.to_string())
    }

    fn discover(&self, options: Value) -> Result<Discovery, Error> {
        let found = cluster::discover(&options.to_string())?;
        let kinds = found.kinds.into_iter().map(|served| ServedKind {
            api_version: served.kind.api_version,
            kind: served.kind.kind,
            plural: served.plural,
            namespaced: served.namespaced,
        });
        Ok(Discovery { version: found.version, kinds: kinds.collect() })
    }

    fn compare(&self, object: &Object) -> Result<Comparison, Error> {
        cluster::compare(&object.into()).map(|found| Comparison {
            exists: found.exists,
            changed: found.changed,
            health: found.health,
        })
    }

    fn pod_log(&self, namespace: Option<&str>, pod: &str, options: Value) -> Result<String, Error> {
        cluster::pod_log(namespace, pod, &options.to_string())
    }

    fn resolve(&self, source: &Source, revision: &str) -> Result<String, Error> {
        sources::resolve(&source.into(), revision)
    }

    fn open(&self, source: &Source, resolved: &str) -> Result<String, Error> {
        sources::open(&source.into(), resolved)
    }

    fn entries(&self, tree: &str, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error> {
        sources::entries(tree, folder, recursive)
    }

    fn read(&self, tree: &str, path: &str) -> Result<Vec<u8>, Error> {
        sources::read(tree, path)
    }

    fn run_tool(&self, name: &str, mounts: &[Mount], arguments: &Value) -> Result<Result<Vec<u8>, ToolError>, Error> {
        let mounts: Vec<_> = mounts.iter().map(Into::into).collect();
        tools::run(name, &mounts, &arguments.to_string())
    }

    fn http(&self, request: &HttpRequest) -> Result<HttpResponse, Error> {
        super::http::send(request)
    }

    fn log(&self, level: Level, message: &str, fields: &[(&str, &str)]) {
        let fields: Vec<_> = fields.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        log::write(level, message, &fields);
    }

    fn now_millis(&self) -> u64 {
        clock::now_millis()
    }

    fn random_bytes(&self, count: u32) -> Vec<u8> {
        random::bytes(count)
    }
}
