//! Trees on disk, within a bound. Its methods block.
//!
//! It is a cache of its own, so that a large repository cannot evict compiled plugins.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use tempfile::TempDir;
use wasmop_registry::Cache;

use crate::tree::{Content, snapshot};
use crate::{Error, Tree};

const SCRATCH_PREFIX: &str = "scratch-";
/// Far beyond the time that a fetch may take, so only a killed process leaves one so old.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub struct Store {
    dir: PathBuf,
    max_bytes: u64,
    cache: OnceLock<Cache>,
}

impl Store {
    pub fn new(dir: PathBuf, max_bytes: u64) -> Self {
        Self { dir, max_bytes, cache: OnceLock::new() }
    }

    pub fn get(&self, key: &str) -> Result<Option<Tree>, Error> {
        Ok(self.cache()?.get(key).and_then(|path| File::open(path).ok()).and_then(snapshot::read))
    }

    /// A tree that does not fit is still served, from its nameless file.
    pub fn put(&self, key: &str, tree: &mut Tree) {
        let Content::File(file) = &tree.content else { return };
        let stored = self.cache().and_then(|cache| {
            let path = cache.put_file(key, file)?;
            File::open(path).map_err(Error::cache)
        });
        match stored.map(snapshot::read) {
            Ok(Some(cached)) => *tree = cached,
            Ok(None) => {}
            Err(cause) => tracing::warn!(%cause, "a fetched source is not cached"),
        }
    }

    /// A file with no name, which goes when it is closed.
    pub fn scratch_file(&self) -> Result<File, Error> {
        fs::create_dir_all(&self.dir).and_then(|()| tempfile::tempfile_in(&self.dir)).map_err(Error::cache)
    }

    pub fn scratch_directory(&self) -> Result<TempDir, Error> {
        TempDir::with_prefix_in(SCRATCH_PREFIX, &self.dir).map_err(Error::cache)
    }

    fn cache(&self) -> Result<&Cache, Error> {
        if let Some(cache) = self.cache.get() {
            return Ok(cache);
        }
        let cache = Cache::open(&self.dir, self.max_bytes)?;
        for entry in fs::read_dir(&self.dir).map_err(Error::cache)?.flatten() {
            let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) && age > Some(ABANDONED_AFTER) {
                // Another process may be at it too.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(self.cache.get_or_init(|| cache))
    }
}
