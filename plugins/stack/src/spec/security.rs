//! Security contexts that pass the `restricted` Pod Security level, and what a Stack may change in them.

use serde_json::{Map, Value, json};

use crate::stack::items;
use crate::trouble::Trouble;

const USER: u32 = 1000;
const CAPABILITY: &str = "NET_BIND_SERVICE";

#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub struct SecurityContext(Map<String, Value>);

pub fn of_pod(assigned_user_ids: bool, given: &SecurityContext) -> Value {
    let mut context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    if !assigned_user_ids {
        for field in ["runAsUser", "runAsGroup", "fsGroup"] {
            context[field] = json!(USER);
        }
    }
    given.lay_over(&mut context);
    context
}

pub fn of_container<'a>(given: impl Iterator<Item = &'a SecurityContext>) -> Value {
    let mut context = json!({"allowPrivilegeEscalation": false, "capabilities": {"add": [CAPABILITY]}});
    for each in given {
        each.lay_over(&mut context);
    }
    context["capabilities"]["drop"] = json!(["ALL"]);
    context
}

impl SecurityContext {
    pub fn check(&self, path: &str) -> Result<(), Trouble> {
        match self.0.iter().find(|(field, value)| !value.is_null() && !is_restricted(field, value)) {
            Some((field, value)) => Err(Trouble::Spec(format!(
                "{path}.securityContext.{field} cannot be {value}, since the Pod must pass the `restricted` Pod \
                 Security level; remove it"
            ))),
            None => Ok(()),
        }
    }

    /// A null takes a field away, as in a merge patch, unless the level needs it.
    fn lay_over(&self, context: &mut Value) {
        for (field, value) in &self.0 {
            if !value.is_null() {
                context[field] = value.clone();
            } else if let ("runAsUser" | "runAsGroup" | "fsGroup", Some(fields)) =
                (field.as_str(), context.as_object_mut())
            {
                fields.remove(field);
            }
        }
    }
}

fn is_restricted(field: &str, value: &Value) -> bool {
    match field {
        "runAsUser" => value.as_u64() > Some(0),
        "runAsNonRoot" => value == true,
        "allowPrivilegeEscalation" | "privileged" => value == false,
        "capabilities" => value.is_object() && items(&value["add"]).iter().all(|added| added == CAPABILITY),
        "seccompProfile" | "appArmorProfile" => value["type"] == "RuntimeDefault" || value["type"] == "Localhost",
        "seLinuxOptions" => value.as_object().is_some_and(|options| options.keys().all(|key| key == "level")),
        "runAsGroup" | "fsGroup" | "fsGroupChangePolicy" | "supplementalGroups" | "readOnlyRootFilesystem" => true,
        _ => false,
    }
}
