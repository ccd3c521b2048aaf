//! A preview as the text of an annotation: its version, a colon, and its JSON deflated and in base64.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::seal::{deflate, inflate};
use super::stored::{Body, Preview};
use crate::{Object, json};

const VERSION: u32 = 1;
const MAX_BYTES: usize = 96 << 10;
/// Of the 256 KiB that the API server allows an object's annotations. The rest is for the others to grow.
const MAX_BYTES_OF_ALL: usize = 192 << 10;
/// Enough to say how many changes there are.
const MIN_BYTES: usize = 2 << 10;
const MAX_INFLATED_BYTES: usize = 4 << 20;
const NO_ROOM: &str = "the parent has no room to store it; `wasmop diff --live` shows it";

/// How long a Reconciler's preview may be on this parent.
pub fn room(parent: &Object, reconciler: &str) -> usize {
    let value = parent.value();
    let plain = json::fields(&value["metadata"]["annotations"]).map(|(key, text)| key.len() + json::text(text).len());
    let others = parent.previews.iter().filter(|other| *other.reconciler != *reconciler).map(|other| other.bytes);
    MAX_BYTES_OF_ALL.saturating_sub(plain.chain(others).sum()).clamp(MIN_BYTES, MAX_BYTES)
}

/// To fit the room, it leaves out the largest diffs first, and names only when no diff is left.
pub fn encode(mut preview: Preview, room: usize) -> String {
    preview.digest = json::short_hash(&serde_json::to_string(&preview).unwrap_or_default());
    if let Some(whole) = text(&preview, room) {
        return whole;
    }
    let size = |at: usize| if let Body::Sealed(sealed) = &preview.changes[at].body { sealed.size() } else { 0 };
    let mut largest: Vec<_> = (0..preview.changes.len()).filter(|&at| size(at) > 0).collect();
    largest.sort_by_key(|&at| std::cmp::Reverse(size(at)));
    let less = |steps: usize| {
        let mut smaller = preview.clone();
        for &at in largest.iter().take(steps) {
            (smaller.changes[at].body, smaller.changes[at].refusal) = (Body::Absent(NO_ROOM.into()), None);
        }
        smaller.omitted = steps.saturating_sub(largest.len());
        smaller.changes.truncate(preview.changes.len() - smaller.omitted);
        smaller
    };
    let steps: Vec<_> = (0..largest.len() + preview.changes.len()).collect();
    let needed = steps.partition_point(|&steps| text(&less(steps), room).is_none());
    text(&less(needed), usize::MAX).unwrap_or_default()
}

fn text(preview: &Preview, room: usize) -> Option<String> {
    let plain = serde_json::to_string(preview).ok().filter(|plain| plain.len() <= MAX_INFLATED_BYTES)?;
    Some(format!("{VERSION}:{}", BASE64_STANDARD_NO_PAD.encode(deflate(&plain)))).filter(|text| text.len() <= room)
}

pub fn decode(text: &str) -> Result<Preview, &'static str> {
    let (version, packed) = text.split_once(':').unwrap_or_default();
    if version.parse::<u32>().is_ok_and(|version| version > VERSION) {
        return Err("it is from a later wasmop; upgrade this one");
    }
    let plain = BASE64_STANDARD_NO_PAD.decode(packed).ok().and_then(|bytes| inflate(&bytes, MAX_INFLATED_BYTES));
    let preview = plain.and_then(|plain| serde_json::from_str(&plain).ok());
    preview.ok_or("it is damaged; remove it, and the host writes it anew")
}
