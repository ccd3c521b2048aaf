//! One task: its loop, conditions, retries and result.

use std::time::Duration;

use jinja::yaml::Node;
use jinja::{Layer, Templar, Value, ValueKind, entries, from_json, to_bool, to_json};
use serde_json::{Value as Json, json};

use super::includes::Inclusion;
use super::{Exit, Failed, Runner, Scope, failure, loops};
use crate::arguments::{self, Arguments};
use crate::cluster::Stop;
use crate::module::{Kind, short_name};
use crate::objects::{items, text};
use crate::project::one_or_many;
use crate::task::Task;

/// A task in its place, and what it leaves to be done once its loop has ended.
pub struct Running<'a> {
    pub task: &'a Task<'a>,
    pub title: String,
    /// Without the task's own keywords.
    pub outer: &'a Scope,
    pub inclusions: Vec<Inclusion>,
    pub meta: Option<String>,
    /// Whether `no_log` holds, for any item.
    pub is_secret: bool,
}

impl Runner {
    pub(super) fn run_task(&mut self, task: &Task, outer: &Scope) -> Result<(), Exit> {
        let (scope, title) = (outer.within(task.node)?, task.title(&outer.file.path));
        self.world.cluster.borrow_mut().task = title.clone();
        let mut running = Running { task, title, outer, inclusions: Vec::new(), meta: None, is_secret: false };
        let was_requeued = self.requeue.is_some();
        let outcome = self.run_items(&mut running, &scope);
        if was_requeued && !outcome.as_ref().is_ok_and(|result| result["skipped"] == true) {
            return Err(Exit::Requeued);
        }
        let result = self.checked(outcome)?;
        self.register(task, &result);
        self.conclude(&running, &scope, result)?;
        running.inclusions.into_iter().try_for_each(|inclusion| self.include(inclusion))?;
        match running.meta.as_deref() {
            Some("flush_handlers") => self.flush_handlers(),
            Some("end_play" | "end_host" | "end_batch") => Err(Exit::EndOfPlay),
            Some("end_role") if !outer.roles.is_empty() => Err(Exit::EndOfRole),
            _ => Ok(()),
        }
    }

    /// An error becomes a failed result.
    fn checked(&self, outcome: Result<Json, Stop>) -> Result<Json, Exit> {
        match outcome.and_then(|result| self.world.cluster.borrow().check_not_halted().map(|()| result)) {
            Ok(result) => Ok(result),
            Err(Stop::Failed(message)) if self.world.cluster.borrow().halt.is_none() => Ok(failure(message)),
            Err(_) => Err(Exit::Halted),
        }
    }

    fn register(&mut self, task: &Task, result: &Json) {
        if let Some(name) = task.node.get("register").and_then(Node::as_str) {
            self.facts.data(name, from_json(result));
        }
    }

    fn conclude(&mut self, running: &Running, scope: &Scope, mut result: Json) -> Result<(), Exit> {
        if result["skipped"] == true {
            self.tally.skipped += 1;
            return Ok(());
        }
        if result["changed"] == true && result["failed"] != true {
            self.tally.changed += 1;
            if let Err(message) = self.notify(&self.templar(scope), scope) {
                result = failure(message);
            }
        }
        if result["failed"] != true {
            self.tally.ok +=
                u32::from(!matches!(running.task.module.kind, Kind::ImportTasks | Kind::ImportRole | Kind::Meta));
            return Ok(());
        }
        let is_secret = running.is_secret || self.is_secret(scope);
        let cause = if is_secret { "it failed, and no_log hides why".into() } else { cause_of(&result) };
        let message = format!("{}: {cause}", running.title);
        if self.flag(scope.ignore_errors.as_ref(), scope) == Some(true) {
            self.tally.ok += 1;
            self.log.push(format!("{message} (ignored)"));
            return Ok(());
        }
        self.tally.failures += 1;
        let name = running.task.node.get("name").map_or_else(|| "".into(), Node::to_value);
        let task = Value::from_pairs([("name", name), ("action", running.task.module_name.as_str().into())]);
        Err(Exit::Failed(Failed { message, task, result }.into()))
    }

