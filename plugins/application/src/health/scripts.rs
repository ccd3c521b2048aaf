//! Finds the health script for a kind: in `argocd-cm`, and then in the folder that `config.healthScripts` names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use argo_settings::{ARGOCD_CM, ArgoCdCm, Glob, Settings};
use serde::Deserialize;
use wasmop_sdk::{Context, EntryKind, Error, Tree};

use crate::config::ScriptFolder;
use crate::resource::Key;
use crate::trouble::Trouble;

const OLDER_KEY: &str = "resource.customizations";
const FILE: &str = "health.lua";
const FIELD: &str = "config.healthScripts";

pub struct Script {
    pub text: String,
    pub open_libs: bool,
    /// Where it is, for messages.
    pub origin: String,
}

#[derive(Default)]
pub struct Scripts {
    /// By `GROUP/KIND`, `KIND` in the core group, or a glob of those.
    customized: BTreeMap<String, Customization>,
    folder: Option<Folder>,
    found: RefCell<BTreeMap<String, Option<Rc<Script>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Customization {
    #[serde(rename = "health.lua")]
    text: Option<String>,
    #[serde(rename = "health.lua.useOpenLibs")]
    open_libs: bool,
}

struct Folder {
    tree: Tree,
    path: String,
    /// The names of its folders. One of the core group is a kind's.
    groups: Vec<String>,
}

impl Scripts {
    pub fn add_from(&mut self, argocd_cm: &ArgoCdCm) -> Result<(), String> {
        if let Some(text) = argocd_cm.get(OLDER_KEY) {
            let older: Option<BTreeMap<String, Option<Customization>>> =
                serde_saphyr::from_str(text).map_err(|error| {
                    let cause = error.to_string();
                    format!(
                        "{OLDER_KEY} must map kinds to their settings: {}",
                        cause.lines().next().unwrap_or_default()
                    )
                })?;
            self.customized.extend(older.into_iter().flatten().filter_map(|(kind, entry)| Some((kind, entry?))));
        }
        for (kind, text) in argocd_cm.customizations("health") {
            self.customized.entry(kind).or_default().text = Some(text.into());
        }
        for (kind, value) in argocd_cm.customizations("useOpenLibs") {
            let open_libs = match &*value.trim().to_lowercase() {
                "true" | "t" | "1" => true,
                "false" | "f" | "0" => false,
                _ => return Err(format!("{OLDER_KEY}.useOpenLibs.{} must be true or false", kind.replace('/', "_"))),
            };
            self.customized.entry(kind).or_default().open_libs = open_libs;
        }
        self.customized.retain(|_, entry| entry.text.as_ref().is_some_and(|text| !text.is_empty()));
        Ok(())
    }

    pub fn add_folder(
        &mut self,
        context: &Context,
        settings: &Settings,
        folder: &ScriptFolder,
        poll_seconds: u32,
    ) -> Result<(), Trouble> {
        let open = || -> Result<Folder, Error> {
            let mut source = settings.source(&folder.repo_url, "", "")?;
            source.options.poll_seconds = Some(poll_seconds);
            let revision = if folder.target_revision.is_empty() { "HEAD" } else { &folder.target_revision };
            let tree = context.open(&source, &context.resolve(&source, revision)?)?;
            let path = joined(&[&folder.path]);
            Ok(Folder { groups: folders(&tree, &path)?, tree, path })
        };
        let about = format!("{FIELD}, path {:?}", folder.path);
        self.folder = Some(open().map_err(|error| Trouble::from(error).about(about))?);
        Ok(())
    }

    pub fn find(&self, key: &Key) -> Result<Option<Rc<Script>>, Trouble> {
        let kind = if key.group.is_empty() { key.kind.clone() } else { format!("{}/{}", key.group, key.kind) };
        if let Some(script) = self.found.borrow().get(&kind) {
            return Ok(script.clone());
        }
        let script = match (self.customized(&kind), &self.folder) {
            (None, Some(folder)) => folder.script(key).map_err(|error| Trouble::from(error).about(FIELD))?,
            (script, _) => script,
        };
        Ok(self.found.borrow_mut().entry(kind).or_insert(script.map(Rc::new)).clone())
    }

    /// Of several globs that match, Argo CD takes any. The longest is likely to be the one that was meant.
    fn customized(&self, kind: &str) -> Option<Script> {
        let globbed = || {
            let matching = self.customized.iter().filter(|(pattern, _)| matches(pattern, kind));
            matching.max_by_key(|(pattern, _)| pattern.len())
        };
        let (name, entry) = self.customized.get_key_value(kind).or_else(globbed)?;
        Some(Script {
            text: entry.text.clone()?,
            open_libs: entry.open_libs,
            origin: format!("for {name} in {ARGOCD_CM}"),
        })
    }
}

impl Folder {
    /// In a folder's name, `_` stands for any text. A path without one comes first, and then the first in order.
    fn script(&self, key: &Key) -> Result<Option<Script>, Error> {
        let fits =
            |name: &str, wanted: &str| name == wanted || name.contains('_') && matches(&name.replace('_', "*"), wanted);
        let mut candidates = Vec::new();
        for name in &self.groups {
            if key.group.is_empty() && fits(name, &key.kind) {
                candidates.push(name.clone());
            } else if !key.group.is_empty() && fits(name, &key.group) {
                let kinds = folders(&self.tree, &joined(&[&self.path, name]))?;
                candidates
                    .extend(kinds.iter().filter(|kind| fits(kind, &key.kind)).map(|kind| format!("{name}/{kind}")));
            }
        }
        candidates.sort_by_cached_key(|candidate| (candidate.contains('_'), candidate.clone()));
        for candidate in candidates {
            let folder = joined(&[&self.path, &candidate]);
            if self.tree.entries(&folder, false)?.iter().any(|entry| entry.path == FILE) {
                let text = String::from_utf8_lossy(&self.tree.read(&joined(&[&folder, FILE]))?).into_owned();
                return Ok(Some(Script { text, open_libs: true, origin: format!("{candidate}/{FILE} of {FIELD}") }));
            }
        }
        Ok(None)
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    Glob::new(pattern).is_ok_and(|glob| glob.matches(text))
}

fn folders(tree: &Tree, path: &str) -> Result<Vec<String>, Error> {
    let entries = tree.entries(path, false)?.into_iter();
    Ok(entries.filter(|entry| entry.kind == EntryKind::Directory).map(|entry| entry.path).collect())
}

fn joined(paths: &[&str]) -> String {
    let segments = paths.iter().flat_map(|path| path.split('/'));
    segments.filter(|segment| !matches!(*segment, "" | ".")).collect::<Vec<_>>().join("/")
}
