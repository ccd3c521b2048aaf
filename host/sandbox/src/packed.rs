//! Packed files: a custom section of a plugin's component, which is no part of what is compiled.
//!
//! The section holds a version byte, and then a path and a content for each file. Each of the two follows its
//! length, which is four bytes in little-endian order.

use std::collections::BTreeMap;
use std::ops::Range;

use wasmop_model::reconciler::Size;
use wasmop_sources::Tree;
use wasmparser::{BinaryReader, Parser};

/// The name by which a plugin asks for the tree.
pub const TREE: &str = "packed";
pub const MAX_FILES: usize = 10_000;
/// Of the files together, which stay in memory while the plugin is loaded.
pub const MAX_SIZE: Size = Size(32 << 20);

const SECTION: &str = "wasmop-packed";
const VERSION: u8 = 1;
const CUSTOM_SECTION_ID: u8 = 0;
const PREAMBLE_BYTES: usize = 8;

/// The component with these files, in place of any that it had.
pub fn pack(mut wasm: Vec<u8>, files: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    while let Some((whole, _)) = find(&wasm) {
        wasm.drain(whole);
    }
    let mut section = [&[SECTION.len() as u8], SECTION.as_bytes(), &[VERSION]].concat();
    for part in files.iter().flat_map(|(path, content)| [path.as_bytes(), content]) {
        section.extend((part.len() as u32).to_le_bytes());
        section.extend(part);
    }
    wasm.push(CUSTOM_SECTION_ID);
    // LEB128, padded to its longest form.
    wasm.extend((0..5).map(|place| (section.len() >> (7 * place)) as u8 & 0x7f | if place < 4 { 0x80 } else { 0 }));
    wasm.extend(section);
    wasm
}

pub fn has_files(wasm: &[u8]) -> bool {
    find(wasm).is_some()
}

/// The code alone, and the files.
pub(crate) fn split(mut wasm: Vec<u8>) -> Result<(Vec<u8>, Tree), String> {
    let (whole, files) = match find(&wasm) {
        Some((whole, content)) => (whole, parse(content)?),
        None => (0..0, Vec::new()),
    };
    let tree = Tree::from_files("the packed folder", &files).map_err(damaged)?;
    wasm.drain(whole);
    if find(&wasm).is_some() {
        return Err(damaged("there are two sets of them"));
    }
    Ok((wasm, tree))
}

/// Where the section is, and its content. What is no sound component has none, and is refused by the compiler.
fn find(wasm: &[u8]) -> Option<(Range<usize>, &[u8])> {
    let sections = wasm.get(PREAMBLE_BYTES..).filter(|_| Parser::is_component(wasm))?;
    let mut reader = BinaryReader::new(sections, 0);
    loop {
        let start = PREAMBLE_BYTES + reader.current_position();
        let (id, mut section) = (reader.read_u8().ok()?, reader.read_reader().ok()?);
        if id == CUSTOM_SECTION_ID && section.read_string().ok()? == SECTION {
            let content = section.read_bytes(section.bytes_remaining()).ok()?;
            return Some((start..PREAMBLE_BYTES + reader.current_position(), content));
        }
    }
}

fn parse(content: &[u8]) -> Result<Vec<(&str, &[u8])>, String> {
    let mut rest = match content {
        [VERSION, rest @ ..] => rest,
        [later, ..] if *later > VERSION => {
            return Err(format!(
                "its packed files are of version {later}, and this wasmop reads up to version {VERSION}; upgrade wasmop"
            ));
        }
        _ => return Err(damaged("they have no version")),
    };
    let (mut files, mut size) = (Vec::new(), 0);
    while !rest.is_empty() {
        let (path, content) = take(&mut rest).zip(take(&mut rest)).ok_or_else(|| damaged("they are cut short"))?;
        files.push((std::str::from_utf8(path).map_err(damaged)?, content));
        size += content.len();
        if files.len() > MAX_FILES || size > MAX_SIZE.bytes() {
            return Err(format!("its packed files are over the limit of {MAX_FILES} files or {MAX_SIZE}; pack less"));
        }
    }
    Ok(files)
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    let (part, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *rest = after;
    Some(part)
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("its packed files are damaged ({cause}); build it again")
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY: &[u8] = b"\0asm\x0d\0\x01\0";

    fn packed(wasm: &[u8], files: &[(&str, &str)]) -> Vec<u8> {
        pack(wasm.into(), &files.iter().map(|&(path, text)| (path.into(), text.into())).collect())
    }

    #[test]
    fn the_code_is_the_same_whatever_is_packed_and_packing_again_replaces() {
        let long = "x".repeat(70_000);
        let wasm = packed(&packed(EMPTY, &[("old", "1")]), &[("a/b", &long), ("empty", "")]);
        wasmparser::validate(&wasm).unwrap();
        let (code, tree) = split(wasm).unwrap();
        assert_eq!(code, EMPTY);
        assert_eq!((tree.read("a/b").unwrap(), tree.read("empty").unwrap()), (long.into(), Vec::new()));
        assert_eq!(tree.kind_of("old"), None);
    }

    #[test]
    fn the_first_version_stays_readable() {
        let stored = [EMPTY, b"\0\x1a\x0dwasmop-packed\x01\x01\0\0\0a\x02\0\0\0bc"].concat();
        assert_eq!(split(stored).unwrap().1.read("a").unwrap(), b"bc");
    }

    #[test]
    fn bad_files_are_refused_with_the_cause() {
        let refusal = |wasm| split(wasm).err().unwrap();
        for files in [&[("../a", "")][..], &[("/a", "")], &[("a", ""), ("a/b", "")]] {
            assert!(refusal(packed(EMPTY, files)).contains("damaged"));
        }
        let good = packed(EMPTY, &[("a", "bc")]);
        assert!(refusal([&good, &good[PREAMBLE_BYTES..]].concat()).contains("two sets"));
        assert!(parse(b"\x02").unwrap_err().contains("upgrade wasmop"));
        assert!(parse(b"\x01\x01\0\0\0a\xff\xff\xff\xffbc").unwrap_err().contains("cut short"));
        let many = (0..=MAX_FILES).map(|number| (number.to_string(), Vec::new())).collect();
        assert!(refusal(pack(EMPTY.into(), &many)).contains("over the limit"));
    }
}
