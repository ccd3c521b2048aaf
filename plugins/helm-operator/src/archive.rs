//! Gzip and tar, within a limit.

use std::io::{self, Read};

use flate2::read::GzDecoder;

const MOST_BYTES: u64 = 32 << 20;

pub fn decompress(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if GzDecoder::new(packed).take(MOST_BYTES).read_to_end(&mut content)? as u64 == MOST_BYTES {
        return Err(io::Error::other("it unpacks to over 32 MiB"));
    }
    Ok(content)
}

/// The files of a packaged chart, without the folder that holds them all.
pub fn unpack(packed: &[u8]) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in tar::Archive::new(decompress(packed)?.as_slice()).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some((_, inner)) = path.split_once('/').filter(|_| entry.header().entry_type().is_file()) {
            entry.read_to_end(&mut content)?;
            files.push((inner.to_owned(), content));
        }
    }
    Ok(files)
}
