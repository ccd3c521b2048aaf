//! Python's `posixpath`.

pub(crate) fn normalize(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && (absolute || parts.last().is_some_and(|last| *last != "..")) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    match parts.join("/") {
        joined if absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}

/// The folder and the name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    (if folder.bytes().all(|c| c == b'/') { folder } else { folder.trim_end_matches('/') }, name)
}

pub(crate) fn split_extension(path: &str) -> (&str, &str) {
    let name = split(path).1.trim_start_matches('.');
    path.split_at(name.rfind('.').map_or(path.len(), |dot| path.len() - name.len() + dot))
}

pub(crate) fn join(base: &str, part: &str) -> String {
    match base {
        _ if part.starts_with('/') => part.to_owned(),
        _ if base.is_empty() || base.ends_with('/') => format!("{base}{part}"),
        _ => format!("{base}/{part}"),
    }
}

pub(crate) fn relative(path: &str, start: &str) -> String {
    let (path, start) = (normalize(&join("/", path)), normalize(&join("/", start)));
    let shared = path.split('/').zip(start.split('/')).take_while(|(a, b)| a == b).count();
    let up = start.split('/').skip(shared).filter(|part| !part.is_empty()).map(|_| "..");
    let parts: Vec<_> = up.chain(path.split('/').skip(shared)).collect();
    normalize(&parts.join("/"))
}
