//! `DIR/v1/<hash of key>` holds an entry's bytes and `<hash of key>.sum` its checksum, whose
//! modification time is the entry's last use. Writers hold `DIR/v1/lock` alone and readers share it.
//! Nothing is synced: what a crash leaves behind fails its checksum.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ring::digest::{Context, SHA256};
use wasmop_model::oci::sha256_hex;

use crate::Error;

const LAYOUT: &str = "v1";
const PRIVATE: u32 = 0o700;
const ENTRY_NAME_LEN: usize = 64;
/// Keeps the scan before each write quick.
const MAX_ENTRIES: usize = 10_000;
/// Charged for an entry's checksum file and directory entries.
const ENTRY_OVERHEAD: u64 = 4096;

/// A bounded store of files, which several processes of one user may share. Its methods block.
#[derive(Debug, Clone)]
pub struct Cache {
    dir: Arc<Path>,
    max_bytes: u64,
}

impl Cache {
    /// Creates the cache in `dir` if it is not there, and trims it to `max_bytes`.
    pub fn open(dir: &Path, max_bytes: u64) -> Result<Self, Error> {
        let cache = Self { dir: dir.join(LAYOUT).into(), max_bytes };
        let trimmed = cache.lock_for_writing().and_then(|_lock| cache.evict(max_bytes, MAX_ENTRIES));
        trimmed.map_err(|error| cache.unusable(&error))?;
        Ok(cache)
    }

    /// Stores `bytes`, evicting the least recently used entries to make room.
    ///
    /// The file returned holds exactly `bytes`. It may later be removed or replaced, but is never
    /// written to again, so a mapping of it stays valid.
    pub fn put(&self, key: &str, bytes: &[u8]) -> Result<PathBuf, Error> {
        self.store(key, bytes.len() as u64, io::Cursor::new(bytes))
    }

    /// Like `put`, with the whole content of `file`, which is streamed.
    pub fn put_file(&self, key: &str, file: &File) -> Result<PathBuf, Error> {
        let size = file.metadata().map_err(|error| self.unusable(&error))?.len();
        self.store(key, size, file)
    }

    /// The file stored under `key`, if its content is intact. A damaged entry is removed.
    pub fn get(&self, key: &str) -> Option<PathBuf> {
        self.intact(key, |path| Ok((checksum(key, File::open(path)?)?, path.to_owned())))
    }

    /// Like `get`, but checks the very bytes that it returns.
    pub(crate) fn read(&self, key: &str) -> Option<Vec<u8>> {
        self.intact(key, |path| {
            let bytes = fs::read(path)?;
            Ok((checksum(key, bytes.as_slice())?, bytes))
        })
    }

    fn store(&self, key: &str, size: u64, mut content: impl Read + Seek) -> Result<PathBuf, Error> {
        let room = self.max_bytes.checked_sub(size + ENTRY_OVERHEAD);
        let room = room.ok_or(Error::CacheTooSmall { size, limit: self.max_bytes })?;
        let path = self.path(key);
        let mut write = || {
            content.rewind()?;
            let sum = checksum(key, &mut content)?;
            content.rewind()?;
            let _lock = self.lock_for_writing()?;
            remove(&path)?;
            self.evict(room, MAX_ENTRIES - 1)?;
            let incoming = self.dir.join("incoming");
            io::copy(&mut content, &mut File::create_new(&incoming)?)?;
            fs::rename(&incoming, &path)?;
            fs::write(sum_path(&path), sum)?;
            mark_used(&path)
        };
        write().map_err(|error| self.unusable(&error))?;
        Ok(path)
    }

    fn intact<T>(&self, key: &str, load: impl FnOnce(&Path) -> io::Result<(String, T)>) -> Option<T> {
        let lock = self.lock_file().ok()?;
        lock.lock_shared().ok()?;
        let path = self.path(key);
        let (actual, value) = load(&path).ok()?;
        if fs::read(sum_path(&path)).is_ok_and(|stored| stored == actual.as_bytes()) {
            // An entry that cannot be marked is still good; it only goes sooner.
            mark_used(&path).ok();
            return Some(value);
        }
        tracing::warn!(path = %path.display(), "discarding a damaged cache entry");
        remove(&path).ok();
        None
    }

    fn path(&self, key: &str) -> PathBuf {
        self.dir.join(sha256_hex(key.as_bytes()))
    }

    /// The cache holds machine code, so whoever else can write to it could run code as this user.
    /// The directory is checked on every use, as a cleaner of /tmp may have removed it meanwhile.
    fn lock_file(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(PRIVATE).create(&self.dir)?;
        let dir = fs::metadata(&self.dir)?;
        if dir.uid() != tempfile::tempfile_in(&self.dir)?.metadata()?.uid() {
            return Err(io::Error::other("it belongs to another user"));
        }
        if dir.mode() & 0o777 != PRIVATE {
            fs::set_permissions(&self.dir, Permissions::from_mode(PRIVATE))?;
        }
        File::options().read(true).append(true).create(true).open(self.dir.join("lock"))
    }

    fn lock_for_writing(&self) -> io::Result<File> {
        let lock = self.lock_file()?;
        lock.lock()?;
        // Under the lock, a file being written can only be one that a killed process left.
        remove(&self.dir.join("incoming"))?;
        Ok(lock)
    }

    fn evict(&self, max_bytes: u64, max_entries: usize) -> io::Result<()> {
        let mut entries = Vec::new();
        for file in fs::read_dir(&self.dir)? {
            let file = file?;
            let path = file.path();
            if file.file_name().len() == ENTRY_NAME_LEN {
                let used = fs::metadata(sum_path(&path)).and_then(|sum| sum.modified()).ok();
                entries.push((used, file.metadata()?.len() + ENTRY_OVERHEAD, path));
            }
        }
        entries.sort_unstable();
        let mut kept_bytes = 0;
        for (newer_entries, (_, size, path)) in entries.iter().rev().enumerate() {
            kept_bytes += size;
            if kept_bytes > max_bytes || newer_entries >= max_entries {
                remove(path)?;
            }
        }
        Ok(())
    }

    fn unusable(&self, error: &io::Error) -> Error {
        Error::Cache { path: self.dir.to_path_buf(), cause: error.to_string() }
    }
}

fn sum_path(entry: &Path) -> PathBuf {
    entry.with_extension("sum")
}

fn mark_used(entry: &Path) -> io::Result<()> {
    File::open(sum_path(entry))?.set_modified(SystemTime::now())
}

fn remove(entry: &Path) -> io::Result<()> {
    for path in [&sum_path(entry), entry] {
        match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Covers the key too, so that an entry is worthless under another's name.
fn checksum(key: &str, mut content: impl Read) -> io::Result<String> {
    let mut hash = Context::new(&SHA256);
    hash.update(sha256_hex(key.as_bytes()).as_bytes());
    let mut buffer = vec![0; 64 << 10];
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finish())),
            read => hash.update(&buffer[..read]),
        }
    }
}
