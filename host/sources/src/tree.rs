//! A read-only tree of files, and how paths and symbolic links resolve in it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::error::excerpt;
use crate::{Error, limits};

pub(crate) mod archive;
mod directory;
pub(crate) mod joined;
pub(crate) mod snapshot;

use joined::Joined;
use snapshot::{Index, Node, Writer};

/// The files of a commit, chart or artifact. Paths are relative to the root and cannot leave it.
///
/// It holds its file open, so it stays readable after the cache evicts it.
pub struct Tree {
    pub(crate) content: Content,
    pub(crate) index: Index,
}

/// The files' bytes, one after another.
pub(crate) enum Content {
    File(File),
    Memory(Vec<u8>),
    /// They are in other trees, and so are the nodes.
    Joined(Joined),
}

/// A file or folder in a [`Tree`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the folder that was listed.
    pub path: String,
    /// What it is.
    pub kind: EntryKind,
}

/// What a path names, after following symbolic links inside the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A file.
    File,
    /// A folder.
    Directory,
    /// A symbolic link that leaves the tree.
    OutsideLink,
    /// A symbolic link to nothing, or one of a loop.
    BrokenLink,
    /// In a listing, a git submodule whose content is not known, or a symbolic link into one.
    Submodule,
}

impl Tree {
    /// A copy of a local directory as it is now, without `.git`.
    pub fn from_directory(root: &Path) -> Result<Self, Error> {
        directory::copy(root)
    }

