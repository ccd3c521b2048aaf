//! From a Reconciler's `plugin` or tool to a compiled component: policy, pull, signature, compile.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use wasmop_cluster::{Address, Connection};
use wasmop_files::reconcilers;
use wasmop_files::reconcilers::Stamp;
use wasmop_model::reconciler::{Artifact, Location, NamespacedName};
use wasmop_model::{Kind, Resource, json};
use wasmop_registry::{Credentials, MAX_ARTIFACT_BYTES, Progress, Reference, Registry};
use wasmop_sandbox::{CompileError, Plugin, Sandbox, Tool};
use wildmatch::WildMatch;

use crate::metrics;

const FILE_POLL: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    /// It could not be had, or may not be used.
    #[error("{0}")]
    Unavailable(String),
    /// It is not what it should be.
    #[error("{0}")]
    Invalid(String),
}

/// What the host's flags demand of every artifact.
#[derive(Default)]
pub struct Policy {
    pub require_signatures: bool,
    /// Globs for `registry` or `registry/repository`. Empty allows all.
    pub registries: Vec<String>,
}

/// Where registry credentials come from.
pub enum Login {
    /// The Docker configuration of whoever runs the command.
    User(Progress),
    /// Pull Secrets in this cluster.
    Secrets(Arc<Connection>),
}

pub struct Loader {
    pub sandbox: Sandbox,
    pub registry: Registry,
    pub policy: Policy,
    pub login: Login,
}

#[derive(Clone)]
pub struct Loaded<Component> {
    pub component: Component,
    /// Of the manifest, or of the file.
    pub digest: String,
    pub origin: Origin,
}

/// What the source was when it was read, to tell when it has moved.
#[derive(Clone)]
pub enum Origin {
    File(Arc<Mutex<Stamp>>),
    Registry { digest: String, checked: Arc<Mutex<Instant>> },
}

impl Origin {
    pub fn file(stamp: Stamp) -> Self {
        Self::File(Arc::new(Mutex::new(stamp)))
    }

    /// Ends when [`Loader::has_moved`] is worth asking: the file has changed, or the tag is due for a look.
    pub async fn poll_due(&self, artifact: &Artifact) {
        match (artifact.location(), self, artifact.poll) {
            (Ok(Location::File(path)), Self::File(seen), _) => {
                while reconcilers::stamp(&path) == *seen.lock() {
                    sleep(until_next_file_poll()).await;
                }
            }
            (Ok(Location::Registry(reference)), Self::Registry { checked, .. }, Some(poll))
                if reference.digest().is_none() =>
            {
                let waited = checked.lock().elapsed();
                sleep(poll.0.saturating_sub(waited)).await;
            }
            _ => std::future::pending().await,
        }
    }
}

/// All files are looked at in the same moment, so that the process wakes once for them.
fn until_next_file_poll() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    FILE_POLL.mul_f64(1.0 - START.elapsed().div_duration_f64(FILE_POLL).fract())
}

impl Loader {
    pub async fn plugin(&self, artifact: &Artifact) -> Result<Loaded<Plugin>, LoadError> {
        self.pinned_plugin(artifact, None).await
    }

    /// `pinned` is the digest to take, whatever the artifact's tag stands for now.
    pub async fn pinned_plugin(&self, artifact: &Artifact, pinned: Option<&str>) -> Result<Loaded<Plugin>, LoadError> {
        let Loaded { component: wasm, digest, origin } = self.fetch_pinned(artifact, pinned).await?;
        let component = self.sandbox.plugin(wasm).await.map_err(|error| explain(artifact, error))?;
        Ok(Loaded { component, digest, origin })
    }

    pub async fn tool(&self, artifact: &Artifact) -> Result<Loaded<Tool>, LoadError> {
        self.pinned_tool(artifact, None).await
    }

    pub async fn pinned_tool(&self, artifact: &Artifact, pinned: Option<&str>) -> Result<Loaded<Tool>, LoadError> {
        let Loaded { component: wasm, digest, origin } = self.fetch_pinned(artifact, pinned).await?;
        let component = self.sandbox.tool(wasm).await.map_err(|error| explain(artifact, error))?;
        Ok(Loaded { component, digest, origin })
    }

    async fn fetch_pinned(&self, artifact: &Artifact, pinned: Option<&str>) -> Result<Loaded<Vec<u8>>, LoadError> {
        let Some((digest, exact)) = pinned.and_then(|digest| Some((digest, artifact.at(&artifact.source, digest)?)))
        else {
            return self.fetch(artifact).await;
        };
        let cause = match self.fetch(&exact).await {
            Ok(loaded) => return Ok(loaded),
            Err(cause) => cause,
        };
        // During an outage, the cache may know the digest only by its tag.
        match self.fetch(artifact).await {
            Ok(loaded) if loaded.digest == digest => Ok(loaded),
            Ok(Loaded { digest: moved, .. }) => Err(LoadError::Unavailable(format!(
                "the digest in use cannot be had: {cause}; to run what the tag stands for now, add @{moved} to the source"
            ))),
            Err(_) => Err(cause),
        }
    }

