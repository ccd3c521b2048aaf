//! What `wasmop action` can ask of a Stack.

use serde_json::{Value, json};

use crate::record::Record;
use crate::stack::Stack;

pub fn declarations() -> Value {
    json!([
        {"name": "run", "description": "Run again, on the branch's latest commit", "arguments": [
            {"name": "unlock", "type": "boolean", "description": "First clear a lock that a killed update left behind"},
        ]},
        {"name": "cancel", "description": "Stop the current run once Pulumi has finished its current steps"},
    ])
}

/// The error is why the pending action is refused.
pub fn take(stack: &mut Stack, record: &mut Record) -> Result<(), String> {
    let Some(action) = stack.context.action() else { return Ok(()) };
    let unlock = action.arguments.get("unlock").is_some_and(|unlock| unlock == true);
    match (action.name.as_str(), &mut record.current) {
        ("cancel", Some(run)) => run.cancelled = true,
        ("cancel", None) => return Err("no run is in progress".into()),
        ("run", Some(run)) if unlock => {
            return Err(format!("the lock may be that of the Job {}; wait for it, or cancel it", run.name));
        }
        ("run", _) => (stack.request, record.unlock) = (action.id.clone(), unlock),
        (other, _) => return Err(format!("there is no action {other}")),
    }
    Ok(())
}