    /// These paths and contents, in memory. `origin` names them in errors.
    pub fn from_files(origin: &str, files: &[(&str, &[u8])]) -> Result<Self, Error> {
        let mut writer = Writer::in_memory(origin.into(), files.iter().map(|(_, content)| content.len()).sum());
        for &(path, content) in files {
            if path.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
                return Err(Error::OutsidePath { path: excerpt(path) });
            }
            let node = writer.store(content)?;
            writer.add(path, node)?;
        }
        Ok(writer.finish())
    }

    /// The size of the files together.
    pub fn size(&self) -> u64 {
        self.index.bytes
    }

    /// The same for two trees exactly when their readable content is the same.
    pub fn id(&self) -> &str {
        &self.index.id
    }

    /// What `path` names, if anything.
    pub fn kind_of(&self, path: &str) -> Option<EntryKind> {
        kind(self.locate(path).map(|(_, node)| node))
    }

    /// Whether anything has looked inside a submodule that could not be read.
    pub fn has_missed(&self) -> bool {
        matches!(&self.content, Content::Joined(joined) if joined.missed().is_some())
    }

    /// Why that submodule could not be read. [`has_missed`](Self::has_missed) is false afterwards.
    pub fn take_missed(&self) -> Option<Error> {
        match &self.content {
            Content::Joined(joined) => joined.missed().take(),
            _ => None,
        }
    }

    /// The path with every symbolic link resolved, if it names a file or folder. The root is `""`.
    pub fn real_path(&self, path: &str) -> Option<String> {
        self.locate(path).ok().map(|(real, _)| real)
    }

    /// What a folder holds, sorted by path. Linked folders are not descended into.
    pub fn entries(&self, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error> {
        let prefix = match self.locate(folder)? {
            (real, Node::Directory) => join(&real, ""),
            (real, Node::Submodule) => return Err(self.explain(Error::Submodule { path: real })),
            _ => return Err(Error::NotAFolder { path: folder.into() }),
        };
        let inside = match &self.content {
            Content::Joined(joined) => joined.inside(&prefix, recursive),
            _ => self.inside(&prefix, recursive),
        };
        let entry = |(path, node): (String, &Node)| Entry {
            kind: match node {
                Node::File { .. } | Node::Oversized => EntryKind::File,
                Node::Directory => EntryKind::Directory,
                Node::Submodule => EntryKind::Submodule,
                Node::Link(_) => match self.walk(&mut String::new(), &format!("{prefix}{path}"), &mut 0) {
                    // It is not known to be broken.
                    Err(Error::Submodule { .. }) => EntryKind::Submodule,
                    found => kind(found).unwrap_or(EntryKind::BrokenLink),
                },
            },
            path,
        };
        Ok(inside.into_iter().map(entry).collect())
    }

    /// A file's content.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        let (real, offset, length) = match self.locate(path)? {
            (real, &Node::File { offset, length }) => (real, offset, length as usize),
            (_, Node::Oversized) => return Err(Error::FileTooLarge { path: path.into() }),
            _ => return Err(Error::NotAFile { path: path.into() }),
        };
        match &self.content {
            Content::File(file) => {
                let mut content = vec![0; length];
                file.read_exact_at(&mut content, offset).map_err(Error::cache)?;
                Ok(content)
            }
            Content::Memory(all) => Ok(all[offset as usize..][..length].to_vec()),
            Content::Joined(joined) => {
                let (part, rest) = joined.holding(&real);
                part.read(rest)
            }
        }
    }

    /// Its own nodes under a prefix, which is empty or ends with a slash, by the rest of their paths.
    fn inside(&self, prefix: &str, recursive: bool) -> Vec<(String, &Node)> {
        let from = self.index.nodes.range(prefix.to_owned()..);
        from.map_while(|(path, node)| Some((path.strip_prefix(prefix)?, node)))
            .filter(|(relative, _)| recursive || !relative.contains('/'))
            .map(|(relative, node)| (relative.into(), node))
            .collect()
    }

    fn node(&self, real: &str) -> Option<&Node> {
        match &self.content {
            Content::Joined(joined) => joined.node(real),
            _ => self.index.nodes.get(real),
        }
    }

    /// The real path and its node, which is never a link.
    fn locate(&self, path: &str) -> Result<(String, &Node), Error> {
        let mut real = String::new();
        let node = self.walk(&mut real, path, &mut 0).map_err(|error| self.explain(error))?;
        Ok((real, node))
    }

    fn explain(&self, error: Error) -> Error {
        match (&self.content, error) {
            (Content::Joined(joined), Error::Submodule { path }) => joined.miss(path),
            (_, error) => error,
        }
    }

    /// Moves `at`, a real folder, along `path` as a file system would.
    fn walk(&self, at: &mut String, path: &str, followed: &mut usize) -> Result<&Node, Error> {
        let missing = || Error::NoPath { path: path.into() };
        let mut node = &Node::Directory;
        let mut segments = path.split('/').filter(|segment| !matches!(*segment, "" | ".")).peekable();
        while let Some(segment) = segments.next() {
            match node {
                Node::Directory => {}
                Node::Submodule => return Err(Error::Submodule { path: at.clone() }),
                _ => return Err(missing()),
            }
            if segment == ".." {
                if at.is_empty() {
                    return Err(Error::OutsidePath { path: path.into() });
                }
                at.truncate(at.rfind('/').unwrap_or(0));
                continue;
            }
            let next = join(at, segment);
            node = self.node(&next).ok_or_else(missing)?;
            let Node::Link(target) = node else {
                *at = next;
                continue;
            };
            *followed += 1;
            if target.starts_with('/') {
                return Err(Error::OutsideLink { link: next });
            }
            if target.is_empty() || *followed > limits::LINKS_FOLLOWED {
                return Err(Error::BrokenLink { link: next });
            }
            node = self.walk(at, target, followed).map_err(|error| match error {
                Error::OutsidePath { .. } => Error::OutsideLink { link: next },
                Error::NoPath { .. } | Error::BrokenLink { .. } if segments.peek().is_some() => missing(),
                Error::NoPath { .. } => Error::BrokenLink { link: next },
                other => other,
            })?;
        }
        Ok(node)
    }
}

