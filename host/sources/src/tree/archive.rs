//! A tar archive as a tree.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use super::snapshot::{Node, Writer};
use crate::error::excerpt;
use crate::{Error, limits};

/// `tar` holds a member's headers in memory, however long they claim to be.
const HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Members are named from the tree's root.
    Flat,
    /// One folder holds everything, with Chart.yaml at its top.
    Chart,
}

/// Reads a tar archive, gzipped or not, into `writer`.
pub fn unpack(mut archive: impl BufRead, layout: Layout, writer: &mut Writer) -> Result<(), Error> {
    let origin = writer.origin.clone();
    let unusable = |cause: &str| Error::Archive { origin: origin.clone(), cause: excerpt(cause) };
    let broken = |error: io::Error| unusable(&error.to_string());
    let name = |bytes: &[u8]| {
        let name = String::from_utf8_lossy(bytes);
        member_path(&name, layout).ok_or_else(|| unusable(&format!("{name:?} leaves the archive")))
    };

    let inner: Box<dyn Read> = match archive.fill_buf().map_err(broken)? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(archive)),
        _ => Box::new(archive),
    };
    let allowance = Cell::new(HEADER_BYTES);
    let mut unpacked = 0_u64;
    let mut content = Vec::new();
    let mut archive = tar::Archive::new(Metered { inner, allowance: &allowance });
    for member in archive.entries().map_err(broken)? {
        let mut member = member.map_err(broken)?;
        let headers = HEADER_BYTES - allowance.get();
        unpacked = unpacked.saturating_add(headers).saturating_add(member.size());
        if unpacked > limits::UNPACKED_BYTES {
            return Err(Error::too_large(&origin, limits::UNPACKED_BYTES, "unpacked"));
        }
        allowance.set(member.size());

        let path = name(&member.path_bytes())?;
        let target = member.link_name_bytes().unwrap_or_default().into_owned();
        let node = match member.header().entry_type() {
            EntryType::Directory => Some(Node::Directory),
            EntryType::Symlink => Some(Node::Link(String::from_utf8_lossy(&target).into())),
            EntryType::Link => {
                let original = writer.get(&name(&target)?).cloned();
                Some(original.ok_or_else(|| unusable(&format!("{path:?} links to no member")))?)
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                Some(if member.size() > limits::FILE_BYTES {
                    Node::Oversized
                } else {
                    content.resize(member.size() as usize, 0);
                    member.read_exact(&mut content).map_err(broken)?;
                    writer.store(&content)?
                })
            }
            _ => None,
        };
        io::copy(&mut member, &mut io::sink()).map_err(broken)?;
        allowance.set(HEADER_BYTES);
        if let Some(node) = node.filter(|_| !path.is_empty()) {
            writer.add(&path, node)?;
        }
    }
    if layout == Layout::Chart && writer.get("Chart.yaml").is_none() {
        return Err(unusable("its top folder has no Chart.yaml"));
    }
    Ok(())
}

/// None for a name that would leave the archive. Empty for the root.
fn member_path(name: &str, layout: Layout) -> Option<String> {
    // Charts that were packaged on Windows can have backslashes.
    let is_chart = layout == Layout::Chart;
    let segments = name.split(|c| c == '/' || (is_chart && c == '\\'));
    let segments: Vec<_> = segments.filter(|segment| !matches!(*segment, "" | ".")).collect();
    let inside = segments.get(usize::from(is_chart)..).unwrap_or_default();
    (!segments.contains(&"..")).then(|| inside.join("/"))
}

/// Fails once more than the allowance has been read.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a member's header is too long"))?);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tree;

    /// Members are (type, name, stated size, content or link target).
    fn tree(members: &[(EntryType, &str, u64, &str)], layout: Layout) -> Result<Tree, Error> {
        let mut archive = tar::Builder::new(Vec::new());
        for (kind, name, size, text) in members {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(*size);
            if *size == 0 {
                header.set_link_name_literal(text).unwrap();
            }
            header.set_cksum();
            archive.append(&header, text.as_bytes().take(*size)).unwrap();
        }
        let mut writer = Writer::new(tempfile::tempfile().unwrap(), "sample".into());
        unpack(archive.into_inner().unwrap().as_slice(), layout, &mut writer)?;
        writer.finish(String::new(), Vec::new())
    }

    #[test]
    fn a_chart_loses_its_top_folder_and_keeps_its_links() {
        let members = [
            (EntryType::Regular, "./web/Chart.yaml", 4, "name"),
            (EntryType::Regular, "web\\templates\\a.yaml", 1, "a"),
            (EntryType::Link, "web/hard", 0, "web/Chart.yaml"),
            (EntryType::Symlink, "web/soft", 0, "templates/a.yaml"),
            (EntryType::Fifo, "web/pipe", 0, ""),
        ];
        let tree = tree(&members, Layout::Chart).unwrap();
        assert_eq!(tree.read("hard").unwrap(), b"name");
        assert_eq!(tree.read("soft").unwrap(), b"a");
        assert_eq!(tree.kind_of("pipe"), None);
    }

    #[test]
    fn a_bad_archive_is_refused_with_the_cause() {
        let long = "a".repeat(2 << 20);
        for (member, cause) in [
            ((EntryType::Regular, "web/../../a", 1, "a"), "leaves the archive"),
            ((EntryType::Regular, "Chart.yaml", 1, "a"), "no Chart.yaml"),
            ((EntryType::Regular, "web/Chart.yaml", 9000, "cut short"), "not a usable archive"),
            ((EntryType::Regular, "web/a", 2 << 30, ""), "1024 MiB unpacked"),
            ((EntryType::GNULongName, "././@LongLink", 2 << 20, &long), "header is too long"),
        ] {
            let message = tree(&[member], Layout::Chart).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
