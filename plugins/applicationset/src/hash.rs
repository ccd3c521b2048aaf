use std::hash::Hasher;

use serde_json::Value;

/// A short name for a value. It is stored, so it must stay the same in every release.
pub fn hash(value: &Value) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(value.to_string().as_bytes());
    format!("{:010x}", hasher.finish() >> 24)
}