    fn flag(&self, keyword: Option<&Value>, scope: &Scope) -> Option<bool> {
        keyword.map_or(Some(false), |keyword| to_bool(&self.templar(scope).value(keyword).ok()?))
    }

    /// A `no_log` that cannot be evaluated hides.
    fn is_secret(&self, scope: &Scope) -> bool {
        self.flag(scope.no_log.as_ref(), scope) != Some(false)
    }

    fn run_items(&mut self, running: &mut Running, scope: &Scope) -> Result<Json, Stop> {
        let (task, templar) = (running.task, self.templar(scope));
        let items = match loops::items(task, &templar) {
            Ok(Some(items)) => items,
            Ok(None) => return self.run_item(running, scope),
            // The condition may be there to guard the loop.
            Err(error) if error.undefined && holds(&templar, &scope.conditions) == Ok(false) => return Ok(skipped()),
            Err(error) => return Err(error.into()),
        };
        let mut results = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let mut scope = scope.clone();
            scope.items.push(loops::variables(task, &items, index));
            if let Some(pause) = task.loop_control("pause").filter(|_| index > 0) {
                let pause = arguments::seconds("pause", &templar.value(&pause.to_value())?)?;
                self.world.cluster.borrow_mut().pause(pause)?;
            }
            let outcome = self.run_item(running, &scope);
            let mut result = self.checked(outcome).map_err(|_| Stop::Halted)?;
            result[task.loop_variable()] = to_json(item)?;
            result["ansible_loop_var"] = task.loop_variable().into();
            self.register(task, &result);
            results.push(result);
            let exit = conditions(task.loop_control("break_when"));
            if !exit.is_empty() && holds(&self.templar(&scope), &exit)? {
                break;
            }
        }
        let any = |outcome: &str| results.iter().any(|result| result[outcome] == true);
        let message = if any("failed") { "One or more items failed" } else { "All items completed" };
        let is_skipped = results.iter().all(|result| result["skipped"] == true);
        Ok(
            json!({"changed": any("changed"), "failed": any("failed"), "skipped": is_skipped, "msg": message, "results": results}),
        )
    }

    fn run_item(&mut self, running: &mut Running, scope: &Scope) -> Result<Json, Stop> {
        let (task, templar) = (running.task, self.templar(scope));
        // An import's conditions are for each of its tasks.
        let is_import = matches!(task.module.kind, Kind::ImportTasks | Kind::ImportRole);
        if !is_import && !holds(&templar, &scope.conditions).map_err(|error| format!("when: {error}"))? {
            return Ok(skipped());
        }
        if self.requeue.is_some() {
            return Ok(json!({}));
        }
        running.is_secret |= self.is_secret(scope);
        if task.module.writes() && scope.conditions.iter().any(|condition| condition.to_string().contains("changed")) {
            self.world.cluster.borrow_mut().unheeded.clear();
        }
        let setting = |name: &str| task.node.get(name).map(|node| templar.value(&node.to_value())).transpose();
        let until = conditions(task.node.get("until"));
        let retries = setting("retries")?.map(|retries| arguments::count("retries", &retries)).transpose()?;
        if until.is_empty() && retries.is_none() {
            return self.attempt(running, &templar, scope);
        }
        let delay = setting("delay")?.map(|delay| arguments::seconds("delay", &delay)).transpose()?;
        let delay = delay.unwrap_or(Duration::from_secs(5)).max(Duration::from_secs(1));
        let attempts = self.world.cluster.borrow_mut().begin_attempts()?;
        let mut result = self.attempt(running, &templar, scope)?;
        self.world.cluster.borrow_mut().settle()?;
        result["attempts"] = self.world.cluster.borrow().count_attempts(&attempts, delay).into();
        let is_met = match holds(&self.templar_with_result(task, scope, &result), &until) {
            _ if until.is_empty() => result["failed"] != true,
            // What a preview has not made has no status.
            Err(_) if self.world.cluster.borrow().is_preview => false,
            is_met => is_met.map_err(|error| format!("until: {error}"))?,
        };
        let retries = retries.unwrap_or(3);
        if !is_met && self.world.cluster.borrow_mut().retry(&attempts, retries, delay, task.module.writes())? {
            if result["failed"] != true {
                result["msg"] = format!("until: the condition does not hold after {retries} retries").into();
            }
            result["failed"] = true.into();
        }
        Ok(result)
    }

    fn attempt(&mut self, running: &mut Running, templar: &Templar, scope: &Scope) -> Result<Json, Stop> {
        let task = running.task;
        let arguments = templated_arguments(task, templar, scope)?;
        let mut result = match self.act(running, arguments, templar, scope) {
            Err(Stop::Failed(message)) => failure(message),
            outcome => outcome?,
        };
        if task.node.get("register").is_some() && task.module.writes() {
            self.world.cluster.borrow_mut().settle()?;
        }
        for (keyword, field) in [("changed_when", "changed"), ("failed_when", "failed")] {
            result[field] = (result[field] == true).into();
            let conditions = conditions(task.node.get(keyword));
            if !conditions.is_empty() {
                let templar = self.templar_with_result(task, scope, &result);
                result[field] = holds(&templar, &conditions).map_err(|error| format!("{keyword}: {error}"))?.into();
            }
        }
        Ok(result)
    }

    fn templar_with_result(&self, task: &Task, scope: &Scope, result: &Json) -> Templar {
        let (mut scope, mut layer) = (scope.clone(), Layer::default());
        if let Some(name) = task.node.get("register").and_then(Node::as_str) {
            layer.data(name, from_json(result));
        }
        scope.items.push(layer);
        self.templar(&scope)
    }
}

