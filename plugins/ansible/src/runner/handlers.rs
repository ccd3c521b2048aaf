//! Handlers, which run once after the tasks that have notified them.

use jinja::Templar;
use jinja::yaml::Node;

use super::{Exit, Runner, Scope};
use crate::arguments::as_list;
use crate::module::Kind;
use crate::project::one_or_many;
use crate::task::{self, Task};

/// Handlers may notify each other in a circle.
const MAX_RUNS: usize = 1000;

pub struct Handler {
    node: Node,
    scope: Scope,
    is_notified: bool,
}

impl Runner {
    pub(super) fn add_handlers(&mut self, list: Option<&Node>, scope: &Scope) -> Result<(), Exit> {
        for node in scope.file.list(list, "handlers")? {
            if task::is_block(node) {
                self.add_handlers(node.get("block"), &scope.within(node)?)?;
                continue;
            }
            if let Some(task) = Task::parse(node).ok().filter(|task| task.module.kind == Kind::ImportTasks) {
                let file = self.task_file(task.written("file").unwrap_or_default(), scope);
                let file = file.map_err(|message| scope.file.error(node, message))?;
                self.add_handlers(Some(&file.root), &scope.within(node)?.entering(file.clone())?)?;
                continue;
            }
            let is_it = |known: &&mut Handler| known.scope.file.path == scope.file.path && known.node == *node;
            match self.play.handlers.iter_mut().find(is_it) {
                Some(known) => known.scope = scope.clone(),
                None => {
                    self.play.handlers.push(Handler { node: node.clone(), scope: scope.clone(), is_notified: false })
                }
            }
        }
        Ok(())
    }

    pub(super) fn notify(&mut self, templar: &Templar, scope: &Scope) -> Result<(), String> {
        let Some(topics) = &scope.notify else { return Ok(()) };
        for topic in as_list(&templar.value(topics).map_err(|error| format!("notify: {error}"))?) {
            let topic = topic.to_string();
            let has = |handler: &Handler, keyword: &str| {
                let role = handler.scope.roles.first().and_then(|folder| folder.rsplit('/').next()).unwrap_or_default();
                let names = one_or_many(handler.node.get(keyword)).iter().filter_map(Node::as_str);
                let mut names = names.filter_map(|name| self.templar(&handler.scope).text(name).ok());
                names.any(|name| name == topic || format!("{role} : {name}") == topic)
            };
            let handlers = &self.play.handlers;
            let named = handlers.iter().rposition(|handler| has(handler, "name"));
            let notified: Vec<_> =
                (0..handlers.len()).filter(|index| has(&handlers[*index], "listen")).chain(named).collect();
            if notified.is_empty() {
                return Err(format!("notify: there is no handler \"{topic}\""));
            }
            for index in notified {
                self.play.handlers[index].is_notified = true;
            }
        }
        Ok(())
    }

    pub(super) fn flush_handlers(&mut self) -> Result<(), Exit> {
        for _ in 0..MAX_RUNS {
            let Some(handler) = self.play.handlers.iter_mut().find(|handler| handler.is_notified) else {
                return Ok(());
            };
            // A write that has notified it may yet fail, or turn out to change nothing.
            self.world.cluster.borrow_mut().settle().map_err(|_| Exit::Halted)?;
            self.world.cluster.borrow_mut().unheeded.clear();
            handler.is_notified = false;
            let (node, scope) = (handler.node.clone(), handler.scope.clone());
            // A `requeue_after` as the last task does not end the run before its handlers.
            let requeue = self.requeue.take();
            self.run_node(&node, &scope)?;
            self.requeue = self.requeue.take().or(requeue);
        }
        Err(Exit::Invalid(format!("handlers have notified each other more than {MAX_RUNS} times")))
    }
}
