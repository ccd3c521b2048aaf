//! Tells a task's module and arguments from its keywords.

use jinja::yaml::Node;
use jinja::{Value, ValueKind, entries, is_template};

use crate::free_form;
use crate::module::{Kind, META_ACTIONS, Module};
use crate::project::one_or_many;

/// Of blocks, roles and plays too.
const SHARED: &str =
    "name when vars tags ignore_errors no_log notify module_defaults collections check_mode delegate_to";
/// These mean nothing where there is one host, and no program is run.
const IDLE: &str = "become become_user become_method become_flags become_exe connection remote_user port environment \
    run_once throttle diff debugger any_errors_fatal ignore_unreachable delegate_facts timeout";
const OWN: &str = "register loop loop_control until retries delay failed_when changed_when args listen";
pub const SECTIONS: [&str; 3] = ["block", "rescue", "always"];
const LOOP_CONTROL: &str = "loop_var index_var label extended extended_allitems pause break_when";

pub struct Task<'a> {
    pub node: &'a Node,
    /// As it is written, with its collection.
    pub module_name: String,
    pub module: Module,
    /// Not yet templated, each under its main name.
    pub arguments: Vec<(String, Value)>,
    /// Templates that give a map of further arguments.
    pub computed: Vec<Value>,
}

/// A line, and what is wrong there.
pub type Problem = (usize, String);

pub fn is_among(list: &str, key: &str) -> bool {
    list.split_whitespace().any(|known| known == key)
}

pub fn is_block_keyword(key: &str) -> bool {
    is_among(SHARED, key) || is_among(IDLE, key)
}

pub fn is_block(node: &Node) -> bool {
    SECTIONS.iter().any(|section| node.get(section).is_some())
}

pub fn is_local(host: &str) -> bool {
    matches!(host.trim(), "localhost" | "127.0.0.1" | "all" | "local")
}

/// Ansible runs these only when it is asked to by tag, which the operator never does.
pub fn is_never_run(node: &Node) -> bool {
    let has_tag = |tag| one_or_many(node.get("tags")).iter().any(|given| given.as_str() == Some(tag));
    has_tag("never") && !has_tag("always")
}

/// The keywords of a block, role entry or play that cannot be honoured. `own` are those that only it has.
pub fn unsupported_keywords(node: &Node, own: impl Fn(&str) -> bool) -> Vec<Problem> {
    let problem = |(key, value): &(Node, Node)| {
        let message = match key.as_str().unwrap_or_default() {
            "delegate_to" if !value.as_str().is_some_and(is_local) => "delegate_to may only name localhost".into(),
            "check_mode" if jinja::to_bool(&value.to_value()) != Some(false) => {
                "check_mode is not supported; use wasmop diff".into()
            }
            key if is_block_keyword(key) || own(key) => return None,
            key => format!("the keyword {key} is not supported here; docs/ansible.md lists those that are"),
        };
        Some((key.line, message))
    };
    node.as_map().unwrap_or_default().iter().filter_map(problem).collect()
}

impl<'a> Task<'a> {
    pub fn parse(node: &'a Node) -> Result<Self, Vec<Problem>> {
        let map =
            node.as_map().ok_or_else(|| vec![(node.line, "a task must be a map, with a module as one key".into())])?;
        let is_own = |key: &str| is_among(OWN, key) || key.starts_with("with_");
        let is_keyword = |key: &str| is_own(key) || is_block_keyword(key) || is_among("async poll", key);
        let actions: Vec<_> = map.iter().filter(|(key, _)| key.as_str().is_some_and(|key| !is_keyword(key))).collect();
        let is_module = |key: &Node| key.as_str().is_some_and(|key| Module::named(key).is_ok());
        let Some((key, value)) = actions.iter().find(|(key, _)| is_module(key)).or(actions.first()) else {
            return Err(vec![(node.line, "the task has no module".into())]);
        };
        let name = key.as_str().unwrap_or_default();
        let mut problems = unsupported_keywords(node, |key| is_own(key) || key == name);
        for (key, _) in node.get("loop_control").and_then(Node::as_map).unwrap_or_default() {
            if let Some(name) = key.as_str().filter(|name| !is_among(LOOP_CONTROL, name)) {
                problems.push((key.line, format!("loop_control has no option {name}")));
            }
        }
        let (module_name, given) = action(name, value.to_value());
        let module = match Module::named(&module_name) {
            Ok(module) => module,
            Err(message) => return Err([(key.line, message)].into_iter().chain(problems).collect()),
        };
        let mut task = Self { node, module_name, module, arguments: Vec::new(), computed: Vec::new() };
        for given in node.get("args").map(Node::to_value).into_iter().chain([given]) {
            problems.extend(task.add_arguments(given).into_iter().map(|message| (key.line, message)));
        }
        problems.extend(task.misuse().map(|message| (key.line, message)));
        if problems.is_empty() { Ok(task) } else { Err(problems) }
    }

