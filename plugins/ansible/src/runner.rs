//! Runs plays, roles, blocks and tasks in order.

mod actions;
mod facts;
mod handlers;
mod includes;
mod loops;
mod plays;
mod scope;
mod tasks;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use jinja::yaml::Node;
use jinja::{Layer, Templar, Value, Variables};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use wasmop_sdk::Event;

use crate::settings::{Program, Settings, operator_meta};
use crate::task::{self, Task};
use crate::world::World;
use handlers::Handler;
pub use includes::task_folders;
use scope::Scope;

/// Of includes and roles within each other.
const MAX_DEPTH: usize = 64;

/// Why the next task does not run.
pub enum Exit {
    /// A task has failed, which a `rescue` may mend.
    Failed(Box<Failed>),
    /// The project is at fault, whatever its tasks say about errors.
    Invalid(String),
    /// The pass ends, and a later one goes on.
    Halted,
    /// A `requeue_after` has ended the run before its last task.
    Requeued,
    EndOfPlay,
    EndOfRole,
}

pub struct Failed {
    /// With the task's file, line and name.
    pub message: String,
    task: Value,
    result: Json,
}

/// How many tasks went which way.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub ok: u32,
    pub changed: u32,
    pub skipped: u32,
    pub failures: u32,
}

pub struct Runner {
    world: Rc<World>,
    /// Hidden by every other variable.
    base: Layer,
    play: Play,
    included: Layer,
    facts: Layer,
    extra: Layer,
    pub tally: Tally,
    pub events: Vec<Event>,
    /// The lines of `debug` tasks, and the failures that were ignored.
    pub log: Vec<String>,
    /// The delay of a `requeue_after`, and its task.
    pub requeue: Option<(Duration, String)>,
}

/// What lasts for one play.
#[derive(Default)]
struct Play {
    /// Of the roles whose variables every task sees.
    role_defaults: Layer,
    role_vars: Layer,
    vars: Layer,
    handlers: Vec<Handler>,
    finished_roles: BTreeSet<String>,
}

impl From<String> for Exit {
    fn from(message: String) -> Self {
        Self::Invalid(message)
    }
}

impl Runner {
    pub fn new(world: Rc<World>, settings: &Settings) -> Self {
        let parent = world.cluster.borrow().journal.parent.clone();
        let mut base = Layer::default();
        // Its name before operator-sdk 1.0.
        base.data("meta", operator_meta(&parent));
        base.data("inventory_hostname", "localhost");
        base.data("ansible_check_mode", false);
        base.data("ansible_verbosity", 0);
        Self {
            world,
            base,
            play: Play::default(),
            included: Layer::default(),
            facts: Layer::default(),
            extra: settings.variables(&parent),
            tally: Tally::default(),
            events: Vec::new(),
            log: Vec::new(),
            requeue: None,
        }
    }

    pub fn run(&mut self, program: &Program) -> Result<(), Exit> {
        match program {
            Program::Role(folder) => self.run_role_as_play(folder),
            Program::Playbook(path) => self.run_playbook(path, None),
        }
    }

    /// The layers are in Ansible's order of precedence.
    fn templar(&self, scope: &Scope) -> Templar {
        let Play { role_defaults, role_vars, vars, .. } = &self.play;
        let layers = [&self.base, role_defaults].into_iter().chain(&scope.defaults).chain([vars, role_vars]);
        let layers = layers.chain(&scope.vars).chain([&self.included, &self.facts]).chain(&scope.parameters);
        let variables: Variables = layers.chain([&self.extra]).chain(&scope.items).cloned().collect();
        Templar::new(self.world.clone(), variables, scope.search_path())
    }

    fn run_list(&mut self, list: Option<&Node>, scope: &Scope) -> Result<(), Exit> {
        scope.file.list(list, "tasks")?.iter().try_for_each(|node| self.run_node(node, scope))
    }

    fn run_node(&mut self, node: &Node, scope: &Scope) -> Result<(), Exit> {
        if task::is_never_run(node) {
            return Ok(());
        }
        if task::is_block(node) {
            return self.run_block(node, &scope.within(node)?);
        }
        let task = Task::parse(node).map_err(|problems| refusal(scope, &problems))?;
        self.run_task(&task, scope)
    }

    fn run_block(&mut self, block: &Node, scope: &Scope) -> Result<(), Exit> {
        let mut outcome = self.run_list(block.get("block"), scope);
        if let (Err(Exit::Failed(failed)), Some(rescue)) = (&outcome, block.get("rescue")) {
            self.tally.failures -= 1;
            self.facts.data("ansible_failed_task", failed.task.clone());
            self.facts.data("ansible_failed_result", jinja::from_json(&failed.result));
            outcome = self.run_list(Some(rescue), scope);
        }
        if matches!(outcome, Ok(()) | Err(Exit::Failed(_))) {
            match (self.run_list(block.get("always"), scope), &mut outcome) {
                (Err(Exit::Failed(second)), Err(Exit::Failed(first))) => {
                    first.message += &format!("\n{}", second.message)
                }
                (always, _) => always?,
            }
        }
        outcome
    }
}

fn refusal(scope: &Scope, problems: &[task::Problem]) -> Exit {
    let lines: Vec<_> =
        problems.iter().map(|(line, message)| format!("{}:{line}: {message}", scope.file.path)).collect();
    Exit::Invalid(lines.join("\n"))
}

fn failure(message: String) -> Json {
    json!({"changed": false, "failed": true, "msg": message})
}