fn templated_arguments(task: &Task, templar: &Templar, scope: &Scope) -> Result<Arguments, Stop> {
    let mut arguments = Arguments::default();
    let own = short_name(&task.module_name);
    let is_for_task = |name: &str| match name.strip_prefix("group/") {
        Some(group) => short_name(group) == "k8s" && own.starts_with("k8s"),
        None => short_name(name) == own,
    };
    for (module, defaults) in scope.module_defaults.iter().flat_map(entries) {
        if is_for_task(&module.to_string()) {
            for (name, value) in entries(&templar.value(&defaults)?) {
                arguments.0.insert(task.module.argument(&name.to_string())?.into(), value);
            }
        }
    }
    for computed in &task.computed {
        let computed = Some(templar.value(computed)?).filter(|map| map.kind() == ValueKind::Map);
        for (name, value) in entries(&computed.ok_or_else(|| "the arguments must be a map".to_owned())?) {
            arguments.0.insert(task.module.argument(&name.to_string())?.into(), value);
        }
    }
    // These are expressions or keywords. Templating them first would make code of data.
    let is_code = |name: &str| {
        matches!(
            (task.module.kind, name),
            (Kind::Assert, "that") | (Kind::Debug, "var") | (Kind::IncludeTasks | Kind::IncludeRole, "apply")
        )
    };
    for (name, value) in task.arguments.iter().filter(|(name, _)| !is_code(name)) {
        let value = templar.value(value).map_err(|error| format!("{name}: {error}"))?;
        if !jinja::is_omit(&value) {
            arguments.0.insert(templar.text(name)?, value);
        }
    }
    Ok(arguments)
}

fn conditions(node: Option<&Node>) -> Vec<Value> {
    one_or_many(node).iter().map(Node::to_value).collect()
}

pub fn holds(templar: &Templar, conditions: &[Value]) -> jinja::Result<bool> {
    for condition in conditions {
        if !condition.as_str().map_or(Ok(condition.is_true()), |text| templar.condition(text))? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn skipped() -> Json {
    json!({"changed": false, "skipped": true, "skip_reason": "Conditional result was False"})
}

/// The failed items of a loop are named by number, since an item may be a secret.
fn cause_of(result: &Json) -> String {
    let failed = items(&result["results"]).iter().enumerate().filter(|(_, item)| item["failed"] == true);
    let causes: Vec<_> =
        failed.take(3).map(|(index, item)| format!("item {}: {}", index + 1, cause_of(item))).collect();
    match &result["msg"] {
        _ if !causes.is_empty() => causes.join("; "),
        Json::Null => "failed_when holds".into(),
        message if message.is_string() => text(message).into(),
        message => message.to_string(),
    }
}
