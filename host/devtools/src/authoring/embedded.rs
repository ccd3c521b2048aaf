//! The SDKs, templates and WIT inside the binary. `build.rs` lists them.

use std::path::Path;

use super::Error;

/// A path with `/` between its segments, and the content.
pub type File = (&'static str, &'static [u8]);

static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// Names the files of a mirror, so that one which an older wasmop wrote is noticed.
const INDEX: &str = ".files";

/// The files in a folder, with paths from it.
pub fn under(folder: &str) -> impl Iterator<Item = File> {
    FILES.iter().filter_map(move |&(path, content)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, content)))
}

/// Makes a folder hold these files. One that does is not touched, since compilers go by dates.
pub fn mirror(folder: &Path, files: impl Iterator<Item = File>) -> Result<(), Error> {
    let mut files: Vec<(&str, &[u8])> = files.collect();
    let index: String = files.iter().flat_map(|(path, _)| [path, "\n"]).collect();
    files.push((INDEX, index.as_bytes()));
    if files.iter().all(|(path, content)| std::fs::read(folder.join(path)).is_ok_and(|found| found == *content)) {
        return Ok(());
    }
    if folder.exists() {
        std::fs::remove_dir_all(folder).map_err(Error::at(folder))?;
    }
    files.iter().try_for_each(|(path, content)| write(&folder.join(path), content))
}

pub fn write(path: &Path, content: &[u8]) -> Result<(), Error> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| std::fs::write(path, content)).map_err(Error::at(path))
}
