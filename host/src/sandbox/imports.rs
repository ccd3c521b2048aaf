//! The imports of the plugin world. Each is counted and handed across the seam.

use rand_chacha::rand_core::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmtime::Result;

use super::guest::{Guest, MAX_RANDOM_BYTES};
use super::meter::thread_cpu;
use crate::effects::World;
use crate::effects::tape::Question;
use crate::effects::tape::forms::{self, Data, Json};
use crate::interface::{
    Entry, Error, Kind, Object, ObjectName, ToolError, clock, cluster, log, options, random, sources, tools, types,
};

type Answer<T> = Result<std::result::Result<T, Error>>;

impl Guest {
    /// None unless there is a tape.
    fn question(&self, call: &'static str, with: impl FnOnce() -> Value) -> Option<Question> {
        self.world.as_ref()?.question(call, with)
    }

    async fn cross<T: Serialize + DeserializeOwned>(
        &mut self,
        question: Option<Question>,
        effect: impl AsyncFnOnce(&World) -> std::result::Result<T, Error>,
    ) -> Answer<T> {
        self.meter.count_host_call()?;
        let Some(world) = self.world.clone() else {
            return Ok(Err(Error::denied("only `reconcile` and `finalize` can reach clusters, sources and tools")));
        };
        let entered = thread_cpu();
        let answer = world.taped(question, effect(&world)).await;
        self.meter.excuse(entered);
        if let Err(error) = &answer {
            world.note_failed_read(error);
        }
        Ok(answer)
    }
}

fn parsed<Options: DeserializeOwned + Default>(text: &str) -> std::result::Result<Options, Error> {
    options::parse(text).map_err(Error::invalid)
}

impl types::Host for Guest {}

impl cluster::Host for Guest {
    async fn get(&mut self, name: ObjectName, options: String) -> Answer<Option<String>> {
        let question =
            self.question("get", || forms::read(&name.kind, &name.namespace, ("name", &name.name), &options));
        let found = self.cross(question, async move |world| {
            let found = world.get(&name.kind.into(), name.namespace.as_deref(), &name.name, parsed(&options)?).await?;
            Ok(found.map(|object| Json(object.json())))
        });
        Ok(found.await?.map(|found| found.map(|object| object.0)))
    }

    async fn list(
        &mut self,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        options: String,
    ) -> Answer<Vec<String>> {
        let question = self.question("list", || forms::read(&kind, &namespace, ("selector", &selector), &options));
        let found = self.cross(question, async move |world| {
            let found = world.list(&kind.into(), namespace.as_deref(), &selector, parsed(&options)?).await?;
            Ok(found.iter().map(|object| Json(object.json())).collect::<Vec<_>>())
        });
        Ok(found.await?.map(|found| found.into_iter().map(|object| object.0).collect()))
    }

    async fn discover(&mut self, options: String) -> Answer<cluster::Discovery> {
        let question = self.question("discover", || json!({"options": forms::options(&options)}));
        self.cross(question, async move |world| world.discover(parsed(&options)?).await).await
    }

    async fn compare(&mut self, object: Object) -> Answer<cluster::Comparison> {
        let question = self.question("compare", || forms::object(&object));
        self.cross(question, async move |world| world.compare(&object).await).await
    }

    async fn pod_log(&mut self, namespace: Option<String>, pod: String, options: String) -> Answer<String> {
        let question = self
            .question("pod-log", || json!({"namespace": namespace, "pod": pod, "options": forms::options(&options)}));
        self.cross(question, async move |world| world.pod_log(namespace.as_deref(), &pod, parsed(&options)?).await)
            .await
    }
}

impl sources::Host for Guest {
    async fn resolve(&mut self, source: sources::Source, revision: String) -> Answer<String> {
        let question = self.question("resolve", || forms::source(&source, &revision));
        self.cross(question, async move |world| world.resolve(&source, &revision).await).await
    }

    async fn open(&mut self, source: sources::Source, resolved: String) -> Answer<String> {
        let question = self.question("open", || forms::source(&source, &resolved));
        self.cross(question, async move |world| world.open(&source, &resolved).await).await
    }

    async fn entries(&mut self, tree: String, folder: String, recursive: bool) -> Answer<Vec<Entry>> {
        let question = self.question("entries", || json!({"tree": tree, "folder": folder, "recursive": recursive}));
        self.cross(question, async move |world| world.entries(&tree, &folder, recursive)).await
    }

    async fn read(&mut self, tree: String, path: String) -> Answer<Vec<u8>> {
        let question = self.question("read", || json!({"tree": tree, "path": path}));
        let content = self.cross(question, async move |world| world.read_file(&tree, &path).map(Data));
        Ok(content.await?.map(|content| content.0))
    }
}

impl tools::Host for Guest {
    async fn run(
        &mut self,
        name: String,
        mounts: Vec<tools::Mount>,
        arguments: String,
    ) -> Answer<std::result::Result<Vec<u8>, ToolError>> {
        let question = self.question("run", || forms::tool_run(&name, &mounts, &arguments));
        let ran =
            self.cross(question, async move |world| Ok(world.run_tool(&name, mounts, arguments).await?.map(Data)));
        Ok(ran.await?.map(|output| output.map(|output| output.0)))
    }
}

impl log::Host for Guest {
    fn write(&mut self, level: log::Level, message: String, fields: Vec<(String, String)>) -> Result<()> {
        self.transcript.write(level, message, fields);
        Ok(())
    }
}

impl clock::Host for Guest {
    fn now_millis(&mut self) -> Result<u64> {
        Ok(self.now.as_millis().try_into()?)
    }
}

impl random::Host for Guest {
    fn bytes(&mut self, count: u32) -> Result<Vec<u8>> {
        wasmtime::ensure!(count <= MAX_RANDOM_BYTES, "it asked for more than {MAX_RANDOM_BYTES} random bytes at once");
        let mut bytes = vec![0; count as usize];
        self.random.fill_bytes(&mut bytes);
        Ok(bytes)
    }
}
