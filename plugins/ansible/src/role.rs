//! Roles, and the entries of `roles` and `dependencies` that name them.

use std::rc::Rc;

use jinja::yaml::Node;

use crate::project::{File, Project, folder_of};
use crate::task::is_block_keyword;

pub struct Role {
    pub name: String,
    pub folder: String,
    pub tasks: Option<Rc<File>>,
    pub handlers: Option<Rc<File>>,
    pub meta: Option<Rc<File>>,
    pub defaults: Vec<Rc<File>>,
    pub vars: Vec<Rc<File>>,
}

/// The arguments that choose other files than `main`.
pub const ENTRY_POINTS: [&str; 4] = ["tasks_from", "handlers_from", "defaults_from", "vars_from"];

impl Role {
    /// `from` has the value of each of the [`ENTRY_POINTS`].
    pub fn load(project: &Project, folder: &str, from: &[Option<String>; 4]) -> Result<Self, String> {
        let stem = |part: &str, from: &Option<String>| format!("{folder}/{part}/{}", from.as_deref().unwrap_or("main"));
        let stem = |part, from| stem(part, from).trim_start_matches('/').to_owned();
        let role = Self {
            name: folder.rsplit('/').next().unwrap_or_default().into(),
            folder: folder.into(),
            tasks: project.load_if_present(&stem("tasks", &from[0]))?,
            handlers: project.load_if_present(&stem("handlers", &from[1]))?,
            meta: project.load_if_present(&stem("meta", &None))?,
            defaults: project.load_all(&stem("defaults", &from[2]))?,
            vars: project.load_all(&stem("vars", &from[3]))?,
        };
        let found = [role.tasks.is_some(), role.handlers.is_some(), !role.defaults.is_empty(), !role.vars.is_empty()];
        for ((argument, name), is_found) in ENTRY_POINTS.iter().zip(from).zip(found) {
            if let Some(name) = name.as_ref().filter(|_| !is_found) {
                return Err(format!("{argument}: the role {folder} has no file {name}"));
            }
        }
        Ok(role)
    }

    pub fn dependencies(&self) -> Result<Vec<(&Rc<File>, &Node)>, String> {
        let Some(meta) = &self.meta else { return Ok(Vec::new()) };
        Ok(meta.list(meta.root.get("dependencies"), "roles")?.iter().map(|entry| (meta, entry)).collect())
    }
}

/// Where a role may be, for a playbook in one folder and a role that names it in another.
pub fn search_path(playbook_folder: &str, naming_role: Option<&str>) -> Vec<String> {
    let own = [format!("{playbook_folder}/roles"), "roles".into()];
    own.into_iter().chain(naming_role.map(folder_of).map(Into::into)).chain([playbook_folder.into()]).collect()
}

pub fn find(project: &Project, name: &str, search_path: &[String]) -> Result<String, String> {
    let in_collection = || match name.split('.').collect::<Vec<_>>()[..] {
        [owner, collection, role] => {
            let vendored = format!("collections/ansible_collections/{owner}/{collection}/roles");
            project.find([vendored.as_str(), "roles"], role)
        }
        _ => None,
    };
    let found = project
        .find(search_path.iter().map(String::as_str), name)
        .or_else(in_collection)
        .or_else(|| elsewhere(project, name));
    found.ok_or_else(|| {
        format!("the project has no role {name}; put it in the folder roles, since nothing is downloaded")
    })
}

/// A Dockerfile may copy the roles from any folder, such as `ansible/roles`.
fn elsewhere(project: &Project, name: &str) -> Option<String> {
    let ending = format!("/roles/{}", name.rsplit('/').next()?);
    let paths = project.files.list("");
    let mut folders: Vec<_> = paths.iter().filter_map(|path| Some(path.rsplit_once("/tasks/")?.0)).collect();
    folders.retain(|folder| folder.ends_with(&ending));
    folders.dedup();
    if let [only] = folders[..] { Some(only.into()) } else { None }
}

/// The role that an entry of `roles` or `dependencies` names.
pub fn name_in(entry: &Node) -> Option<&str> {
    entry.get("role").or(entry.get("name")).unwrap_or(entry).as_str()
}

/// The keys of such an entry that are the role's variables.
pub fn parameters_in(entry: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let named = entry.as_map().unwrap_or_default().iter().filter_map(|(key, value)| Some((key.as_str()?, value)));
    named.filter(|(key, _)| *key != "role" && !is_block_keyword(key))
}
