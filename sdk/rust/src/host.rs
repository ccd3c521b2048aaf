//! Everything a plugin can ask of the outside, so that tests can stand in for it.

use serde_json::Value;

use crate::{Comparison, Discovery, Entry, Error, HttpRequest, HttpResponse, Level, Mount, Object, Source, ToolError};

/// Which objects a read is about.
pub(crate) struct Query<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub options: Value,
}

pub(crate) trait Host {
    fn get(&self, query: Query, name: &str) -> Result<Option<String>, Error>;
    fn list(&self, query: Query, selector: &str) -> Result<Vec<String>, Error>;
    fn discover(&self, options: Value) -> Result<Discovery, Error>;
    fn compare(&self, object: &Object) -> Result<Comparison, Error>;
    fn pod_log(&self, namespace: Option<&str>, pod: &str, options: Value) -> Result<String, Error>;
    fn resolve(&self, source: &Source, revision: &str) -> Result<String, Error>;
    fn open(&self, source: &Source, resolved: &str) -> Result<String, Error>;
    fn entries(&self, tree: &str, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error>;
    fn read(&self, tree: &str, path: &str) -> Result<Vec<u8>, Error>;
    fn run_tool(&self, name: &str, mounts: &[Mount], arguments: &Value) -> Result<Result<Vec<u8>, ToolError>, Error>;
    fn http(&self, request: &HttpRequest) -> Result<HttpResponse, Error>;
    fn log(&self, level: Level, message: &str, fields: &[(&str, &str)]);
    fn now_millis(&self) -> u64;
    fn random_bytes(&self, count: u32) -> Vec<u8>;
}
