//! The files that a tool sees: trees and single files at absolute paths.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmop_model::interface::{Entry, EntryKind};
use wasmop_sources::Tree;

pub enum Mounted {
    Tree(Arc<Tree>),
    File(Vec<u8>),
}

/// By the segments of the mount's path.
#[derive(Default)]
pub struct Mounts(BTreeMap<Vec<String>, Mounted>);

fn segments(path: &str) -> Vec<String> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name.to_owned()),
        }
    }
    segments
}

impl Mounts {
    pub fn insert(&mut self, path: &str, content: Mounted) -> Result<(), String> {
        if !path.starts_with('/') {
            return Err(format!("the mount `{path:.200}` must have an absolute path"));
        }
        self.0.insert(segments(path), content);
        Ok(())
    }

    /// The same for mounts with the same content at the same paths.
    pub fn identity(&self) -> String {
        let identity = |(path, content): (&Vec<String>, &Mounted)| match content {
            Mounted::Tree(tree) => format!("{path:?} tree {}\n", tree.id()),
            Mounted::File(bytes) => format!("{path:?} file {}\n", wasmop_model::oci::sha256(bytes)),
        };
        self.0.iter().map(identity).collect()
    }

    /// The innermost mount that holds a path: its own path, its content, and the rest of the path.
    fn holding(&self, path: &[String]) -> Option<(&[String], &Mounted, String)> {
        let (at, content) = (0..=path.len()).rev().find_map(|length| self.0.get_key_value(&path[..length]))?;
        Some((at, content, path[at.len()..].join("/")))
    }

    /// The names in a folder that are mounts or lead to one.
    fn mounted_in<'a>(&'a self, folder: &'a [String]) -> impl Iterator<Item = (&'a String, EntryKind)> {
        let below = self.0.range(folder.to_vec()..).take_while(|(path, _)| path.starts_with(folder));
        below.filter_map(|(path, content)| {
            let is_file = path.len() == folder.len() + 1 && matches!(content, Mounted::File(_));
            Some((path.get(folder.len())?, if is_file { EntryKind::File } else { EntryKind::Directory }))
        })
    }

    pub(crate) fn kind_of(&self, path: &str) -> Option<EntryKind> {
        let path = segments(path);
        match self.holding(&path) {
            _ if self.mounted_in(&path).next().is_some() => Some(EntryKind::Directory),
            Some((_, Mounted::Tree(tree), rest)) => tree.kind_of(&rest).map(Into::into),
            Some((_, Mounted::File(_), rest)) if rest.is_empty() => Some(EntryKind::File),
            _ => None,
        }
    }

    pub(crate) fn real_path(&self, path: &str) -> Option<String> {
        let whole = segments(path);
        let in_tree = match self.holding(&whole) {
            Some((at, Mounted::Tree(tree), rest)) => tree.real_path(&rest).map(|real| [at, &segments(&real)].concat()),
            _ => None,
        };
        let real = in_tree
            .or_else(|| matches!(self.kind_of(path)?, EntryKind::File | EntryKind::Directory).then_some(whole))?;
        Some(format!("/{}", real.join("/")))
    }

    pub(crate) fn entries(&self, folder: &str) -> Result<Vec<Entry>, String> {
        let path = segments(folder);
        let mut entries: BTreeMap<_, _> = self.mounted_in(&path).map(|(name, kind)| (name.clone(), kind)).collect();
        match self.holding(&path) {
            Some((_, Mounted::Tree(tree), rest)) => match tree.entries(&rest, false) {
                Ok(listed) => {
                    entries = listed.into_iter().map(|entry| (entry.path, entry.kind.into())).chain(entries).collect()
                }
                Err(error) if entries.is_empty() => return Err(error.to_string()),
                Err(_) => {}
            },
            _ if entries.is_empty() => return Err(format!("{folder} is not a folder")),
            _ => {}
        }
        Ok(entries.into_iter().map(|(path, kind)| Entry { path, kind }).collect())
    }

    pub(crate) fn read(&self, path: &str) -> Result<Vec<u8>, String> {
        match self.holding(&segments(path)) {
            Some((_, Mounted::Tree(tree), rest)) => tree.read(&rest).map_err(|error| error.to_string()),
            Some((_, Mounted::File(bytes), rest)) if rest.is_empty() => Ok(bytes.clone()),
            _ => Err(format!("{path} does not exist")),
        }
    }
}
