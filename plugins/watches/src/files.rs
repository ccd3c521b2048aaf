use wasmop_sdk::{EntryKind, Tree};

/// A project's files. Paths start at its root and have `/` between segments.
pub trait Files {
    /// None if there is no such file.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The sorted paths, from the root, of all files at any depth below a folder. Empty if there is no such folder.
    fn list(&self, folder: &str) -> Vec<String>;
}

impl Files for Tree {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        Tree::read(self, path).ok()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let files = self.entries(folder, true).into_iter().flatten().filter(|entry| entry.kind == EntryKind::File);
        files.map(|entry| if folder.is_empty() { entry.path } else { format!("{folder}/{}", entry.path) }).collect()
    }
}

/// Paths with their text, for tests.
impl Files for Vec<(&str, &str)> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.iter().rfind(|(name, _)| *name == path).map(|(_, text)| text.as_bytes().to_vec())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let is_below = |path: &&str| folder.is_empty() || path.starts_with(&format!("{folder}/"));
        let mut paths: Vec<String> = self.iter().map(|(path, _)| *path).filter(is_below).map(Into::into).collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

/// The file or folder of the project that a path in `watches.yaml` means. The project's root is `""`.
///
/// An absolute path, such as `/opt/helm/helm-charts/cache` or `${HOME}/roles/cache`, is one in the operator's
/// image. It means the longest ending of it that the project has.
pub fn locate(files: &dyn Files, written: &str) -> Option<String> {
    let mut segments = Vec::new();
    for segment in written.split('/') {
        match segment {
            "" | "." => {}
            ".." => segments.truncate(segments.len().checked_sub(1)?),
            name => segments.push(name),
        }
    }
    let endings = if written.starts_with(['/', '$', '~']) { segments.len() } else { 1 };
    (0..endings)
        .map(|skipped| segments[skipped..].join("/"))
        .find(|path| files.read(path).is_some() || !files.list(path).is_empty())
}
