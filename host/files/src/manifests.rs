//! Kubernetes objects in files.

use std::io::Read;
use std::path::Path;

use serde_json::Value;
use wasmop_model::manifests::{make_whole_numbers_integers, parse};

use crate::disk;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    file: String,
    cause: String,
}

impl Error {
    fn of(path: &Path, cause: impl ToString) -> Self {
        Self { file: path.display().to_string(), cause: cause.to_string() }
    }
}

/// The objects in a file, or in standard input for `-`. Lists are flattened.
pub fn read(path: &Path) -> Result<Vec<Value>, Error> {
    let mut objects = parse(&read_text(path)?).map_err(|cause| Error::of(path, cause))?;
    objects.iter_mut().for_each(make_whole_numbers_integers);
    Ok(objects)
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    let reader = disk::open(path).map_err(|error| Error::of(path, error))?;
    let text = std::io::read_to_string(reader.take(MAX_FILE_BYTES + 1))
        .map_err(|error| Error::of(path, format!("cannot be read as UTF-8 text: {error}; save it as UTF-8")))?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::of(path, "is larger than the limit of 16Mi; split it"));
    }
    Ok(text)
}
