//! A tree stored as one file: the files' bytes, a JSON index, the index's offset, and a version mark.
//!
//! Names never touch the file system, so a source's paths and links cannot reach the host's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use ring::digest::{Context, Digest, SHA256, digest};
use serde::{Deserialize, Serialize};

use super::Content;
use crate::{Error, Tree, limits};

const MARK: &[u8; 16] = b"\nwasmop-tree v1\n";

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pub id: String,
    /// The full commit, where an abbreviation was asked for.
    pub revision: String,
    /// The further URLs that it took to fetch this.
    pub visited: Vec<String>,
    /// The size of the files together.
    pub bytes: u64,
    pub nodes: BTreeMap<String, Node>,
    /// The commit of each submodule, by its path. The first release did not store them.
    #[serde(default)]
    pub submodules: Option<BTreeMap<String, String>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File { offset: u64, length: u32 },
    Oversized,
    Directory,
    Submodule,
    Link(String),
}

/// Builds a snapshot, within the limits on size and count.
pub struct Writer<Output = BufWriter<File>> {
    /// Names the source in errors.
    pub origin: String,
    /// The commit of each submodule, by its path.
    pub submodules: BTreeMap<String, String>,
    file: Output,
    nodes: BTreeMap<String, Node>,
    /// The digest of the content at each offset and length.
    digests: BTreeMap<(u64, u32), Digest>,
    bytes: u64,
    added: usize,
    names_bytes: u64,
}

impl Writer {
    pub fn new(file: File, origin: String) -> Self {
        Self::to(BufWriter::new(file), origin)
    }

    pub fn finish(mut self, revision: String, visited: Vec<String>) -> Result<Tree, Error> {
        let id = self.id();
        let index =
            Index { id, revision, visited, bytes: self.bytes, nodes: self.nodes, submodules: Some(self.submodules) };
        let write = || -> io::Result<File> {
            serde_json::to_writer(&mut self.file, &index)?;
            self.file.write_all(&index.bytes.to_le_bytes())?;
            self.file.write_all(MARK)?;
            Ok(self.file.into_inner()?)
        };
        Ok(Tree { content: Content::File(write().map_err(Error::cache)?), index })
    }
}

impl Writer<Vec<u8>> {
    pub fn in_memory(origin: String, size: usize) -> Self {
        Self::to(Vec::with_capacity(size), origin)
    }

    pub fn finish(self) -> Tree {
        let (id, (revision, visited)) = (self.id(), Default::default());
        let index =
            Index { id, revision, visited, bytes: self.bytes, nodes: self.nodes, submodules: Some(self.submodules) };
        Tree { content: Content::Memory(self.file), index }
    }
}

impl<Output: Write> Writer<Output> {
    fn to(file: Output, origin: String) -> Self {
        let (submodules, nodes, digests) = Default::default();
        Self { origin, submodules, file, nodes, digests, bytes: 0, added: 0, names_bytes: 0 }
    }

    /// Stores content, and gives the node to `add` at each path that has it.
    pub fn store(&mut self, content: &[u8]) -> Result<Node, Error> {
        if content.len() as u64 > limits::FILE_BYTES {
            return Ok(Node::Oversized);
        }
        let (offset, length) = (self.bytes, content.len() as u32);
        self.bytes += u64::from(length);
        if self.bytes > limits::UNPACKED_BYTES {
            return Err(Error::too_large(&self.origin, limits::UNPACKED_BYTES, "unpacked"));
        }
        self.file.write_all(content).map_err(Error::cache)?;
        self.digests.insert((offset, length), digest(&SHA256, content));
        Ok(Node::File { offset, length })
    }

    pub fn get(&self, path: &str) -> Option<&Node> {
        self.nodes.get(path)
    }

    /// Adds a node and the folders above it. `path` has no empty, `.` or `..` segment.
    pub fn add(&mut self, path: &str, node: Node) -> Result<(), Error> {
        self.insert(path, node)?;
        for (end, _) in path.rmatch_indices('/') {
            match self.nodes.get(&path[..end]) {
                Some(Node::Directory) => break,
                Some(_) => return Err(self.conflict(&path[..end])),
                None => self.insert(&path[..end], Node::Directory)?,
            }
        }
        Ok(())
    }

