//! Who this process and its configuration are, and whether another on the same machine has died.
//!
//! Each process locks a file in the cache folder for as long as it lives. The kernel frees the lock however the process
//! ends, so its successor need not wait for a Lease to expire.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wasmop_model::json;

/// Long after its Lease has expired, a dead process's file is of no use.
const KEPT_FOR: Duration = Duration::from_hours(1);

pub struct Identity {
    /// Different for every process.
    pub id: String,
    /// For people: the machine or Pod, and the ID.
    pub name: String,
    folder: PathBuf,
    _lock: Option<File>,
}

/// In a Pod this is the Pod's name.
fn machine() -> String {
    let name = std::env::var("HOSTNAME").or_else(|_| fs::read_to_string("/proc/sys/kernel/hostname"));
    name.map_or_else(|_| "wasmop".into(), |name| name.trim().into())
}

/// What tells one host's configuration from another's in the same namespace, across restarts: the path, and the
/// election or else the machine. It errs toward telling them apart, since a wrong match releases another's parents.
pub fn config_id(path: &Path, election: Option<&str>) -> String {
    // Not the canonical path, which changes with every update of a mounted ConfigMap.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let machine = machine();
    let place = match election {
        Some(lease) => format!("lease {lease}"),
        None if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => format!("pods {}", workload_of(&machine)),
        None => format!("machine {machine}"),
    };
    json::short_hash(&format!("{place}\n{}", path.components().as_path().display()))
}

/// A Pod's name without the suffixes that a Deployment and its ReplicaSet make up.
fn workload_of(pod: &str) -> &str {
    fn strip(name: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<&str> {
        let (stem, suffix) = name.rsplit_once('-')?;
        let is_generated = suffix.chars().all(|letter| "bcdfghjklmnpqrstvwxz2456789".contains(letter));
        (is_generated && lengths.contains(&suffix.len())).then_some(stem)
    }
    strip(pod, 5..=5).map_or(pod, |replica_set| strip(replica_set, 6..=10).unwrap_or(replica_set))
}

impl Identity {
    pub fn new(cache: &Path) -> Self {
        let folder = cache.join("hosts");
        let (id, lock) = match lock(&folder) {
            Ok((id, file)) => (id, Some(file)),
            Err(error) => {
                tracing::debug!(%error, "if this process is killed, the next will wait for its Lease to expire");
                (format!("{:016x}", fastrand::u64(..)), None)
            }
        };
        Self { name: format!("{}_{id}", machine()), id, folder, _lock: lock }
    }

    /// False wherever there is doubt, as about a process on another machine.
    pub fn knows_dead(&self, id: &str) -> bool {
        let is_unlocked = || -> io::Result<bool> {
            let file = File::open(self.folder.join(id))?;
            Ok(id.ends_with(&inode_suffix(&file)?) && file.try_lock_shared().is_ok())
        };
        is_unlocked().unwrap_or(false)
    }

    /// Not at start-up, when an old file may be that of a predecessor whose Lease has yet to be found.
    fn remove_old_files(&self) {
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age = file.metadata().and_then(|about| about.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > KEPT_FOR) && self.knows_dead(&file.file_name().to_string_lossy()) {
                fs::remove_file(file.path()).ok();
            }
        }
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        fs::remove_file(self.folder.join(&self.id)).ok();
        self.remove_old_files();
    }
}

/// Gives the ID, which is the file's name.
fn lock(folder: &Path) -> io::Result<(String, File)> {
    fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    file.as_file().lock()?;
    let id = format!("{:08x}{}", fastrand::u32(..), inode_suffix(file.as_file())?);
    let file = file.persist_noclobber(folder.join(&id))?;
    Ok((id, file))
}

/// It tells the file from one in a copy of the folder, which has no lock though its process lives.
fn inode_suffix(file: &File) -> io::Result<String> {
    Ok(format!("{:08x}", file.metadata()?.ino() & 0xffff_ffff))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pods_of_one_workload_share_a_name_and_those_of_two_do_not() {
        for (pod, workload) in [
            ("wasmop-apps-7d9f8b6c54-x2x9k", "wasmop-apps"),
            ("wasmop-apps-x2x9k", "wasmop-apps"),
            ("wasmop-0", "wasmop-0"),
            ("wasmop-alpha", "wasmop-alpha"),
        ] {
            assert_eq!(workload_of(pod), workload);
        }
    }

    #[test]
    fn a_configuration_is_its_path_and_its_election() {
        let id = |path: &str, election| config_id(Path::new(path), election);
        assert_eq!(id("/etc/a/", None), id("/etc/./a", None));
        assert_ne!(id("/etc/a", None), id("/etc/b", None));
        assert_ne!(id("/etc/a", Some("one")), id("/etc/a", Some("two")));
    }

    #[test]
    fn only_a_process_that_left_its_own_file_unlocked_is_known_to_be_dead() {
        let (cache, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (us, folder) = (Identity::new(cache.path()), cache.path().join("hosts"));
        let (other, file) = lock(&folder).unwrap();
        assert!(!us.knows_dead(&other) && !us.knows_dead("stranger"));

        let clone = Identity::new(copy.path());
        fs::copy(folder.join(&other), copy.path().join("hosts").join(&other)).unwrap();
        assert!(!clone.knows_dead(&other));

        file.unlock().unwrap();
        assert!(us.knows_dead(&other));
    }
}
