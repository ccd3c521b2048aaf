//! What a task inherits from the blocks, includes, roles and play around it.

use std::rc::Rc;

use jinja::yaml::Node;
use jinja::{Layer, Value};

use crate::project::{File, one_or_many};

#[derive(Clone)]
pub struct Scope {
    pub file: Rc<File>,
    pub playbook_folder: Rc<str>,
    /// The folders of the role and of those that led to it, innermost first.
    pub roles: Vec<Rc<str>>,
    pub defaults: Vec<Layer>,
    /// Of roles, blocks and tasks. Facts hide these.
    pub vars: Vec<Layer>,
    /// Of roles and includes. These hide facts.
    pub parameters: Vec<Layer>,
    /// The items of loops, which hide all else.
    pub items: Vec<Layer>,
    /// A block's are evaluated anew for each of its tasks.
    pub conditions: Vec<Value>,
    pub module_defaults: Vec<Value>,
    pub ignore_errors: Option<Value>,
    pub no_log: Option<Value>,
    pub notify: Option<Value>,
    /// How many includes and roles are around it.
    pub depth: usize,
}

impl Scope {
    pub fn new(file: Rc<File>, playbook_folder: &str) -> Self {
        Self {
            file,
            playbook_folder: playbook_folder.into(),
            roles: Vec::new(),
            defaults: Vec::new(),
            vars: Vec::new(),
            parameters: Vec::new(),
            items: Vec::new(),
            conditions: Vec::new(),
            module_defaults: Vec::new(),
            ignore_errors: None,
            no_log: None,
            notify: None,
            depth: 0,
        }
    }

    /// With the keywords of a task, block, import, role entry or play.
    pub fn within(&self, node: &Node) -> Result<Self, String> {
        let mut scope = self.clone();
        if let Some(vars) = node.get("vars") {
            scope.vars.push(self.file.variables(Some(vars))?);
        }
        scope.conditions.extend(one_or_many(node.get("when")).iter().map(Node::to_value));
        scope.module_defaults.extend(one_or_many(node.get("module_defaults")).iter().map(Node::to_value));
        let inherited =
            [("ignore_errors", &mut scope.ignore_errors), ("no_log", &mut scope.no_log), ("notify", &mut scope.notify)];
        for (keyword, value) in inherited {
            if let Some(own) = node.get(keyword).filter(|own| !own.is_null()) {
                *value = Some(own.to_value());
            }
        }
        Ok(scope)
    }

    /// Where templates and other files are looked for.
    pub fn search_path(&self) -> Vec<String> {
        let roles = self.roles.iter().map(|folder| &**folder);
        roles.chain([self.file.folder(), &self.playbook_folder]).map(Into::into).collect()
    }
}
