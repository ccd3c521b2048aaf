//! Actions: a user asks through an annotation on the parent, and the host answers through another.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::expression::{self, Subject};
use crate::interface::operations::{Confirmation, OperationEffect};
use crate::interface::options::{Action, ArgumentType, DeclaredAction, DescriptionOptions, View};
use crate::message::{printable, shortened};
use crate::{json, marks};

const VERSION: u32 = 1;
const USER_BYTES: usize = 256;
const MAX_OPERATIONS: usize = 8;

/// The `wasmop.dev/action-result` annotation.
#[derive(Serialize, Deserialize)]
pub struct ActionResult {
    v: u32,
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// For a request that waits. Its sender may have no right to read the Reconciler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow: Option<Follow>,
}

/// How to follow an action's operation.
#[derive(Serialize, Deserialize)]
pub struct Follow {
    /// None if the action is done once it is accepted.
    pub effect: Option<OperationEffect>,
    pub view: View,
}

/// The text of the `wasmop.dev/action` annotation. `seen` is the `digest` of what the user was shown.
pub fn request_annotation(action: &Action, seen: Option<&str>, waits: bool) -> String {
    let mut request = json!(action);
    request["v"] = VERSION.into();
    if let Some(seen) = seen {
        request["seen"] = seen.into();
    }
    if waits {
        request["wait"] = true.into();
    }
    request.to_string()
}

/// It differs whenever something does that a confirmation rests on.
pub fn digest(confirmation: &Confirmation, parent: &Subject) -> String {
    let sources =
        confirmation.unchanged.iter().map(String::as_str).chain([confirmation.deletes.as_str(), "/metadata/uid"]);
    json::short_hash(&sources.map(|source| parent.value(source)).collect::<Value>().to_string())
}

/// Whether a viewer can evaluate all that a description declares for actions and operations.
pub(crate) fn check_declared(options: &DescriptionOptions) -> Result<(), String> {
    let view = options.view.clone().unwrap_or_default();
    if view.operations.len() > MAX_OPERATIONS {
        return Err(format!("view.operations has more than the limit of {MAX_OPERATIONS} entries"));
    }
    for (index, action) in options.actions.iter().enumerate() {
        if action.operation.is_some() && view.operations.is_empty() {
            return Err(format!("actions[{index}].operation needs view.operations, to say where its progress is"));
        }
        check_sources(&format!("actions[{index}]"), &json!({"when": action.when, "confirm": action.confirm}))?;
    }
    check_sources("view", &json!({"operations": view.operations, "history": view.history}))
}

/// Every text in these is a pointer or an expression.
fn check_sources(path: &str, value: &Value) -> Result<(), String> {
    match value {
        Value::String(text) if !text.is_empty() && !text.starts_with('/') => expression::check(text)
            .map_err(|why| format!("{path}: {why}; give a JSON pointer, a CEL expression or 'a quoted text'")),
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| check_sources(&format!("{path}[{index}]"), item))
        }
        _ => json::fields(value).try_for_each(|(name, field)| check_sources(&format!("{path}.{name}"), field)),
    }
}

/// The action that the parent asks for, if it is one that the plugin declares. Any other is refused at once.
pub fn pending(parent: &mut Value, declared: &[DeclaredAction]) -> Option<Action> {
    let text = parent["metadata"]["annotations"][marks::ACTION].as_str()?;
    let request: Value = serde_json::from_str(text).unwrap_or_default();
    let checked = match Action::deserialize(&request) {
        Ok(_) if request["v"].as_u64() > Some(VERSION.into()) => {
            Err("the request is from a later wasmop; upgrade the host".into())
        }
        Ok(_) if request["wait"] == true && declared.iter().all(|action| action.operation.is_none()) => {
            Err("its plugin declares no operation to wait for; leave --wait out".into())
        }
        Ok(action) if has_changed(parent, &request, declared) => {
            Err(format!("it has changed since {} was opened for confirmation; look again", action.name))
        }
        Ok(action) => check(Action { user: shortened(&printable(&action.user), USER_BYTES), ..action }, declared),
        Err(_) => Err(format!("the annotation {} must be JSON with an id and a name", marks::ACTION)),
    };
    checked.map_err(|refusal| answer(parent, json::text(&request["id"]), Some(refusal), None)).ok()
}

