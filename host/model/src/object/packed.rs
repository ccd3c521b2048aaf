//! Cached text, compressed. The objects of one watch are much alike, so an earlier one is the dictionary.

use std::borrow::Cow;
use std::sync::Arc;

use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use parking_lot::Mutex;

/// LZ4 looks back only 64 KiB, and a small object should not keep a large one alive.
const LARGEST: usize = 32 << 10;
/// A text that does not shrink by this factor is unlike the model, and takes its place.
const WORTHWHILE: usize = 3;

#[derive(Debug)]
pub enum Packed {
    Plain(Arc<str>),
    Like { model: Arc<str>, block: Box<[u8]>, length: usize },
}

/// Holds the model for the next text.
#[derive(Default)]
pub struct Packer(Mutex<Arc<str>>);

impl Packed {
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Plain(text) => Cow::Borrowed(text),
            Self::Like { model, block, length } => {
                let bytes = decompress_with_dict(block, *length, model.as_bytes()).expect("a block of our own");
                Cow::Owned(String::from_utf8(bytes).expect("what was text"))
            }
        }
    }
}

impl Packer {
    pub fn pack(&self, text: &str) -> Packed {
        if text.len() > LARGEST {
            return Packed::Plain(text.into());
        }
        let model = self.0.lock().clone();
        let block = compress_with_dict(text.as_bytes(), model.as_bytes());
        if block.len() * WORTHWHILE <= text.len() {
            // A copy of the exact size, as shrinking in place would leave the allocator a gap.
            return Packed::Like { model, block: block.as_slice().into(), length: text.len() };
        }
        let model = Arc::<str>::from(text);
        *self.0.lock() = model.clone();
        Packed::Plain(model)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(random: &mut fastrand::Rng, length: usize) -> String {
        (0..length).map(|_| random.char('\0'..'\u{800}')).collect()
    }

    #[test]
    fn every_text_comes_back_whole_whatever_was_packed_before_or_after() {
        let (packer, mut random) = (Packer::default(), fastrand::Rng::with_seed(1));
        let stems = [0, 1, 3, 200, 2000, LARGEST].map(|length| random_text(&mut random, length));
        let texts: Vec<_> = (0..300)
            .map(|_| {
                let (stem, length) = (&stems[random.usize(..stems.len())], random.usize(..20));
                format!("{}{stem}", random_text(&mut random, length))
            })
            .collect();
        let packed: Vec<_> = texts.iter().map(|text| packer.pack(text)).collect();
        assert!(packed.iter().map(Packed::text).eq(texts.iter().map(String::as_str)));
    }

    #[test]
    fn a_text_like_the_one_before_takes_little_room() {
        let (packer, stem) = (Packer::default(), random_text(&mut fastrand::Rng::with_seed(2), 1000));
        packer.pack("unlike the others");
        packer.pack(&format!("a{stem}"));
        assert!(matches!(packer.pack(&format!("b{stem}")), Packed::Like { block, .. } if block.len() < 50));
    }
}
