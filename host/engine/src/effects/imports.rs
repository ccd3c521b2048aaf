//! The plugin's imports. Each passes the tape, if there is one, and a read that fails is noted.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use wasmop_model::interface::options::ReadOptions;
use wasmop_model::interface::{
    Comparison, Discovery, Entry, Error, ErrorKind, Kind, Mount, Object, ObjectName, Source, ToolError, options,
};
use wasmop_sandbox::{HttpError, Outside};
use wasmop_sources::Tree;

use super::World;
use super::tape::Question;
use super::tape::forms::{self, Data, Json};

impl World {
    async fn answer<T: Serialize + DeserializeOwned>(
        &self,
        question: Option<Question>,
        effect: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.answer_expecting(question, effect, |_| false).await
    }

    /// An error that `is_expected` is not a failed read.
    async fn answer_expecting<T: Serialize + DeserializeOwned>(
        &self,
        question: Option<Question>,
        effect: impl Future<Output = Result<T, Error>>,
        is_expected: impl FnOnce(&Error) -> bool,
    ) -> Result<T, Error> {
        let answer = self.taped(question, effect).await;
        self.turn.resume().await;
        if let Err(error) = &answer
            && !is_expected(error)
        {
            self.note_failed_read(error);
        }
        answer
    }
}

fn parsed<Options: DeserializeOwned + Default>(text: &str) -> Result<Options, Error> {
    options::parse(text).map_err(Error::invalid)
}

#[async_trait]
impl Outside for World {
    async fn get(&self, name: ObjectName, options: String) -> Result<Option<String>, Error> {
        let question =
            self.question("get", || forms::read(&name.kind, &name.namespace, ("name", &name.name), &options));
        let options = parsed::<ReadOptions>(&options);
        let is_optional = options.as_ref().is_ok_and(|options| options.optional);
        let read = async {
            let found = self.get(&name.kind.into(), name.namespace.as_deref(), &name.name, options?).await?;
            Ok(found.map(|object| Json(object.json())))
        };
        let found = self.answer_expecting(question, read, |error| is_optional && error.kind == ErrorKind::Denied);
        Ok(found.await?.map(|object| object.0))
    }

    async fn list(
        &self,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        options: String,
    ) -> Result<Vec<String>, Error> {
        let question = self.question("list", || forms::read(&kind, &namespace, ("selector", &selector), &options));
        let found = self.answer(question, async {
            let found = self.list(&kind.into(), namespace.as_deref(), &selector, parsed(&options)?).await?;
            Ok(found.iter().map(|object| Json(object.json())).collect::<Vec<_>>())
        });
        Ok(found.await?.into_iter().map(|object| object.0).collect())
    }

    async fn discover(&self, options: String) -> Result<Discovery, Error> {
        let question = self.question("discover", || json!({"options": forms::options(&options)}));
        self.answer(question, async { self.discover(parsed(&options)?).await }).await
    }

    async fn compare(&self, object: Object) -> Result<Comparison, Error> {
        self.answer(self.question("compare", || forms::object(&object)), self.compare(&object)).await
    }

    async fn pod_log(&self, namespace: Option<String>, pod: String, options: String) -> Result<String, Error> {
        let question = self
            .question("pod-log", || json!({"namespace": namespace, "pod": pod, "options": forms::options(&options)}));
        self.answer(question, async { self.pod_log(namespace.as_deref(), &pod, parsed(&options)?).await }).await
    }

    async fn resolve(&self, source: Source, revision: String) -> Result<String, Error> {
        let question = self.question("resolve", || forms::source(&source, &revision));
        self.answer(question, self.resolve(&source, &revision)).await
    }

    async fn open(&self, source: Source, resolved: String) -> Result<String, Error> {
        self.answer(self.question("open", || forms::source(&source, &resolved)), self.open(&source, &resolved)).await
    }

    async fn entries(&self, tree: String, folder: String, recursive: bool) -> Result<Vec<Entry>, Error> {
        let question = self.question("entries", || json!({"tree": tree, "folder": folder, "recursive": recursive}));
        self.answer(question, async { self.entries(&tree, &folder, recursive) }).await
    }

    async fn read(&self, tree: String, path: String) -> Result<Vec<u8>, Error> {
        let question = self.question("read", || json!({"tree": tree, "path": path}));
        Ok(self.answer(question, async { self.read_file(&tree, &path).map(Data) }).await?.0)
    }

    async fn run(
        &self,
        tool: String,
        mut mounts: Vec<Mount>,
        packed: Option<Arc<Tree>>,
        arguments: String,
    ) -> Result<Result<Vec<u8>, ToolError>, Error> {
        let shows_packed = packed.is_some_and(|files| self.open_packed(files, &mut mounts));
        let mut question = self.question("run", || forms::tool_run(&tool, &mounts, &arguments));
        // What a tool made of other files is no answer. It reaches nothing outside, so a replay can run it.
        if shows_packed && let Some(tape) = &self.tape {
            question = question.filter(|question| !tape.lacks(question));
        }
        let ran = self.answer(question, async { Ok(self.run_tool(&tool, mounts, arguments).await?.map(Data)) });
        Ok(ran.await?.map(|output| output.0))
    }

    async fn http(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        self.http(request).await
    }
}
