//! A commit's tree with those of its submodules in their places. Nothing is copied, and each part is cached by itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Content;
use super::snapshot::{Index, Node, Writer};
use crate::{Error, Tree, limits};

pub struct Joined {
    root: Arc<Tree>,
    /// By their paths from the root.
    submodules: BTreeMap<String, Arc<Tree>>,
    unread: BTreeMap<String, Error>,
    /// Of the root and the submodules together.
    size: Size,
    missed: Mutex<Option<Error>>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: u64,
    entries: usize,
    names_bytes: u64,
}

impl Joined {
    pub fn new(root: Arc<Tree>) -> Self {
        let (submodules, unread, missed) = Default::default();
        Self { size: Size::default().with("", &root), root, submodules, unread, missed }
    }

    /// Puts a submodule in its place, if the whole stays within the limits of a tree.
    pub fn add(&mut self, path: &str, tree: Arc<Tree>) -> Result<(), Error> {
        let (size, origin) = (self.size.with(path, &tree), "the source with its submodules");
        if size.bytes > limits::UNPACKED_BYTES {
            return Err(Error::too_large(origin, limits::UNPACKED_BYTES, "unpacked"));
        }
        if size.entries > limits::ENTRIES {
            return Err(Error::TooLarge {
                origin: origin.into(),
                limit: format!("{} files and folders", limits::ENTRIES),
            });
        }
        if size.names_bytes > limits::NAMES_BYTES {
            return Err(Error::too_large(origin, limits::NAMES_BYTES, "of paths"));
        }
        self.size = size;
        self.submodules.insert(path.into(), tree);
        Ok(())
    }

    pub fn leave_empty(&mut self, path: String) {
        self.submodules.insert(path, Arc::new(Writer::in_memory(String::new(), 0).finish()));
    }

    pub fn leave_unread(&mut self, path: String, cause: Error) {
        self.unread.insert(path, cause);
    }

    pub fn finish(self) -> Arc<Tree> {
        if self.submodules.is_empty() && self.unread.is_empty() {
            return self.root;
        }
        let ids: Vec<_> = self.submodules.iter().map(|(path, tree)| (path, tree.id())).collect();
        let id = wasmop_model::oci::sha256(serde_json::json!([self.root.id(), ids]).to_string().as_bytes());
        let index = Index { id: id.trim_start_matches("sha256:").into(), bytes: self.size.bytes, ..Index::default() };
        Arc::new(Tree { content: Content::Joined(self), index })
    }

    /// The innermost tree that has a node for a real path, and the path in it.
    pub(super) fn holding<'a>(&self, real: &'a str) -> (&Tree, &'a str) {
        let mut splits = real.rmatch_indices('/').map(|(end, _)| (&real[..end], &real[end + 1..]));
        let inner = splits.find_map(|(path, rest)| Some((&**self.submodules.get(path)?, rest)));
        inner.unwrap_or((&self.root, real))
    }

    pub(super) fn node(&self, real: &str) -> Option<&Node> {
        if self.submodules.contains_key(real) {
            return Some(&Node::Directory);
        }
        let (part, rest) = self.holding(real);
        part.index.nodes.get(rest)
    }

    /// As [`Tree::inside`], across the parts.
    pub(super) fn inside(&self, prefix: &str, recursive: bool) -> Vec<(String, &Node)> {
        let (part, rest) = self.holding(prefix);
        let mut found: BTreeMap<_, _> = part.inside(rest, recursive).into_iter().collect();
        // In this order, an outer submodule comes before those in it.
        for (path, tree) in &self.submodules {
            let Some(folder) = path.strip_prefix(prefix).filter(|folder| found.contains_key(*folder)) else { continue };
            found.insert(folder.into(), &Node::Directory);
            if recursive {
                found.extend(tree.index.nodes.iter().map(|(path, node)| (format!("{folder}/{path}"), node)));
            }
        }
        found.into_iter().collect()
    }

    /// Notes a look inside the submodule at this path, and says why it shows nothing.
    pub(super) fn miss(&self, path: String) -> Error {
        let error = match self.unread.get(&path) {
            Some(cause) => Error::UnreadSubmodule { path, cause: Box::new(cause.clone()) },
            None => Error::Submodule { path },
        };
        self.missed().get_or_insert_with(|| error.clone());
        error
    }

    pub(super) fn missed(&self) -> MutexGuard<'_, Option<Error>> {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Size {
    fn with(self, path: &str, tree: &Tree) -> Self {
        let names: usize = tree.index.nodes.keys().map(|name| path.len() + name.len()).sum();
        Self {
            bytes: self.bytes + tree.index.bytes,
            entries: self.entries + tree.index.nodes.len(),
            names_bytes: self.names_bytes + names as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    /// A path with no node is a file that holds its own name.
    fn tree(nodes: &[(&str, Option<Node>)]) -> Arc<Tree> {
        let mut writer = Writer::in_memory(String::new(), 0);
        for (path, node) in nodes {
            let node = node.clone().unwrap_or_else(|| writer.store(path.as_bytes()).unwrap());
            writer.add(path, node).unwrap();
        }
        Arc::new(writer.finish())
    }

    fn sample() -> Arc<Tree> {
        let (submodule, link) = (|| Some(Node::Submodule), |target: &str| Some(Node::Link(target.into())));
        let root = [("a/lib", submodule()), ("a/lib-z", None), ("gone", submodule()), ("in", link("gone/x"))];
        let mut joined = Joined::new(tree(&root));
        joined.add("a/lib", tree(&[("one", None), ("deep", submodule()), ("up", link("../lib-z"))])).unwrap();
        joined.add("a/lib/deep", tree(&[("two", None)])).unwrap();
        joined.leave_unread("gone".into(), Error::NoRepository { url: "there".into(), cause: "HTTP 404".into() });
        joined.finish()
    }

    #[test]
    fn the_parts_read_as_one_tree() {
        let tree = sample();
        let list = |folder, recursive| {
            let entries = tree.entries(folder, recursive).unwrap();
            entries.iter().map(|entry| format!("{} {:?}", entry.path, entry.kind)).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(
            list("a", true),
            "lib Directory, lib-z File, lib/deep Directory, lib/deep/two File, lib/one File, lib/up File"
        );
        assert_eq!(list("", false), "a Directory, gone Submodule, in Submodule");
        assert_eq!(list("a/lib", false), "deep Directory, one File, up File");
        assert_eq!(tree.read("a/lib/deep/../deep/two").unwrap(), b"two");
        assert_eq!(tree.read("a/lib/up").unwrap(), b"a/lib-z");
        assert!(!tree.has_missed());
    }

    #[test]
    fn what_is_inside_an_unread_submodule_is_never_absent() {
        let tree = sample();
        for error in
            [tree.entries("gone", false).unwrap_err(), tree.read("gone/x").unwrap_err(), tree.read("in").unwrap_err()]
        {
            assert_eq!(error.kind(), ErrorKind::Unavailable);
            assert!(error.to_string().contains(r#"submodule "gone" cannot be read: there was not found"#));
        }
        assert!(tree.take_missed().is_some() && !tree.has_missed());
        assert!(tree.kind_of("gone/x").is_none() && tree.has_missed());
    }

    #[test]
    fn the_limits_are_those_of_the_whole() {
        let half = || {
            let mut tree = Tree::from_files("", &[]).unwrap();
            tree.index.bytes = limits::UNPACKED_BYTES / 2;
            Arc::new(tree)
        };
        let mut joined = Joined::new(half());
        assert!(joined.add("a", half()).is_ok());
        assert!(matches!(joined.add("b", half()), Err(Error::TooLarge { .. })));
    }
}
