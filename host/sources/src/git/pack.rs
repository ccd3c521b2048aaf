//! Turns a fetched pack into a tree. It blocks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use gix::ObjectId;
use gix::hash::Kind::Sha1;
use gix::hash::Prefix;
use gix::objs::tree::EntryKind;
use gix::objs::{self, CommitRefIter, TagRefIter, TreeRefIter};
use gix::odb::pack::{self, Bundle};
use gix::progress::Discard;

use super::no_commit;
use super::protocol::{cause, unusable};
use crate::tree::join;
use crate::tree::snapshot::{Node, Writer};
use crate::{Error, limits};

struct Objects<'a> {
    url: String,
    bundle: Bundle,
    inflate: gix::zlib::Inflate,
    buffer: Vec<u8>,
    stop: &'a AtomicBool,
}

/// Writes the files of the commit with these leading digits, and gives its full name.
pub fn unpack(
    mut file: File,
    digits: &str,
    scratch: &Path,
    stop: &AtomicBool,
    writer: &mut Writer,
) -> Result<String, Error> {
    let url = writer.origin.clone();
    file.rewind().map_err(Error::cache)?;
    let options = pack::bundle::write::Options {
        thread_limit: Some(1),
        alloc_limit_bytes: Some(limits::GIT_OBJECT_BYTES as usize),
        ..Default::default()
    };
    let no_bases = None::<objs::find::Never>;
    let bundle = Bundle::write_to_directory(
        &mut BufReader::new(file),
        Some(scratch),
        &mut Discard,
        stop,
        no_bases,
        Sha1,
        options,
    )
    .and_then(|written| written.to_bundle().transpose())
    .map_err(|error| match error.is_resource_exhausted() {
        true => Error::too_large(&url, limits::GIT_OBJECT_BYTES, "for a git object"),
        false => unusable(&url, cause(&error)),
    })?
    .ok_or_else(|| no_commit(&url, digits))?;

    let mut objects = Objects { url, bundle, inflate: Default::default(), buffer: Vec::new(), stop };
    let (commit, tree) = objects.commit(digits)?;
    objects.write_tree(tree, writer)?;
    Ok(commit.to_string())
}

impl Objects<'_> {
    /// The commit and its tree.
    fn commit(&mut self, digits: &str) -> Result<(ObjectId, ObjectId), Error> {
        let prefix = Prefix::from_hex(digits).map_err(|_| no_commit(&self.url, digits))?;
        let mut candidates = 0..0;
        self.bundle.index.lookup_prefix(prefix, Some(&mut candidates));
        let mut commits = Vec::new();
        for candidate in candidates {
            let id = self.bundle.index.oid_at_index(candidate).to_owned();
            commits.extend(self.peel(id)?);
        }
        match commits[..] {
            [] => Err(no_commit(&self.url, digits)),
            [commit] => Ok(commit),
            _ => Err(Error::AmbiguousCommit { url: self.url.clone(), prefix: digits.into() }),
        }
    }

    fn peel(&mut self, mut id: ObjectId) -> Result<Option<(ObjectId, ObjectId)>, Error> {
        loop {
            let object = self.read(id)?;
            let (is_commit, next) = match object.kind {
                objs::Kind::Commit => (true, CommitRefIter::from_bytes(object.data, Sha1).tree_id()),
                objs::Kind::Tag => (false, TagRefIter::from_bytes(object.data, Sha1).target_id()),
                _ => return Ok(None),
            };
            let next = next.map_err(|error| unusable(&self.url, cause(&error)))?;
            if is_commit {
                return Ok(Some((id, next)));
            }
            id = next;
        }
    }

    fn write_tree(&mut self, root: ObjectId, writer: &mut Writer) -> Result<(), Error> {
        let url = self.url.clone();
        let mut stored = HashMap::<ObjectId, Node>::new();
        let mut folders = vec![(String::new(), root)];
        while let Some((folder, id)) = folders.pop() {
            let listing = self.read(id)?.data.to_owned();
            for entry in TreeRefIter::from_bytes(&listing, Sha1) {
                let entry = entry.map_err(|error| unusable(&url, cause(&error)))?;
                let (name, id) = (String::from_utf8_lossy(entry.filename), entry.oid.to_owned());
                if matches!(&*name, "" | "." | "..") || name.contains('/') {
                    return Err(unusable(&url, format!("the tree {id} has an invalid name")));
                }
                let path = join(&folder, &name);
                let node = match entry.mode.kind() {
                    EntryKind::Tree => {
                        folders.push((path.clone(), id));
                        Node::Directory
                    }
                    EntryKind::Commit => {
                        writer.submodules.insert(path.clone(), id.to_string());
                        Node::Submodule
                    }
                    EntryKind::Link => Node::Link(String::from_utf8_lossy(self.read(id)?.data).into()),
                    EntryKind::Blob | EntryKind::BlobExecutable => match stored.get(&id) {
                        Some(node) => node.clone(),
                        None => {
                            let node = writer.store(self.read(id)?.data)?;
                            stored.insert(id, node.clone());
                            node
                        }
                    },
                };
                writer.add(&path, node)?;
            }
        }
        Ok(())
    }

    fn read(&mut self, id: ObjectId) -> Result<objs::Data<'_>, Error> {
        if self.stop.load(Ordering::Relaxed) {
            return Err(Error::Interrupted { cause: "its time ran out".into() });
        }
        match self.bundle.find(&id, &mut self.buffer, &mut self.inflate, &mut pack::cache::Never) {
            Ok(Some((object, _))) => Ok(object),
            Ok(None) => Err(unusable(&self.url, format!("the pack lacks the object {id}"))),
            Err(error) => Err(unusable(&self.url, cause(&error))),
        }
    }
}
