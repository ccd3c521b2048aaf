//! Playbooks, plays and roles.

use std::rc::Rc;

use jinja::yaml::{Content, Node};
use jinja::{Layer, to_bool};

use super::{Exit, MAX_DEPTH, Play, Runner, Scope, refusal};
use crate::arguments::as_list;
use crate::project::{File, one_or_many, variables_of};
use crate::role::{self, Role};
use crate::{play, task};

/// A role with all that it depends on.
pub struct Loaded {
    role: Role,
    /// The role's own, over those of its dependencies.
    defaults: Layer,
    vars: Layer,
    dependencies: Vec<Entry>,
}

/// An item of `roles` or `dependencies`.
struct Entry {
    file: Rc<File>,
    node: Node,
    role: Loaded,
}

impl Runner {
    pub(super) fn run_role_as_play(&mut self, folder: &str) -> Result<(), Exit> {
        let root = Node { line: 1, content: Content::List(Vec::new()) };
        let scope = Scope::new(Rc::new(File { path: "watches.yaml".into(), root }), "");
        self.base.data("playbook_dir", "/opt/ansible");
        let role = self.load_role(Role::load(&self.world.project, folder, &Default::default())?, &scope)?;
        self.expose(&role);
        let outcome = self.run_role(&role, &scope, None).and_then(|()| self.flush_handlers());
        if matches!(outcome, Err(Exit::EndOfPlay)) { Ok(()) } else { outcome }
    }

