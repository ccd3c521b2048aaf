//! The imports of the plugin world. Each that reaches outside is counted, and its time is not the guest's.

use futures::future::BoxFuture;
use rand_chacha::rand_core::Rng;
use wasmop_model::interface::{self, Error};
use wasmop_sources::Tree;
use wasmtime::Result;

use crate::bindings::types::{Entry, Kind, Object, ObjectName, ToolError};
use crate::bindings::{Convert, clock, cluster, log, random, sources, tools, types};
use crate::guest::{Guest, MAX_RANDOM_BYTES};
use crate::meter::thread_cpu;
use crate::outside::Outside;
use crate::packed;

type Answer<T> = Result<Result<T, types::Error>>;

impl Guest {
    async fn ask<T: Convert<U>, U>(
        &mut self,
        import: impl FnOnce(&dyn Outside) -> BoxFuture<'_, Result<T, Error>>,
    ) -> Answer<U> {
        self.meter.count_host_call()?;
        let Some(outside) = self.outside.clone() else {
            let denied = Error::denied("only `reconcile` and `finalize` can reach clusters, sources and tools");
            return Ok(Err(denied.convert()));
        };
        let entered = thread_cpu();
        let answer = import(&*outside).await;
        self.meter.excuse(entered);
        Ok(answer.convert())
    }

    /// Packed files are part of the plugin: reading them is its own time, and no call to the outside.
    fn own_tree(&self, name: &str) -> Option<&Tree> {
        self.packed.as_deref().filter(|_| name == packed::TREE)
    }
}

fn packed_error(error: wasmop_sources::Error) -> Error {
    match error {
        wasmop_sources::Error::NoPath { path } => Error::not_found(format!("{path:?} is not among the packed files")),
        other => other.into(),
    }
}

impl types::Host for Guest {}

impl cluster::Host for Guest {
    async fn get(&mut self, name: ObjectName, options: String) -> Answer<Option<String>> {
        self.ask(|outside| outside.get(name.convert(), options)).await
    }

    async fn list(
        &mut self,
        kind: Kind,
        namespace: Option<String>,
        selector: String,
        options: String,
    ) -> Answer<Vec<String>> {
        self.ask(|outside| outside.list(kind.convert(), namespace, selector, options)).await
    }

    async fn discover(&mut self, options: String) -> Answer<cluster::Discovery> {
        self.ask(|outside| outside.discover(options)).await
    }

    async fn compare(&mut self, object: Object) -> Answer<cluster::Comparison> {
        self.ask(|outside| outside.compare(object.convert())).await
    }

    async fn pod_log(&mut self, namespace: Option<String>, pod: String, options: String) -> Answer<String> {
        self.ask(|outside| outside.pod_log(namespace, pod, options)).await
    }
}

impl sources::Host for Guest {
    async fn resolve(&mut self, source: sources::Source, revision: String) -> Answer<String> {
        self.ask(|outside| outside.resolve(source.convert(), revision)).await
    }

    async fn open(&mut self, source: sources::Source, resolved: String) -> Answer<String> {
        self.ask(|outside| outside.open(source.convert(), resolved)).await
    }

    async fn entries(&mut self, tree: String, folder: String, recursive: bool) -> Answer<Vec<Entry>> {
        if let Some(own) = self.own_tree(&tree) {
            let entries = own.entries(&folder, recursive).map_err(packed_error);
            return Ok(entries
                .map(|entries| Vec::from_iter(entries.into_iter().map(interface::Entry::from)))
                .convert());
        }
        self.ask(|outside| outside.entries(tree, folder, recursive)).await
    }

    async fn read(&mut self, tree: String, path: String) -> Answer<Vec<u8>> {
        if let Some(own) = self.own_tree(&tree) {
            return Ok(own.read(&path).map_err(packed_error).convert());
        }
        self.ask(|outside| outside.read(tree, path)).await
    }
}

impl tools::Host for Guest {
    async fn run(
        &mut self,
        name: String,
        mounts: Vec<tools::Mount>,
        arguments: String,
    ) -> Answer<Result<Vec<u8>, ToolError>> {
        let packed = self.packed.clone();
        self.ask(|outside| outside.run(name, mounts.convert(), packed, arguments)).await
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