    fn add_arguments(&mut self, given: Value) -> Vec<String> {
        let mut named: Vec<_> = entries(&given).into_iter().map(|(key, value)| (key.to_string(), value)).collect();
        if let Some(line) = given.as_str() {
            let (pairs, rest) = free_form::parse(line);
            named.extend(pairs.into_iter().map(|(key, value)| (key, Value::from(value))));
            match self.module.unnamed_argument() {
                _ if rest.is_empty() => {}
                Some(name) => named.push((name.into(), rest.into())),
                None if rest.starts_with("{{") => self.computed.push(rest.into()),
                None => return vec!["arguments on one line must each be NAME=VALUE".into()],
            }
        } else if !matches!(given.kind(), ValueKind::Map | ValueKind::None) {
            return vec!["the arguments must be a map".into()];
        }
        let mut problems = Vec::new();
        for (name, value) in named {
            match self.module.argument(&name) {
                Ok(name) => self.arguments.push((name.into(), value)),
                Err(message) => problems.push(message),
            }
        }
        problems
    }

    fn misuse(&self) -> Option<String> {
        let action = self.written("action").unwrap_or_default();
        Some(match self.module.kind {
            Kind::ImportTasks | Kind::ImportRole if self.loop_keyword().is_some() => {
                "an import cannot loop; use an include".into()
            }
            Kind::Meta if !META_ACTIONS.contains(&action) && !is_template(action) => {
                format!("meta: {action} is not supported")
            }
            Kind::Pause if self.argument("seconds").or(self.argument("minutes")).is_none() => {
                "pause needs seconds or minutes, since nobody can answer a prompt".into()
            }
            _ => return None,
        })
    }

    pub fn argument(&self, name: &str) -> Option<&Value> {
        self.arguments.iter().rfind(|(given, _)| given == name).map(|(_, value)| value)
    }

    pub fn written(&self, name: &str) -> Option<&str> {
        self.argument(name)?.as_str()
    }

    /// `loop` or a `with_NAME`, and its value.
    pub fn loop_keyword(&self) -> Option<(&'a str, &'a Node)> {
        let mut keys = self.node.as_map()?.iter().filter_map(|(key, value)| Some((key.as_str()?, value)));
        keys.find(|(key, _)| *key == "loop" || key.starts_with("with_"))
    }

    pub fn loop_control(&self, option: &str) -> Option<&'a Node> {
        self.node.get("loop_control")?.get(option)
    }

    pub fn loop_variable(&self) -> &'a str {
        self.loop_control("loop_var").and_then(Node::as_str).unwrap_or("item")
    }

    /// The name is not templated, since it could then show a secret.
    pub fn title(&self, path: &str) -> String {
        let name = self.node.get("name").and_then(Node::as_str).unwrap_or(&self.module_name);
        format!("{path}:{}: task \"{}\"", self.node.line, name.trim())
    }
}

/// `action` and `local_action` have the module's name in their value.
fn action(key: &str, value: Value) -> (String, Value) {
    if key != "action" && key != "local_action" {
        return (key.into(), value);
    }
    if let Some(line) = value.as_str() {
        let (name, rest) = line.trim().split_once(' ').unwrap_or((line, ""));
        return (name.into(), rest.into());
    }
    let (names, rest): (Vec<_>, Vec<_>) =
        entries(&value).into_iter().partition(|(key, _)| key.as_str() == Some("module"));
    (names.first().map(|(_, name)| name.to_string()).unwrap_or_default(), Value::from_pairs(rest))
}
