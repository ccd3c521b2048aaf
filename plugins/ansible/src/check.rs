//! Walks all that a watch can reach, without running it, for what cannot work and for the kinds that it names.

mod kinds;
mod names;
mod texts;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jinja::is_template;
use jinja::yaml::Node;

use crate::module::Kind;
use crate::play;
use crate::project::{File, Project, is_yaml, one_or_many};
use crate::role::{self, ENTRY_POINTS, Role};
use crate::runner::task_folders;
use crate::settings::{Program, Settings};
use crate::task::{self, Problem, Task};
use kinds::Use;

#[derive(Default)]
pub struct Findings {
    /// Each with its file and line.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub sets_status: bool,
    /// A role writes a `Ready` condition of its own.
    pub sets_ready: bool,
    uses: BTreeSet<Use>,
    /// The tasks that write or read kinds that only a run can tell.
    unknown_kinds: BTreeSet<String>,
    /// Every text that a variable is given somewhere.
    values: BTreeMap<String, BTreeSet<String>>,
}

struct Checker<'a> {
    project: &'a Project,
    findings: Findings,
    /// Each file, with what it was checked as.
    visited: BTreeSet<(String, String)>,
}

/// Where a task is.
#[derive(Clone)]
struct Place {
    file: Rc<File>,
    /// Innermost first.
    roles: Vec<String>,
    playbook_folder: String,
}

pub fn check(project: &Project, settings: &Settings) -> Findings {
    let mut checker = Checker { project, findings: Findings::default(), visited: BTreeSet::new() };
    let Some(file) = checker.loaded(project.load("watches.yaml")) else { return checker.findings };
    let place = Place { file, roles: Vec::new(), playbook_folder: String::new() };
    for entry in one_or_many(Some(&place.file.root))
        .iter()
        .filter(|entry| entry.get("kind").and_then(Node::as_str) == Some(&settings.watch.kind))
    {
        checker.variables(entry.get("vars"), &place);
        checker.variables(entry.get("finalizer").and_then(|finalizer| finalizer.get("vars")), &place);
    }
    for program in [&settings.program].into_iter().chain(settings.finalizer.iter().map(|own| &own.program)) {
        match program {
            Program::Role(folder) => checker.role(folder, &Default::default(), &place),
            Program::Playbook(path) => checker.playbook(path),
        }
    }
    checker.findings
}

impl Place {
    fn of(&self, file: &Rc<File>) -> Self {
        Self { file: file.clone(), ..self.clone() }
    }

    /// Where a file of a role's `templates`, `files` or `vars` may be.
    fn folders(&self, part: &str) -> Vec<String> {
        let bases = self.roles.iter().map(String::as_str).chain([self.file.folder(), &self.playbook_folder]);
        bases.flat_map(|base| [format!("{base}/{part}"), base.to_owned()]).collect()
    }
}

