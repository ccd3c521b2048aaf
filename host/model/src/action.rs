//! Actions: a user asks through an annotation on the parent, and the host answers through another.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::interface::options::{Action, ArgumentType, DeclaredAction};
use crate::{json, marks};

const VERSION: u32 = 1;

/// The `wasmop.dev/action-result` annotation.
#[derive(Serialize, Deserialize)]
pub struct ActionResult {
    v: u32,
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
}

/// The text of the `wasmop.dev/action` annotation.
pub fn request_annotation(action: &Action) -> String {
    json!({"v": VERSION, "id": action.id, "name": action.name, "arguments": action.arguments}).to_string()
}

/// The action that the parent asks for, if it is one that the plugin declares. Any other is refused at once.
pub fn pending(parent: &mut Value, declared: &[DeclaredAction]) -> Option<Action> {
    let text = parent["metadata"]["annotations"][marks::ACTION].as_str()?;
    let request: Value = serde_json::from_str(text).unwrap_or_default();
    let checked = match Action::deserialize(&request) {
        Ok(_) if request["v"].as_u64() > Some(VERSION.into()) => {
            Err("the request is from a later wasmop; upgrade the host".into())
        }
        Ok(action) => check(action, declared),
        Err(_) => Err(format!("the annotation {} must be JSON with an id and a name", marks::ACTION)),
    };
    checked.map_err(|refusal| answer(parent, json::text(&request["id"]), Some(refusal))).ok()
}

pub fn answer(parent: &mut Value, id: &str, refused: Option<String>) {
    marks::set_annotation(parent, marks::ACTION, None);
    marks::set_annotation(
        parent,
        marks::ACTION_RESULT,
        Some(json!(ActionResult { v: VERSION, id: id.into(), refused }).to_string()),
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