    fn insert(&mut self, path: &str, node: Node) -> Result<(), Error> {
        let target = if let Node::Link(target) = &node { target.len() } else { 0 };
        self.added += 1;
        self.names_bytes += (path.len() + target) as u64;
        let over = |limit| Err(Error::TooLarge { origin: self.origin.clone(), limit });
        if self.added > limits::ENTRIES {
            return over(format!("{} files and folders", limits::ENTRIES));
        }
        if path.len().max(target) > limits::PATH_BYTES {
            return over(format!("{} bytes for a path", limits::PATH_BYTES));
        }
        if self.names_bytes > limits::NAMES_BYTES {
            return Err(Error::too_large(&self.origin, limits::NAMES_BYTES, "of paths"));
        }
        let is_folder = node == Node::Directory;
        match self.nodes.insert(path.into(), node) {
            Some(old) if (old == Node::Directory) != is_folder => Err(self.conflict(path)),
            _ => Ok(()),
        }
    }

    fn conflict(&self, path: &str) -> Error {
        let cause = format!("{path:?} is both a folder and a file or link");
        Error::Archive { origin: self.origin.clone(), cause }
    }

    fn id(&self) -> String {
        let mut all = Context::new(&SHA256);
        for (path, node) in &self.nodes {
            let (kind, detail): (&[u8], &[u8]) = match node {
                Node::File { offset, length } => (b"file", self.digests[&(*offset, *length)].as_ref()),
                Node::Oversized => (b"oversized", b""),
                Node::Directory => (b"directory", b""),
                Node::Submodule => (b"submodule", b""),
                Node::Link(target) => (b"link", target.as_bytes()),
            };
            for part in [path.as_bytes(), kind, detail] {
                all.update(&(part.len() as u64).to_le_bytes());
                all.update(part);
            }
        }
        hex::encode(all.finish())
    }
}

/// None for a file that is cut short or of another version.
pub fn read(file: File) -> Option<Tree> {
    let mut trailer = [0; 8 + MARK.len()];
    let end = file.metadata().ok()?.len().checked_sub(trailer.len() as u64)?;
    file.read_exact_at(&mut trailer, end).ok()?;
    let start = u64::from_le_bytes(trailer.strip_suffix(MARK)?.try_into().ok()?);
    let mut index = vec![0; usize::try_from(end.checked_sub(start)?).ok()?];
    file.read_exact_at(&mut index, start).ok()?;
    Some(Tree { content: Content::File(file), index: serde_json::from_slice(&index).ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writer() -> Writer {
        Writer::new(tempfile::tempfile().unwrap(), "sample".into())
    }

    #[test]
    fn a_snapshot_reads_back_whole_or_not_at_all() {
        let mut writer = writer();
        let node = writer.store(b"text").unwrap();
        writer.add("a/b", node).unwrap();
        let Content::File(file) = writer.finish(String::new(), Vec::new()).unwrap().content else { panic!() };
        assert_eq!(read(file.try_clone().unwrap()).unwrap().read("a/b").unwrap(), b"text");
        for length in (0..file.metadata().unwrap().len()).rev() {
            file.set_len(length).unwrap();
            assert!(read(file.try_clone().unwrap()).is_none());
        }
    }

    #[test]
    fn too_many_entries_are_refused() {
        let mut writer = writer();
        let refused = (0..).find(|n| writer.add(&n.to_string(), Node::Directory).is_err());
        assert_eq!(refused, Some(limits::ENTRIES));
    }

    #[test]
    fn nothing_can_be_stored_under_a_link() {
        let mut writer = writer();
        writer.add("a", Node::Link("b".into())).unwrap();
        assert!(matches!(writer.add("a/b/c", Node::Oversized), Err(Error::Archive { .. })));
    }
}