impl Checker<'_> {
    fn loaded<T>(&mut self, result: Result<T, String>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(problem) => self.findings.problems.push(problem),
        }
        None
    }

    fn report(&mut self, problems: impl IntoIterator<Item = Problem>, path: &str) {
        self.findings.problems.extend(problems.into_iter().map(|(line, message)| format!("{path}:{line}: {message}")));
    }

    fn is_new(&mut self, path: &str, purpose: &str) -> bool {
        self.visited.insert((path.into(), purpose.into()))
    }

    fn playbook(&mut self, path: &str) {
        let Some(file) = self.loaded(self.project.load(path)).filter(|_| self.is_new(path, "playbook")) else { return };
        let place = Place { file: file.clone(), roles: Vec::new(), playbook_folder: file.folder().into() };
        for node in self.loaded(file.list(Some(&file.root), "plays")).unwrap_or_default() {
            self.report(play::problems(node), path);
            self.keywords(node, &place);
            if let Some(name) = play::imported(node) {
                for path in self.files(name, &[file.folder().into()], node, &place) {
                    self.playbook(&path);
                }
            }
            for name in one_or_many(node.get("vars_files")).iter().filter_map(Node::as_str) {
                for path in self.files(name, &place.folders("vars"), node, &place) {
                    self.variable_file(&path, &place);
                }
            }
            for stem in ["group_vars/all", "host_vars/localhost"] {
                let files = self.project.load_all(format!("{}/{stem}", file.folder()).trim_start_matches('/'));
                for file in self.loaded(files).unwrap_or_default() {
                    self.variable_file(&file.path, &place);
                }
            }
            for entry in self.loaded(file.list(node.get("roles"), "roles")).unwrap_or_default() {
                self.role_entry(entry, &place);
            }
            for section in ["pre_tasks", "tasks", "post_tasks", "handlers"] {
                self.tasks(node.get(section), &place);
            }
        }
    }

    fn role_entry(&mut self, entry: &Node, place: &Place) {
        self.report(task::unsupported_keywords(entry, |_| true), &place.file.path);
        self.keywords(entry, place);
        for (name, value) in role::parameters_in(entry) {
            self.variable(name, value, place);
        }
        match role::name_in(entry) {
            Some(name) if !task::is_never_run(entry) => self.roles_named(name, &Default::default(), entry, place),
            Some(_) => {}
            None => self.findings.problems.push(place.file.error(entry, "expected a role's name")),
        }
    }

    fn roles_named(&mut self, name: &str, from: &[Option<String>; 4], node: &Node, place: &Place) {
        let search_path = role::search_path(&place.playbook_folder, place.roles.first().map(String::as_str));
        for name in names::spelled_out(name, node) {
            let folders = if is_template(&name) {
                names::roles(self.project, &name, &search_path)
            } else {
                let found =
                    role::find(self.project, &name, &search_path).map_err(|message| place.file.error(node, message));
                Vec::from_iter(self.loaded(found))
            };
            for folder in folders {
                self.role(&folder, from, place);
            }
        }
    }

    fn role(&mut self, folder: &str, from: &[Option<String>; 4], outer: &Place) {
        let written = from.clone().map(|name| name.filter(|name| !is_template(name)));
        let Some(role) = self.loaded(Role::load(self.project, folder, &written)) else { return };
        if !self.is_new(folder, &format!("{from:?}")) {
            return;
        }
        let mut place = outer.clone();
        place.roles.insert(0, folder.into());
        for file in role.defaults.iter().chain(&role.vars) {
            self.variable_file(&file.path, &place);
        }
        for (file, entry) in self.loaded(role.dependencies()).unwrap_or_default() {
            self.role_entry(entry, &place.of(file));
        }
        let paths = match from[0].as_deref().filter(|name| is_template(name)) {
            Some(name) => {
                names::files(self.project, &format!("{name}{{{{ extension }}}}"), &[format!("{folder}/tasks")])
            }
            None => role.tasks.iter().map(|file| file.path.clone()).collect(),
        };
        for path in paths.iter().chain(role.handlers.iter().map(|file| &file.path)) {
            self.task_file(path, &place);
        }
        let has_specs = role.meta.as_ref().is_some_and(|meta| meta.root.get("argument_specs").is_some());
        if has_specs
            || self.project.load_if_present(&format!("{folder}/meta/argument_specs")).is_ok_and(|file| file.is_some())
        {
            self.findings
                .warnings
                .push(format!("{folder}: its argument_specs are not enforced; put those rules in the CRD"));
        }
    }

    /// The files that a name may mean. One that is written out must exist.
    fn files(&mut self, name: &str, folders: &[String], node: &Node, place: &Place) -> Vec<String> {
        let mut found = Vec::new();
        for name in names::spelled_out(name, node) {
            let paths = names::files(self.project, &name, folders);
            // Ansible misses such a file only if the task runs, and many are in branches that never do.
            if paths.is_empty() {
                self.findings
                    .warnings
                    .push(place.file.error(node, format!("the project has no file {name}, so this fails if it runs")));
            }
            found.extend(paths);
        }
        found
    }

    fn task_file(&mut self, path: &str, place: &Place) {
        if self.is_new(path, place.roles.first().map_or("", String::as_str))
            && let Some(file) = self.loaded(self.project.load(path))
        {
            self.tasks(Some(&file.root), &place.of(&file));
        }
    }

    fn tasks(&mut self, list: Option<&Node>, place: &Place) {
        for node in self.loaded(place.file.list(list, "tasks")).unwrap_or_default() {
            if task::is_never_run(node) {
                continue;
            }
            self.keywords(node, place);
            if task::is_block(node) {
                self.report(task::unsupported_keywords(node, |key| task::SECTIONS.contains(&key)), &place.file.path);
                for section in task::SECTIONS {
                    self.tasks(node.get(section), place);
                }
                continue;
            }
            match Task::parse(node) {
                Ok(task) => self.task(&task, place),
                Err(problems) => self.report(problems, &place.file.path),
            }
        }
    }

    fn task(&mut self, task: &Task, place: &Place) {
        let (node, file) = (task.node, task.written("file").unwrap_or_default());
        let templates = self.texts_of(task, place);
        match task.module.kind {
            Kind::IncludeTasks | Kind::ImportTasks => {
                let folders =
                    task_folders(&place.file.path, place.roles.first().map(String::as_str), &place.playbook_folder);
                // The playbook's folder is often the project's, with much that is no task.
                let folders = &folders[..if is_template(file) && !place.roles.is_empty() { 2 } else { folders.len() }];
                for path in
                    self.files(file, folders, node, place).iter().filter(|path| !is_template(file) || is_yaml(path))
                {
                    if !is_template(file) || self.project.load(path).is_ok_and(|file| is_task_list(&file.root)) {
                        self.task_file(path, place);
                    }
                }
            }
            Kind::IncludeRole | Kind::ImportRole => {
                let from = ENTRY_POINTS.map(|name| task.written(name).map(Into::into));
                self.roles_named(task.written("name").unwrap_or_default(), &from, node, place);
            }
            Kind::IncludeVars => {
                let name = task.written("dir").map_or(file.to_owned(), |folder| format!("{folder}/{{{{ file }}}}"));
                let folders = place.folders("vars");
                let folders = &folders[..if name.starts_with("{{ item") { 1 } else { folders.len() }];
                for path in self.files(&name, folders, node, place) {
                    if !is_template(&name) || self.project.load(&path).is_ok_and(|file| file.root.as_map().is_some()) {
                        self.variable_file(&path, place);
                    }
                }
            }
            Kind::SetFact => {
                for (name, value) in &task.arguments {
                    self.findings.values.entry(name.clone()).or_default().insert(value.to_string());
                }
            }
            _ => self.note_kinds(task, &templates, place),
        }
    }
}

fn is_task_list(root: &Node) -> bool {
    root.as_list().is_some_and(|items| items.iter().all(|item| item.get("hosts").or(item.get("kind")).is_none()))
}
