//! JSON pointers (RFC 6901), by which both kinds name the fields to ignore.

/// The pointer to a field or item of what `pointer` names.
pub fn below(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The pointer that follows these keys and indices from the root.
pub fn of(keys: &[String]) -> String {
    keys.iter().fold(String::new(), |pointer, key| below(&pointer, key))
}

/// Whether `pointer` names `outer` or a part of it.
pub fn is_within(pointer: &str, outer: &str) -> bool {
    pointer.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
