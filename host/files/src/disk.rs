//! Reading and writing the files that a command line names.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Who may read a new file.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner = 0o600,
    /// As far as the umask allows.
    Anyone = 0o666,
}

/// `-` is standard input.
pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path)?),
    })
}

/// In one step, so that a running host never reads half a file.
pub fn replace(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    // Links are followed. Renaming would put a file in the place of a pipe, a device or a link to nothing.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(readers as u32)
            .open(path)?
            .write_all(content);
    }
    let draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(readers as u32))
        .tempfile_in(path.parent().unwrap_or(&path));
    // The error's own text would name the draft.
    let mut draft = draft.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })?;
    draft.write_all(content)?;
    Ok(draft.persist(&path).map(drop)?)
}
