//! What a plugin can ask of the world outside its sandbox.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use wasmop_model::interface::{
    Comparison, Discovery, Entry, Error, Kind, Mount, Object, ObjectName, Source, ToolError,
};
use wasmop_model::reconciler::Limits;
use wasmop_sources::Tree;

/// Answers the imports of `wit/` that reach outside, each by the method of its name.
#[async_trait]
pub trait Outside: Send + Sync {
    async fn get(&self, name: ObjectName, options: String) -> Result<Option<String>, Error>;
    async fn list(
        &self,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        options: String,
    ) -> Result<Vec<String>, Error>;
    async fn discover(&self, options: String) -> Result<Discovery, Error>;
    async fn compare(&self, object: Object) -> Result<Comparison, Error>;
    async fn pod_log(&self, namespace: Option<String>, pod: String, options: String) -> Result<String, Error>;
    async fn resolve(&self, source: Source, revision: String) -> Result<String, Error>;
    async fn open(&self, source: Source, resolved: String) -> Result<String, Error>;
    async fn entries(&self, tree: String, folder: String, recursive: bool) -> Result<Vec<Entry>, Error>;
    async fn read(&self, tree: String, path: String) -> Result<Vec<u8>, Error>;
    /// `packed` is what a mount of the tree of that name shows.
    async fn run(
        &self,
        tool: String,
        mounts: Vec<Mount>,
        packed: Option<Arc<Tree>>,
        arguments: String,
    ) -> Result<Result<Vec<u8>, ToolError>, Error>;
    async fn http(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError>;
}

/// All that a `reconcile` or `finalize` runs in, other than its request.
#[derive(Clone)]
pub struct Environment {
    pub outside: Arc<dyn Outside>,
    pub limits: Limits,
    /// What the plugin's clock says throughout the call.
    pub now: SystemTime,
    /// Of all the plugin's randomness. With none, it gets a fresh one that nothing keeps.
    pub seed: Option<[u8; 32]>,
    /// Ends the call.
    pub cancel: CancellationToken,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum HttpError {
    Denied,
    Failed(String),
}

impl HttpError {
    pub fn too_large(what: &str, limits: &Limits) -> Self {
        Self::Failed(format!("the {what} is larger than {}; raise limits.httpSize in the Reconciler", limits.http_size))
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        Self::Failed(error.message)
    }
}