    pub(super) fn run_playbook(&mut self, path: &str, importer: Option<&Scope>) -> Result<(), Exit> {
        let file = self.world.project.load(path)?;
        let mut scope = importer.cloned().unwrap_or_else(|| Scope::new(file.clone(), ""));
        scope.playbook_folder = file.folder().into();
        let scope = scope.entering(file.clone())?;
        for node in file.list(Some(&file.root), "plays")?.iter().filter(|node| !task::is_never_run(node)) {
            let problems = play::problems(node);
            if !problems.is_empty() {
                return Err(refusal(&scope, &problems));
            }
            self.base.data("playbook_dir", format!("/opt/ansible/{}", file.folder()).trim_end_matches('/'));
            if let Some(name) = play::imported(node) {
                let name = self.templar(&scope).text(name).map_err(|error| file.error(node, error))?;
                let missing = || file.error(node, format!("the project has no playbook {name}"));
                let path = self.world.project.find([file.folder()], &name).ok_or_else(missing)?;
                self.run_playbook(&path, Some(&scope.within(node)?))?;
                continue;
            }
            match self.run_play(node, &scope) {
                Err(Exit::EndOfPlay) => {}
                Err(Exit::Failed(failed)) if is_on(node, "force_handlers", false) => {
                    return self.flush_handlers().and(Err(Exit::Failed(failed)));
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn run_play(&mut self, node: &Node, outer: &Scope) -> Result<(), Exit> {
        // A play's variables are hidden by a role's, unlike a block's.
        let scope = Scope { vars: outer.vars.clone(), ..outer.within(node)? };
        self.play = Play::default();
        self.set_play_variables(node, &scope)?;
        if is_on(node, "gather_facts", true) {
            self.gather_facts();
        }
        let mut roles = Vec::new();
        for entry in scope.file.list(node.get("roles"), "roles")? {
            let entry = self.load_entry(entry, &scope)?;
            self.expose(&entry.role);
            roles.push(entry);
        }
        self.add_handlers(node.get("handlers"), &scope)?;
        self.run_list(node.get("pre_tasks"), &scope)?;
        self.flush_handlers()?;
        roles.iter().try_for_each(|entry| self.run_entry(entry, &scope))?;
        self.run_list(node.get("tasks"), &scope)?;
        self.flush_handlers()?;
        self.run_list(node.get("post_tasks"), &scope)?;
        self.flush_handlers()
    }

    fn set_play_variables(&mut self, node: &Node, scope: &Scope) -> Result<(), Exit> {
        let (project, file) = (self.world.project.clone(), &scope.file);
        for stem in ["group_vars/all", "host_vars/localhost"] {
            let files = project.load_all(format!("{}/{stem}", file.folder()).trim_start_matches('/'))?;
            self.play.vars.extend(&variables_of(&files)?);
        }
        self.play.vars.extend(&file.variables(node.get("vars"))?);
        for entry in one_or_many(node.get("vars_files")) {
            let templar = self.templar(scope);
            let names = as_list(&templar.value(&entry.to_value()).map_err(|error| file.error(entry, error))?);
            let path = names.iter().find_map(|name| templar.find("vars", &name.to_string()));
            let path = path.ok_or_else(|| file.error(entry, "vars_files: the project has no such file"))?;
            self.play.vars.extend(&variables_of(&[project.load(&path)?])?);
        }
        Ok(())
    }

    fn load_entry(&mut self, node: &Node, scope: &Scope) -> Result<Entry, Exit> {
        let file = scope.file.clone();
        let name = role::name_in(node).ok_or_else(|| file.error(node, "expected a role's name"))?;
        let name = self.templar(scope).text(name).map_err(|error| file.error(node, error))?;
        let folder = self.find_role(&name, scope).map_err(|message| file.error(node, message))?;
        let role = self.load_role(Role::load(&self.world.project, &folder, &Default::default())?, scope)?;
        Ok(Entry { file, node: node.clone(), role })
    }

    pub(super) fn find_role(&self, name: &str, scope: &Scope) -> Result<String, String> {
        let search_path = role::search_path(&scope.playbook_folder, scope.roles.first().map(|folder| &**folder));
        role::find(&self.world.project, name, &search_path)
    }

    /// Also makes its handlers known, so that a task before it may notify them.
    pub(super) fn load_role(&mut self, role: Role, scope: &Scope) -> Result<Loaded, Exit> {
        let (mut defaults, mut vars, mut dependencies) = (Layer::default(), Layer::default(), Vec::new());
        for (file, node) in role.dependencies()? {
            let mut inner = scope.entering(file.clone())?;
            inner.roles.insert(0, role.folder.as_str().into());
            let entry = self.load_entry(node, &inner)?;
            defaults.extend(&entry.role.defaults);
            vars.extend(&entry.role.vars);
            dependencies.push(entry);
        }
        defaults.extend(&variables_of(&role.defaults)?);
        vars.extend(&variables_of(&role.vars)?);
        let loaded = Loaded { role, defaults, vars, dependencies };
        self.add_role_handlers(&loaded, scope)?;
        Ok(loaded)
    }

    fn add_role_handlers(&mut self, loaded: &Loaded, scope: &Scope) -> Result<(), Exit> {
        let Some(file) = &loaded.role.handlers else { return Ok(()) };
        let scope = Scope { conditions: Vec::new(), notify: None, ..loaded.scope(scope).entering(file.clone())? };
        self.add_handlers(Some(&file.root), &scope)
    }

    /// Lets every later task of the play see the role's variables.
    pub(super) fn expose(&mut self, loaded: &Loaded) {
        self.play.role_defaults.extend(&loaded.defaults);
        self.play.role_vars.extend(&loaded.vars);
    }

    fn run_entry(&mut self, entry: &Entry, outer: &Scope) -> Result<(), Exit> {
        let Entry { file, node, role } = entry;
        if task::is_never_run(node) {
            return Ok(());
        }
        let mut scope = Scope { file: file.clone(), ..outer.clone() }.within(node)?;
        let mut parameters = Layer::default();
        let mut identity = role.role.folder.clone();
        for (name, value) in role::parameters_in(node) {
            parameters.text(name, value.to_value());
            identity += &format!(" {name}={}", value.to_value());
        }
        for keyword in ["vars", "when"].iter().filter_map(|keyword| node.get(keyword)) {
            identity += &keyword.to_value().to_string();
        }
        scope.parameters.push(parameters);
        let repeats = role.role.meta.as_ref().is_some_and(|meta| is_on(&meta.root, "allow_duplicates", false));
        self.run_role(role, &scope, Some(identity).filter(|_| !repeats))
    }

    /// A role with an `identity` runs once in a play.
    pub(super) fn run_role(&mut self, loaded: &Loaded, outer: &Scope, identity: Option<String>) -> Result<(), Exit> {
        if identity.as_ref().is_some_and(|identity| self.play.finished_roles.contains(identity)) {
            return Ok(());
        }
        let (scope, before) = (loaded.scope(outer), self.tally.ok);
        // Its handlers get the parameters that it runs with.
        self.add_role_handlers(loaded, outer)?;
        loaded.dependencies.iter().try_for_each(|entry| self.run_entry(entry, &scope))?;
        if let Some(file) = &loaded.role.tasks {
            match self.run_list(Some(&file.root), &scope.entering(file.clone())?) {
                Err(Exit::EndOfRole) => {}
                outcome => outcome?,
            }
        }
        if self.tally.ok > before {
            self.play.finished_roles.extend(identity);
        }
        Ok(())
    }
}

impl Loaded {
    fn scope(&self, outer: &Scope) -> Scope {
        let mut scope = outer.clone();
        let mut vars = self.vars.clone();
        vars.data("role_name", self.role.name.as_str());
        vars.data("ansible_role_name", self.role.name.as_str());
        vars.data("role_path", format!("/opt/ansible/{}", self.role.folder));
        scope.defaults.push(self.defaults.clone());
        // Each role around it has one layer, and those come before the layers of blocks and tasks.
        scope.vars.insert(scope.roles.len().min(scope.vars.len()), vars);
        scope.roles.insert(0, self.role.folder.as_str().into());
        scope
    }
}

impl Scope {
    pub(super) fn entering(&self, file: Rc<File>) -> Result<Self, String> {
        if self.depth >= MAX_DEPTH {
            return Err(format!("{}: includes and roles are nested more than {MAX_DEPTH} deep", file.path));
        }
        Ok(Self { file, depth: self.depth + 1, ..self.clone() })
    }
}

fn is_on(node: &Node, keyword: &str, default: bool) -> bool {
    node.get(keyword).and_then(|value| to_bool(&value.to_value())).unwrap_or(default)
}
