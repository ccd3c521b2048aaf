//! A local directory as a tree, for developers' commands.

use std::path::Path;
use std::{fs, io};

use super::join;
use super::snapshot::{Node, Writer};
use crate::{Error, Tree, limits};

pub fn copy(root: &Path) -> Result<Tree, Error> {
    let file = tempfile::tempfile().map_err(Error::cache)?;
    let mut writer = Writer::new(file, root.display().to_string());
    let mut folders = vec![(root.to_owned(), String::new())];
    while let Some((on_disk, folder)) = folders.pop() {
        for entry in fs::read_dir(&on_disk).map_err(unreadable(&on_disk))? {
            let entry = entry.map_err(unreadable(&on_disk))?;
            if entry.file_name() == ".git" {
                continue;
            }
            let (on_disk, path) = (entry.path(), join(&folder, &entry.file_name().to_string_lossy()));
            let metadata = entry.metadata().map_err(unreadable(&on_disk))?;
            let node = if metadata.is_dir() {
                folders.push((on_disk, path.clone()));
                Node::Directory
            } else if metadata.is_symlink() {
                let target = fs::read_link(&on_disk).map_err(unreadable(&on_disk))?;
                Node::Link(target.to_string_lossy().into())
            } else if !metadata.is_file() {
                continue;
            } else if metadata.len() > limits::FILE_BYTES {
                Node::Oversized
            } else {
                writer.store(&fs::read(&on_disk).map_err(unreadable(&on_disk))?)?
            };
            writer.add(&path, node)?;
        }
    }
    writer.finish(String::new(), Vec::new())
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Directory { path: path.display().to_string(), cause: error.to_string() }
}