fn kind(found: Result<&Node, Error>) -> Option<EntryKind> {
    match found {
        Ok(Node::Directory | Node::Submodule) => Some(EntryKind::Directory),
        Ok(_) => Some(EntryKind::File),
        Err(Error::OutsideLink { .. }) => Some(EntryKind::OutsideLink),
        Err(Error::BrokenLink { .. }) => Some(EntryKind::BrokenLink),
        Err(_) => None,
    }
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::EntryKind::*;
    use super::*;

    fn directory(files: &[&str], links: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, file).unwrap();
        }
        for (link, target) in links {
            symlink(target, root.path().join(link)).unwrap();
        }
        root
    }

    fn sample() -> (tempfile::TempDir, Tree) {
        let root = directory(
            &["a/b/c", "a/d", "a-z", "e", ".git/config"],
            &[("deep", "a/b"), ("a/up", "../e"), ("out", "../x"), ("abs", "/x"), ("gone", "x"), ("loop", "loop")],
        );
        let tree = Tree::from_directory(root.path()).unwrap();
        (root, tree)
    }

    #[test]
    fn a_listing_is_sorted_says_where_links_lead_and_does_not_enter_them() {
        let (_, tree) = sample();
        let list = |folder, recursive| -> Vec<_> {
            let entries = tree.entries(folder, recursive).unwrap();
            entries.iter().map(|entry| format!("{} {:?}", entry.path, entry.kind)).collect()
        };
        assert_eq!(
            list("", true).join(", "),
            "a Directory, a-z File, a/b Directory, a/b/c File, a/d File, a/up File, abs OutsideLink, \
             deep Directory, e File, gone BrokenLink, loop BrokenLink, out OutsideLink"
        );
        assert_eq!(list("./a/", false), ["b Directory", "d File", "up File"]);
        assert_eq!(list("deep", false), ["c File"]);
    }

    #[test]
    fn nothing_outside_the_tree_can_be_named() {
        let (_, tree) = sample();
        assert!(matches!(tree.read("a/../../e"), Err(Error::OutsidePath { .. })));
        assert_eq!(tree.read("out/y"), Err(Error::OutsideLink { link: "out".into() }));
        assert_eq!(tree.kind_of("abs"), Some(OutsideLink));
        assert_eq!(tree.kind_of(".."), None);
        assert_eq!(tree.kind_of("gone/y"), None);
    }

    #[test]
    fn every_short_path_reads_as_it_does_on_the_file_system() {
        let (root, tree) = sample();
        let root = root.path().canonicalize().unwrap();
        let segments = ["a", "b", "c", "d", "e", "up", "deep", "gone", "loop", ".."];
        for number in 0..10_000 {
            let length = number.to_string().len() as u32;
            let parts = (0..length).map(|place| segments[number / 10_usize.pow(place) % 10]);
            let path = parts.collect::<Vec<_>>().join("/");
            if matches!(tree.read(&path), Err(Error::OutsidePath { .. })) {
                continue;
            }
            let real = root.join(&path).canonicalize().ok();
            assert_eq!(tree.real_path(&path).map(|real| root.join(real)), real, "{path}");
            assert_eq!(tree.read(&path).ok(), fs::read(root.join(&path)).ok(), "{path}");
        }
    }

    #[test]
    fn the_id_follows_names_content_and_links() {
        let id = |root: &tempfile::TempDir| Tree::from_directory(root.path()).unwrap().id().to_owned();
        let first = directory(&["a", "b"], &[("l", "a")]);
        assert_eq!(id(&first), id(&directory(&["b", "a"], &[("l", "a")])));
        assert_ne!(id(&first), id(&directory(&["a", "b"], &[("l", "b")])));
        assert_ne!(id(&first), id(&directory(&["a", "b"], &[("m", "a")])));
        let before = id(&first);
        fs::write(first.path().join("a"), "c").unwrap();
        assert_ne!(id(&first), before);
    }

    #[test]
    fn a_file_over_the_limit_is_listed_but_not_read() {
        let root = directory(&["small"], &[]);
        fs::File::create(root.path().join("big")).unwrap().set_len(limits::FILE_BYTES + 1).unwrap();
        let tree = Tree::from_directory(root.path()).unwrap();
        assert_eq!(tree.kind_of("big"), Some(File));
        assert!(matches!(tree.read("big"), Err(Error::FileTooLarge { .. })));
        assert_eq!(tree.read("small").unwrap(), b"small");
    }
}
