//! Includes and imports of tasks and roles.

use std::rc::Rc;

use jinja::yaml::Node;

use super::plays::Loaded;
use super::{Exit, Runner, Scope};
use crate::arguments::Arguments;
use crate::module::Kind;
use crate::project::{File, folder_of};
use crate::role::{ENTRY_POINTS, Role};
use crate::task::Task;

/// What an include has found, and what its tasks inherit.
pub struct Inclusion {
    content: Content,
    scope: Scope,
}

enum Content {
    Tasks(Rc<File>),
    Role { role: Box<Loaded>, identity: Option<String> },
}

impl Runner {
    /// `scope` has the task's own keywords, and `outer` does not.
    pub(super) fn prepare_inclusion(
        &mut self,
        task: &Task,
        arguments: &Arguments,
        scope: &Scope,
        outer: &Scope,
    ) -> Result<Inclusion, Exit> {
        let is_import = matches!(task.module.kind, Kind::ImportTasks | Kind::ImportRole);
        let mut inner = scope.clone();
        // The keywords of an include are its own, and those under `apply` are for its tasks.
        if !is_import {
            inner = Scope { items: scope.items.clone(), ..outer.clone() };
            inner.parameters.push(scope.file.variables(task.node.get("vars"))?);
            if let Some(apply) = task.node.get(&task.module_name).and_then(|given: &Node| given.get("apply")) {
                inner = inner.within(apply)?;
            }
        }
        if matches!(task.module.kind, Kind::IncludeTasks | Kind::ImportTasks) {
            let file = self.task_file(&arguments.required("file")?, scope)?;
            return Ok(Inclusion { scope: inner.entering(file.clone())?, content: Content::Tasks(file) });
        }
        let folder = self.find_role(&arguments.required("name")?, scope)?;
        let from = ENTRY_POINTS.map(|name| arguments.required(name).ok());
        let role = self.load_role(Role::load(&self.world.project, &folder, &from)?, &inner)?;
        if arguments.flag("public", is_import)? {
            self.expose(&role);
        }
        let identity = (!arguments.flag("allow_duplicates", true)?).then_some(folder);
        Ok(Inclusion { scope: inner, content: Content::Role { role: role.into(), identity } })
    }

    pub(super) fn include(&mut self, Inclusion { content, scope }: Inclusion) -> Result<(), Exit> {
        match content {
            Content::Tasks(file) => self.run_list(Some(&file.root), &scope),
            Content::Role { role, identity } => self.run_role(&role, &scope, identity),
        }
    }

    pub(super) fn task_file(&self, name: &str, scope: &Scope) -> Result<Rc<File>, String> {
        let folders = task_folders(&scope.file.path, scope.roles.first().map(|role| &**role), &scope.playbook_folder);
        let path = self.world.project.find(folders.iter().map(String::as_str), name);
        self.world.project.load(&path.ok_or_else(|| format!("the project has no file {name}"))?)
    }
}

/// Where a file of tasks that another one includes may be.
pub fn task_folders(including: &str, role: Option<&str>, playbook_folder: &str) -> Vec<String> {
    let of_role = role.into_iter().flat_map(|role| [format!("{role}/tasks"), role.to_owned()]);
    [folder_of(including).to_owned()].into_iter().chain(of_role).chain([playbook_folder.to_owned()]).collect()
}
