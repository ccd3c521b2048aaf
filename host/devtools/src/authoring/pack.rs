//! Packing a folder's files with a plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wasmop_sandbox::packed::{self, MAX_FILES, MAX_SIZE};

use super::Error;
use super::selection::Place;

const MAX_DEPTH: usize = 64;

/// The files of a folder that are part of a plugin. Links are followed, and modes and dates are not kept.
pub struct Packing {
    root: PathBuf,
    output: Option<PathBuf>,
    files: BTreeMap<String, Vec<u8>>,
    size: u64,
    folders: usize,
    /// Left out, because they look like credentials.
    pub credentials: Vec<PathBuf>,
}

impl Packing {
    pub fn read(folder: &Path, output: Option<&Path>) -> Result<Self, Error> {
        let mut packing = Self {
            root: folder.canonicalize().map_err(Error::at(folder))?,
            output: output.and_then(|output| output.canonicalize().ok()),
            files: BTreeMap::new(),
            size: 0,
            folders: 0,
            credentials: Vec::new(),
        };
        let mut above = vec![packing.root.clone()];
        packing.add_folder(folder, "", &Place::top(folder), &mut above)?;
        Ok(packing)
    }

    pub fn with(&self, plugin: Vec<u8>) -> Vec<u8> {
        packed::pack(plugin, &self.files)
    }

    /// False for a file that has no packed files, such as a tool that lies in the folder.
    pub(super) fn differs_from(&self, built: Vec<u8>) -> bool {
        packed::has_files(&built) && self.with(built.clone()) != built
    }

    /// `above` holds the real paths of this folder and those that led to it.
    fn add_folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        place: &Place,
        above: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        self.folders += 1;
        if above.len() > MAX_DEPTH || self.folders > MAX_FILES {
            let problem = format!("it is past the limit of {MAX_FILES} folders, or {MAX_DEPTH} deep; move it out");
            return Err(Error::unfit(folder, problem));
        }
        let names = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(Error::at(folder))?;
        names.sort();
        for name in names {
            let on_disk = folder.join(&name);
            let name = name.to_str().ok_or_else(|| Error::unfit(&on_disk, "its name is not UTF-8; rename it"))?;
            let (path, is_folder) = (format!("{prefix}{name}"), on_disk.is_dir());
            if place.leaves_out(&path, is_folder) {
                continue;
            }
            let real = self.resolve(&on_disk)?;
            if above.contains(&real) {
                return Err(Error::unfit(&on_disk, "the link leads to a folder that holds it; remove it"));
            }
            if is_folder {
                above.push(real);
                self.add_folder(&on_disk, &format!("{path}/"), &place.enter(&on_disk, &path), above)?;
                above.pop();
            } else if real.is_file() && self.output.as_ref() != Some(&real) {
                self.add_file(&on_disk, path, place)?;
            }
        }
        Ok(())
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf, Error> {
        match path.canonicalize() {
            Ok(real) if real.starts_with(&self.root) => Ok(real),
            Ok(_) => Err(Error::unfit(path, "the link leaves the folder; put a copy in its place")),
            Err(_) if path.is_symlink() => Err(Error::unfit(path, "the link leads nowhere; remove it")),
            Err(cause) => Err(Error::at(path)(cause)),
        }
    }

    fn add_file(&mut self, on_disk: &Path, path: String, place: &Place) -> Result<(), Error> {
        let size = self.size + on_disk.metadata().map_err(Error::at(on_disk))?.len();
        if size > MAX_SIZE.0 || self.files.len() == MAX_FILES {
            let limit = format!("the limit of {MAX_FILES} files or {MAX_SIZE}");
            let problem = format!("with it, the files are over {limit}; move out what the plugin does not read");
            return Err(Error::unfit(on_disk, problem));
        }
        let content = std::fs::read(on_disk).map_err(Error::at(on_disk))?;
        if place.takes_for_credential(&path, &content) {
            self.credentials.push(on_disk.into());
        } else {
            self.size = size;
            self.files.insert(path, content);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            crate::authoring::embedded::write(&root.path().join(path), text.as_bytes()).unwrap();
        }
        root
    }

    fn packed(root: &tempfile::TempDir) -> Vec<String> {
        Packing::read(root.path(), Some(&root.path().join("out"))).unwrap().files.into_keys().collect()
    }

    #[test]
    fn a_project_is_packed_without_its_scaffolding_and_credentials() {
        let kept = [
            ("charts/a/.helmignore", "# notes\r\nprivate.yaml\r\n/ci/\r\ntemplates/*.bak\r\n"),
            ("charts/a/Chart.yaml", ""),
            ("charts/a/files/tls.key", ""),
            ("charts/a/templates/ci/deep.bak", ""),
            ("charts/a/templates/secret.yaml", "kind: Secret\n"),
            ("config/crd/a.yaml", ""),
            ("roles/docs/files/.env", ""),
            ("roles/docs/tasks/main.yml", ""),
            ("secret.yaml.j2", "kind: Secret\ndata: {{ data }}"),
            ("watches.yaml", ""),
        ];
        let credentials = [
            ("admin.conf", "current-context: a\n"),
            ("config/samples/login.yaml", "apiVersion: v1\r\nkind: Secret\r\n"),
            ("cosign.key", ""),
            ("server.pem", "-----BEGIN EC PRIVATE KEY-----"),
        ];
        let others = "out plugin.wasm .env .git/config bin/helm cases/a.yaml reconciler.yaml molecule/a \
            roles/docs/molecule/a roles/docs/tasks/.main.yml.swp charts/a/files/private.yaml charts/a/ci/a \
            charts/a/templates/a.bak";
        let others: Vec<_> = others.split(' ').map(|path| (path, "")).collect();
        let root = folder(&[&kept[..], &credentials, &others].concat());
        assert_eq!(packed(&root), kept.map(|(path, _)| path));
        let named = Packing::read(root.path(), None).unwrap().credentials;
        assert_eq!(named, credentials.map(|(path, _)| root.path().join(path)));
    }

    #[test]
    fn another_folder_keeps_the_names_that_a_project_would_lose() {
        assert_eq!(packed(&folder(&[("bin/a", ""), ("README.md", ""), (".env", "")])), ["README.md", "bin/a"]);
    }

    #[test]
    fn a_link_is_followed_only_inside_the_folder() {
        let (root, outside) = (folder(&[("a/b", "")]), folder(&[("c", "")]));
        symlink("a", root.path().join("same")).unwrap();
        assert_eq!(packed(&root), ["a/b", "same/b"]);
        for (target, cause) in [(outside.path(), "leaves"), (Path::new(".."), "holds it"), (Path::new("x"), "nowhere")]
        {
            let link = root.path().join("a/link");
            symlink(target, &link).unwrap();
            let error = Packing::read(root.path(), None).err().unwrap().to_string();
            assert!(error.contains("a/link") && error.contains(cause), "{error}");
            std::fs::remove_file(link).unwrap();
        }
    }

    #[test]
    fn the_file_that_passes_the_limit_is_named() {
        let root = folder(&[("a", "1")]);
        std::fs::File::create(root.path().join("big")).unwrap().set_len(MAX_SIZE.0).unwrap();
        let error = Packing::read(root.path(), None).err().unwrap().to_string();
        assert!(error.contains("big: with it") && error.contains("32Mi"), "{error}");
    }
}