    /// The bytes, verified but not compiled.
    pub async fn fetch(&self, artifact: &Artifact) -> Result<Loaded<Vec<u8>>, LoadError> {
        let keys = artifact.public_keys().map_err(LoadError::Invalid)?;
        self.policy.check(artifact)?;
        let reference = match artifact.location().map_err(LoadError::Invalid)? {
            Location::File(_) if !keys.is_empty() => {
                return Err(LoadError::Invalid(format!("{}: a file has no signature to verify", artifact.source)));
            }
            Location::File(path) => return read_file(&path).await,
            Location::Registry(reference) => reference,
        };

        let credentials = self.credentials(artifact, &reference).await?;
        let progress = if let Login::User(progress) = &self.login { progress.clone() } else { None };
        let pulled = match self.registry.pull(&reference, &credentials, &keys, progress).await {
            Err(outage) if outage.is_outage() && matches!(self.login, Login::Secrets(_)) => {
                let cached = self.registry.pull_cached(&reference, &credentials, &keys).await;
                metrics::count_pull(if cached.is_some() { "cached" } else { "failed" });
                if cached.is_some() {
                    tracing::warn!(cause = %outage, source = artifact.source, "using the cached artifact");
                }
                cached.ok_or(outage)
            }
            other => {
                metrics::count_pull(if other.is_ok() { "ok" } else { "failed" });
                other
            }
        };
        let pulled = pulled.map_err(|error| LoadError::Unavailable(error.to_string()))?;
        let origin = Origin::Registry { digest: pulled.digest.clone(), checked: Arc::new(Mutex::new(Instant::now())) };
        Ok(Loaded { component: pulled.wasm, digest: pulled.digest, origin })
    }

    /// Whether a file was rewritten since the last look, or a tag with `poll` is due for a look and has moved or cannot be found.
    pub async fn has_moved(&self, artifact: &Artifact, origin: &Origin) -> bool {
        match (artifact.location(), origin) {
            (Ok(Location::File(path)), Origin::File(seen)) => {
                let stamp = reconcilers::stamp(&path);
                std::mem::replace(&mut *seen.lock(), stamp) != stamp
            }
            (Ok(Location::Registry(reference)), Origin::Registry { digest, checked }) => {
                if reference.digest().is_some() || artifact.poll.is_none_or(|poll| checked.lock().elapsed() < poll.0) {
                    return false;
                }
                *checked.lock() = Instant::now();
                let Ok(credentials) = self.credentials(artifact, &reference).await else { return true };
                self.registry
                    .resolve(&reference, &credentials)
                    .await
                    .map_or_else(|error| !error.is_outage(), |found| found != *digest)
            }
            _ => true,
        }
    }

    async fn credentials(&self, artifact: &Artifact, reference: &Reference) -> Result<Credentials, LoadError> {
        match (&self.login, &artifact.pull_secret) {
            (Login::User(_), _) => {
                Credentials::of_user(reference).map_err(|error| LoadError::Unavailable(error.to_string()))
            }
            (Login::Secrets(_), None) => Ok(Credentials::Anonymous),
            // Read for every pull, so that a rotated password needs no restart.
            (Login::Secrets(connection), Some(secret)) => {
                pull_secret(connection, secret, reference).await.map_err(|cause| {
                    LoadError::Unavailable(format!("the pull Secret {}/{}: {cause}", secret.namespace, secret.name))
                })
            }
        }
    }
}

impl Policy {
    pub fn check(&self, artifact: &Artifact) -> Result<(), LoadError> {
        if self.require_signatures && artifact.verify.is_none() {
            let cause = "this host runs with --require-signatures; sign it, and give the key in verify.publicKeys";
            return Err(LoadError::Unavailable(format!("{}: {cause}", artifact.source)));
        }
        let Ok(Location::Registry(reference)) = artifact.location() else { return Ok(()) };
        let names = [reference.registry().to_owned(), format!("{}/{}", reference.registry(), reference.repository())];
        // A glob with no path is for the host alone, or `*.example.com` would match `other.test/a.example.com`.
        let allows = |glob: &String| match glob.split_once('/') {
            Some((host, _)) => WildMatch::new(host).matches(&names[0]) && WildMatch::new(glob).matches(&names[1]),
            None => WildMatch::new(glob).matches(&names[0]),
        };
        if self.registries.is_empty() || self.registries.iter().any(allows) {
            return Ok(());
        }
        Err(LoadError::Unavailable(format!(
            "{reference} is outside this host's --allow-registry: {}",
            self.registries.join(", ")
        )))
    }
}

async fn pull_secret(
    connection: &Connection,
    name: &NamespacedName,
    reference: &Reference,
) -> Result<Credentials, String> {
    let secrets = Resource::guess(&Kind::new("v1", "Secret"));
    let secret =
        connection.get(Address::new(&secrets, &name.namespace, &name.name)).await.map_err(|error| error.to_string())?;
    let secret = secret.ok_or("it does not exist")?;
    let config = BASE64_STANDARD
        .decode(json::text(&secret["data"][".dockerconfigjson"]))
        .ok()
        .filter(|config| !config.is_empty());
    let config =
        config.ok_or("it has no key .dockerconfigjson; make it with `kubectl create secret docker-registry`")?;
    Credentials::from_docker_config(&config, reference).map_err(|error| error.to_string())
}

pub async fn read_file(path: &std::path::Path) -> Result<Loaded<Vec<u8>>, LoadError> {
    let failed = |cause: String| LoadError::Unavailable(format!("{}: {cause}", path.display()));
    let stamp = reconcilers::stamp(path);
    if stamp.is_some_and(|(_, size)| size > MAX_ARTIFACT_BYTES) {
        return Err(failed(format!(
            "is larger than the artifact limit of {}",
            wasmop_model::reconciler::Size(MAX_ARTIFACT_BYTES)
        )));
    }
    let wasm = tokio::fs::read(path).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => failed(format!("{error}; correct the path, or make it with `wasmop build`")),
        _ => failed(error.to_string()),
    })?;
    Ok(Loaded { digest: wasmop_model::oci::sha256(&wasm), component: wasm, origin: Origin::file(stamp) })
}

fn explain(artifact: &Artifact, error: CompileError) -> LoadError {
    LoadError::Invalid(format!("{}: {error}", artifact.source))
}
