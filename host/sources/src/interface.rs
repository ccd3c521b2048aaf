//! Errors and entries as a plugin gets them.

use wasmop_model::interface::{Entry, EntryKind, Error, ErrorKind};

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        let kind = match error.kind() {
            crate::ErrorKind::Denied => ErrorKind::Denied,
            crate::ErrorKind::NotFound => ErrorKind::NotFound,
            crate::ErrorKind::Invalid => ErrorKind::Invalid,
            crate::ErrorKind::Unavailable => ErrorKind::Unavailable,
        };
        Self { kind, message: error.to_string() }
    }
}

impl From<crate::EntryKind> for EntryKind {
    fn from(kind: crate::EntryKind) -> Self {
        match kind {
            crate::EntryKind::File => Self::File,
            crate::EntryKind::Directory => Self::Directory,
            crate::EntryKind::OutsideLink => Self::OutsideLink,
            crate::EntryKind::BrokenLink => Self::BrokenLink,
            crate::EntryKind::Submodule => Self::Submodule,
        }
    }
}

impl From<crate::Entry> for Entry {
    fn from(entry: crate::Entry) -> Self {
        Self { path: entry.path, kind: entry.kind.into() }
    }
}
