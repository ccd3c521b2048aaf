use crate::Artifact;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use oci_client::manifest::{OciDescriptor, OciImageManifest, OciManifest};

use crate::last_pull::{LastPull, blob_key};
use crate::layout::{self, Package};
use crate::repository::Repository;
use crate::session::Access;
use crate::{
    Cache, Credentials, Error, MAX_ARTIFACT_BYTES, Progress, PublicKey, Reference, Settings, blocking, cosign, sha256,
};

/// The way to every registry. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Registry {
    settings: Arc<Settings>,
    cache: Cache,
}

impl Registry {
    /// Reads and connects to nothing yet.
    pub fn new(settings: Settings, cache: Cache) -> Self {
        Self { settings: Arc::new(settings), cache }
    }

    /// Fetches a Wasm artifact. With `keys`, the file is not even downloaded unless one of them
    /// signed it. The registry is always asked for the manifest; the file may come from the cache.
    pub async fn pull(
        &self,
        reference: &Reference,
        credentials: &Credentials,
        keys: &[PublicKey],
        progress: Progress,
    ) -> Result<Artifact, Error> {
        let mut repository = self.open(reference, credentials, Access::Pull).await?;
        let (digest, manifest) = image_manifest(&mut repository, reference).await?;
        let signer = match keys {
            [] => None,
            keys => Some(cosign::verify(&mut repository, reference, &digest, keys).await?),
        };
        let layer = layout::wasm_layer(&manifest, reference)?;
        let wasm = self.cached_blob(&mut repository, reference, layer, MAX_ARTIFACT_BYTES, &progress).await?;
        layout::check_content(layer, &wasm, reference)?;
        let artifact = Artifact { digest, wasm, layer_digest: layer.digest.clone() };
        let last_pull = LastPull::new(&self.cache, reference, credentials);
        Ok(blocking(move || {
            warn_if_uncached(last_pull.save(&artifact, signer.as_ref()));
            artifact
        })
        .await)
    }

    /// The digest of the manifest that `reference` stands for now.
    pub async fn resolve(&self, reference: &Reference, credentials: &Credentials) -> Result<String, Error> {
        let mut repository = self.open(reference, credentials, Access::Pull).await?;
        repository.manifest_digest(reference.version()).await
    }

    /// What the last successful [`pull`](Self::pull) of exactly this reference gave under the same
    /// user name, with no network. With `keys`, the last that one of them verified.
    pub async fn pull_cached(
        &self,
        reference: &Reference,
        credentials: &Credentials,
        keys: &[PublicKey],
    ) -> Option<Artifact> {
        let (last_pull, keys) = (LastPull::new(&self.cache, reference, credentials), keys.to_vec());
        blocking(move || last_pull.load(&keys)).await
    }

    /// Publishes a component in the CNCF Wasm layout and returns the manifest's digest, which is the
    /// same whenever and wherever the same file is pushed.
    pub async fn push(
        &self,
        reference: &Reference,
        credentials: &Credentials,
        wasm: Vec<u8>,
        imports: Vec<String>,
        exports: Vec<String>,
        progress: Progress,
    ) -> Result<String, Error> {
        if reference.digest().is_some() {
            return Err(Error::PushToDigest { reference: reference.to_string() });
        }
        if wasm.len() as u64 > MAX_ARTIFACT_BYTES {
            return Err(Error::TooLarge { subject: format!("the file for {reference}"), limit: MAX_ARTIFACT_BYTES });
        }
        let (package, wasm) = blocking(move || (Package::new(&wasm, imports, exports), Bytes::from(wasm))).await;
        let mut repository = self.open(reference, credentials, Access::Push).await?;
        // The small blob goes first, so that a refusal comes before the long upload.
        repository.put_blob(&sha256(&package.config), package.config.into(), &None).await?;
        repository.put_blob(&package.layer_digest, wasm, &progress).await?;
        repository.put_manifest(reference.version(), package.manifest.into()).await
    }

    /// Every tag of the reference's repository.
    pub async fn tags(&self, reference: &Reference, credentials: &Credentials) -> Result<Vec<String>, Error> {
        self.open(reference, credentials, Access::Pull).await?.tags().await
    }

    /// The manifest's digest and the first layer that has one of `media_types`, the earlier types
    /// being preferred.
    pub async fn pull_layer(
        &self,
        reference: &Reference,
        credentials: &Credentials,
        media_types: &[&str],
        max_bytes: u64,
    ) -> Result<(String, Vec<u8>), Error> {
        let mut repository = self.open(reference, credentials, Access::Pull).await?;
        let (digest, manifest) = image_manifest(&mut repository, reference).await?;
        let layer =
            media_types.iter().find_map(|wanted| manifest.layers.iter().find(|layer| layer.media_type == *wanted));
        let layer = layer.ok_or_else(|| Error::NoLayer {
            reference: reference.to_string(),
            wanted: media_types.join(" or "),
            found: layout::layer_types(&manifest),
        })?;
        let content = self.cached_blob(&mut repository, reference, layer, max_bytes, &None).await?;
        Ok((digest, content))
    }

    async fn open(
        &self,
        reference: &Reference,
        credentials: &Credentials,
        access: Access,
    ) -> Result<Repository, Error> {
        Repository::open(&self.settings, reference, credentials, access).await
    }

    async fn cached_blob(
        &self,
        repository: &mut Repository,
        reference: &Reference,
        layer: &OciDescriptor,
        max_bytes: u64,
        progress: &Progress,
    ) -> Result<Vec<u8>, Error> {
        let size = repository.checked_size(layer, max_bytes)?;
        let entry = (self.cache.clone(), blob_key(reference, &layer.digest));
        let (cache, key) = entry.clone();
        if let Some(content) = blocking(move || cache.read(&key)).await.filter(|content| content.len() as u64 <= size) {
            return Ok(content);
        }
        let content = repository.blob(layer, max_bytes, progress).await?;
        let (cache, key) = entry;
        Ok(blocking(move || {
            warn_if_uncached(cache.put(&key, &content));
            content
        })
        .await)
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Artifact({}, {} bytes)", self.digest, self.wasm.len())
    }
}

async fn image_manifest(
    repository: &mut Repository,
    reference: &Reference,
) -> Result<(String, OciImageManifest), Error> {
    match repository.manifest(reference.version()).await? {
        (digest, OciManifest::Image(manifest)) => Ok((digest, manifest)),
        (_, OciManifest::ImageIndex(_)) => Err(Error::Index { reference: reference.to_string() }),
    }
}

/// A full disk costs the next start a download; it need not fail this pull.
fn warn_if_uncached<T>(stored: Result<T, Error>) {
    if let Err(cause) = stored {
        tracing::warn!(%cause, "a pulled artifact is not cached");
    }
}
