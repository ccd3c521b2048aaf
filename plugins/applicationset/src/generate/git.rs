use std::collections::BTreeMap;
use std::rc::Rc;

use argo_settings::Settings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_sdk::{Context, Entry, EntryKind, Error, Tree};

use super::paths::{self, PathRule};
use super::{Generate, Generators, Template, check_count};
use crate::controller::Controller;
use crate::parameters::{self, Parameters, normalize};
use crate::problem::Problem;
use crate::spec::Spec;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Git {
    #[serde(rename = "repoURL")]
    repo_url: String,
    #[serde(default)]
    revision: String,
    #[serde(default)]
    directories: Vec<PathRule>,
    #[serde(default)]
    files: Vec<PathRule>,
    #[serde(default)]
    values: BTreeMap<String, String>,
    #[serde(default)]
    path_param_prefix: String,
    requeue_after_seconds: Option<u32>,
    #[serde(default)]
    template: Template,
}

/// Opens each revision once in a call, so that all the rows of a matrix see the same commit.
pub struct Repositories<'a> {
    context: &'a Context,
    /// Whose credentials may be used; empty if the template leaves that to a parameter.
    project: &'a str,
    namespace: &'a str,
    refresh: bool,
    opened: BTreeMap<(String, String), Rc<Checkout>>,
}

struct Checkout {
    tree: Tree,
    entries: Vec<Entry>,
}

impl Generate for Git {
    fn check(&self, place: &str, _: usize) -> Result<(), Problem> {
        if self.directories.is_empty() == self.files.is_empty() {
            return Err(Problem::generation(format!("{place}: give either directories or files")));
        }
        Ok(())
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let checkout = generators.repositories.open(self, generators.settings, generators.controller);
        let checkout = checkout.map_err(|error| Problem::from(error).at(place))?;
        let sets = if self.files.is_empty() {
            self.folders(place, &checkout, generators)
        } else {
            self.files(place, &checkout, generators)
        };
        let mut sets = sets.map_err(|problem| problem.at(place))?;
        generators.add_values(place, &self.values, &mut sets)?;
        Ok(sets)
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl Git {
    fn folders(
        &self,
        place: &str,
        checkout: &Checkout,
        generators: &mut Generators,
    ) -> Result<Vec<Parameters>, Problem> {
        let place = format!("{place}.directories");
        let found = paths::folders(&self.directories, &checkout.entries, &|path| checkout.cause(path))?;
        paths::note_yields(&place, &self.directories, paths::FOLDER_GLOB, &found, &mut generators.yields);
        Ok(found.iter().map(|folder| self.path_parameters(&folder.path, None, generators)).collect())
    }

    fn files(&self, place: &str, checkout: &Checkout, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let (mut sets, mut found) = (Vec::new(), Vec::new());
        for file in paths::files(&self.files, &checkout.entries, &|path| checkout.cause(path))? {
            let (folder, name) = file.path.rsplit_once('/').unwrap_or((".", &file.path));
            let path = self.path_parameters(folder, Some(name), generators);
            let content = checkout.tree.read(&file.path).map_err(Problem::from);
            for parameters in content.and_then(|content| parse(&content)).map_err(|problem| problem.at(&file.path))? {
                let mut parameters = generators.shaped(parameters);
                parameters.extend(path.clone());
                sets.push(parameters);
                found.push(file);
            }
            check_count("files", sets.len())?;
        }
        paths::note_yields(&format!("{place}.files"), &self.files, paths::FILE_GLOB, &found, &mut generators.yields);
        Ok(sets)
    }

    fn path_parameters(&self, folder: &str, file: Option<&str>, generators: &Generators) -> Parameters {
        let segments: Vec<_> = folder.split('/').collect();
        let mut path = Parameters::new();
        for (key, name) in [("basename", segments.last().copied()), ("filename", file)] {
            if let Some(name) = name {
                path.extend([(key.into(), json!(name)), (format!("{key}Normalized"), json!(normalize(name)))]);
            }
        }
        let prefix = &self.path_param_prefix;
        if generators.templates.is_go() {
            path.extend([("path".into(), json!(folder)), ("segments".into(), json!(segments))]);
            let only =
                if prefix.is_empty() { ("path".into(), json!(path)) } else { (prefix.clone(), json!({"path": path})) };
            return Parameters::from_iter([only]);
        }
        let root = if prefix.is_empty() { "path".into() } else { format!("{prefix}.path") };
        let named = path.into_iter().map(|(key, value)| (format!("{root}.{key}"), value));
        let numbered = segments.iter().enumerate().map(|(index, segment)| (format!("{root}[{index}]"), json!(segment)));
        named.chain(numbered).chain([(root.clone(), json!(folder))]).collect()
    }
}

impl Checkout {
    /// Why a folder cannot be listed. Asking also makes the host try again after an outage.
    fn cause(&self, folder: &str) -> Option<Error> {
        self.tree.entries(folder, false).err()
    }
}

impl<'a> Repositories<'a> {
    pub fn new(spec: &'a Spec, namespace: &'a str, refresh: bool, context: &'a Context) -> Self {
        let project = spec.template.get("spec").and_then(|spec| spec["project"].as_str());
        let project = project.filter(|project| !project.contains("{{")).unwrap_or_default();
        Self { context, project, namespace, refresh, opened: BTreeMap::new() }
    }

    fn open(&mut self, git: &Git, settings: &Settings, controller: &Controller) -> Result<Rc<Checkout>, Error> {
        let revision = if git.revision.is_empty() { "HEAD" } else { &git.revision };
        let key = (git.repo_url.clone(), revision.to_owned());
        if let Some(checkout) = self.opened.get(&key) {
            return Ok(checkout.clone());
        }
        if !self.project.is_empty() {
            // Otherwise naming a project would be enough to read with its credentials.
            settings.project(self.project)?.check_application_namespace(self.namespace)?;
        }
        let mut source = settings.source(&git.repo_url, "", self.project)?;
        source.options.poll_seconds = git.requeue_after_seconds;
        source.options.refresh = self.refresh;
        source.options.submodules &= controller.reads_submodules();
        let tree = self.context.open(&source, &self.context.resolve(&source, revision)?)?;
        let mut entries = tree.entries("", true)?;
        if !controller.reads_submodules() {
            // As in Argo CD, each is then an empty folder.
            for entry in entries.iter_mut().filter(|entry| entry.kind == EntryKind::Submodule) {
                entry.kind = EntryKind::Directory;
            }
        }
        let checkout = Rc::new(Checkout { entries, tree });
        self.opened.insert(key, checkout.clone());
        Ok(checkout)
    }
}

fn parse(content: &[u8]) -> Result<Vec<Parameters>, Problem> {
    match parameters::parse_yaml(content)? {
        Value::Null => Ok(vec![Parameters::new()]),
        Value::Object(parameters) => Ok(vec![parameters]),
        Value::Array(items) => parameters::from_items(items),
        _ => Err(Problem::generation("it must hold an object or a list of objects")),
    }
}
