//! A folder of plain manifests.

use argo_settings::Glob;
use serde_json::Value;
use wasmop_sdk::{Entry, EntryKind};

use super::{Checkout, Rendered, documents, jsonnet, normalize};
use crate::api::{ConditionType, Directory};
use crate::resource::Resource;
use crate::trouble::Trouble;

const SKIP: &str = "+argocd:skip-file-rendering";
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/";

enum Content {
    Manifests(Vec<Value>),
    /// It cannot be parsed, but does not look like a manifest either.
    Unreadable(String),
}

pub fn render(checkout: &Checkout, rendered: &mut Rendered) -> Result<(), Trouble> {
    let Directory { recurse, include, exclude, disable_extension_filter, .. } = &checkout.source.directory;
    let (include, exclude) = (filter("include", include)?, filter("exclude", exclude)?);
    let listing = checkout.tree.entries(&checkout.path(""), *recurse)?;
    if *recurse && !checkout.app.config.inherited.skips_submodules {
        refuse_submodules(checkout, &listing, exclude.as_ref())?;
    }
    for Entry { path: relative, kind } in listing {
        if include.as_ref().is_some_and(|glob| !glob.matches(&relative))
            || exclude.as_ref().is_some_and(|glob| glob.matches(&relative))
        {
            continue;
        }
        let path = checkout.path(&relative);
        let wrong = |why: &str| Trouble::content(why).about(&path);
        let is_json = match (kind, path.rsplit_once('.').map(|(_, extension)| extension)) {
            (EntryKind::OutsideLink, _) => return Err(wrong("this symbolic link leaves the repository; remove it")),
            // A link into a submodule that could not be read fails when it is read.
            (EntryKind::File | EntryKind::Submodule, Some("jsonnet")) => {
                if !String::from_utf8_lossy(&checkout.tree.read(&path)?).contains(SKIP) {
                    rendered.extend(jsonnet::evaluate(checkout, &relative).map_err(|trouble| trouble.about(&path))?);
                }
                continue;
            }
            (EntryKind::File | EntryKind::Submodule, Some("yaml" | "yml")) => false,
            (EntryKind::File | EntryKind::Submodule, Some("json")) => true,
            (EntryKind::File | EntryKind::Submodule, _) if *disable_extension_filter => false,
            _ => continue,
        };
        match read(&checkout.tree.read(&path)?, is_json).map_err(|why| wrong(&why))? {
            Content::Manifests(bodies) => rendered.extend(bodies),
            Content::Unreadable(why) => {
                let warning = format!("{path}: {why}; nothing is pruned until it is mended or excluded");
                rendered.warnings.push((ConditionType::UnreadableFileWarning, warning));
            }
        }
    }
    Ok(())
}

/// Looking into a submodule fails. If it were passed over, its objects would be pruned.
fn refuse_submodules(checkout: &Checkout, listing: &[Entry], exclude: Option<&Glob>) -> Result<(), Trouble> {
    for Entry { path, .. } in listing.iter().filter(|entry| entry.kind == EntryKind::Submodule) {
        if !exclude.is_some_and(|glob| glob.matches(path) || glob.matches(&format!("{path}/"))) {
            checkout.tree.entries(&checkout.path(path), false)?;
        }
    }
    Ok(())
}

fn filter(name: &str, pattern: &str) -> Result<Option<Glob>, Trouble> {
    let glob = (!pattern.is_empty()).then(|| Glob::new(pattern)).transpose();
    glob.map_err(|error| Trouble::spec(format!("directory.{name}: {}", error.message)))
}

/// Folders also hold values files and the like, so only what looks like a manifest has to be one.
fn read(bytes: &[u8], is_json: bool) -> Result<Content, String> {
    let text = String::from_utf8_lossy(bytes);
    if text.starts_with(LFS_POINTER) {
        return Err("this is a Git LFS pointer, and LFS is not supported; commit the file itself, or exclude it".into());
    }
    if text.contains(SKIP) {
        return Ok(Content::Manifests(Vec::new()));
    }
    let ((documents, error), signs) = if is_json {
        let parsed = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        let parsed = parsed.map_or_else(|error| (Vec::new(), Some(error.to_string())), |only| (vec![only], None));
        (parsed, ["\"apiVersion\"", "\"kind\"", "\"metadata\""])
    } else {
        (documents::leading(bytes), ["apiVersion:", "kind:", "metadata:"])
    };
    let has_kind = |document: &Value| !document.text("/kind").is_empty();
    let lacks_only_kind = |document: &Value| document["apiVersion"].is_string() && document["metadata"].is_object();
    let meant = documents.iter().any(has_kind) || signs.iter().all(|sign| text.contains(sign));
    match error {
        Some(why) if meant => Err(why),
        Some(why) => Ok(Content::Unreadable(why)),
        None if !meant && documents.iter().any(lacks_only_kind) => {
            Ok(Content::Unreadable("it has apiVersion and metadata, but no kind".into()))
        }
        None if !meant => Ok(Content::Manifests(Vec::new())),
        None => {
            for (index, document) in documents.iter().enumerate() {
                normalize::check(document).map_err(|why| format!("document {}: {why}", index + 1))?;
            }
            Ok(Content::Manifests(documents))
        }
    }
}