fn has_changed(parent: &Value, request: &Value, declared: &[DeclaredAction]) -> bool {
    let declaration = declared.iter().find(|declaration| request["name"] == *declaration.name);
    match (request["seen"].as_str(), declaration.and_then(|declaration| declaration.confirm.as_ref())) {
        (Some(seen), Some(confirmation)) => seen != digest(confirmation, &Subject::new(parent)),
        _ => false,
    }
}

pub fn answer(parent: &mut Value, id: &str, refused: Option<String>, options: Option<&DescriptionOptions>) {
    let request = json::parse(json::text(&parent["metadata"]["annotations"][marks::ACTION])).unwrap_or_default();
    let follow = options.filter(|_| request["wait"] == true && refused.is_none()).map(|options| {
        let declared = options.actions.iter().find(|declared| request["name"] == *declared.name);
        Follow {
            effect: declared.and_then(|declared| declared.operation),
            view: options.view.clone().unwrap_or_default(),
        }
    });
    marks::set_annotation(parent, marks::ACTION, None);
    marks::set_annotation(
        parent,
        marks::ACTION_RESULT,
        Some(json!(ActionResult { v: VERSION, id: id.into(), refused, follow }).to_string()),
    );
}

/// Also gives arguments their declared types, since a command line has only text.
fn check(mut action: Action, declared: &[DeclaredAction]) -> Result<Action, String> {
    let list = |names: Vec<&str>| if names.is_empty() { "none".into() } else { names.join(", ") };
    let name = &action.name;
    let Some(declaration) = declared.iter().find(|declaration| declaration.name == *name) else {
        return Err(format!(
            "there is no action `{name:.80}`; the plugin has {}",
            list(declared.iter().map(|known| &*known.name).collect())
        ));
    };
    for (key, value) in &mut action.arguments {
        let Some(argument) = declaration.arguments.iter().find(|argument| argument.name == *key) else {
            return Err(format!(
                "{name} has no argument `{key:.80}`; it takes {}",
                list(declaration.arguments.iter().map(|known| &*known.name).collect())
            ));
        };
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        *value = match argument.value_type {
            ArgumentType::String => text.into(),
            ArgumentType::Integer => {
                text.parse::<i64>().map_err(|_| format!("the argument {key} must be an integer"))?.into()
            }
            ArgumentType::Boolean => {
                text.parse::<bool>().map_err(|_| format!("the argument {key} must be a boolean: true or false"))?.into()
            }
        };
    }
    match declaration
        .arguments
        .iter()
        .find(|argument| argument.required && !action.arguments.contains_key(&argument.name))
    {
        Some(missing) => Err(format!("{name} needs the argument {0}; give it as {0}=VALUE", missing.name)),
        None => Ok(action),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interface::options::parse;

    #[test]
    fn a_confirmed_request_is_refused_once_what_was_shown_has_changed() {
        let options = r#"{"actions": [{"name": "go", "confirm": {"unchanged": ["/spec"]}}]}"#;
        let declared = parse::<DescriptionOptions>(options).unwrap().actions;
        let shown = json!({"metadata": {"uid": "a"}, "spec": {"size": 1}});
        let seen = digest(declared[0].confirm.as_ref().unwrap(), &Subject::new(&shown));
        let action = Action { id: "1".into(), name: "go".into(), arguments: Default::default(), user: "ann".into() };
        for (change, is_taken) in [
            (json!({"status": {"size": 2}}), true),
            (json!({"spec": {"size": 2}}), false),
            (json!({"metadata": {"uid": "b"}}), false),
        ] {
            let mut parent = shown.clone();
            json_patch::merge(&mut parent, &change);
            marks::set_annotation(&mut parent, marks::ACTION, Some(request_annotation(&action, Some(&seen), false)));
            assert_eq!(pending(&mut parent, &declared).map(|action| action.user), is_taken.then(|| "ann".into()));
        }
    }

    #[test]
    fn a_declaration_that_cannot_be_evaluated_is_refused_by_its_path() {
        for (options, path) in [
            (r#"{"view": {"operations": [{"name": "Sync"}]}}"#, "view.operations[0].name"),
            (r#"{"actions": [{"name": "go", "when": "self.a =="}]}"#, "actions[0].when"),
            (r#"{"actions": [{"name": "go", "operation": "starts"}]}"#, "actions[0].operation"),
        ] {
            assert!(check_declared(&parse(options).unwrap()).unwrap_err().starts_with(path), "{options}");
        }
    }
}
