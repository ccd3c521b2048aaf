//! A `.jsonnet` file in a folder of manifests, evaluated by the `jsonnet` tool.

use serde_json::{Value, json};

use super::tool::Run;
use super::{Checkout, normalize};
use crate::trouble::Trouble;

/// `file` is relative to the source's folder.
pub fn evaluate(checkout: &Checkout, file: &str) -> Result<Vec<Value>, Trouble> {
    // Argo CD passes the file over, which would prune its objects.
    checkout.app.config.inherited.require("jsonnet.enable").map_err(Trouble::spec)?;
    let options = json!(checkout.source.directory.jsonnet).as_object().cloned().unwrap_or_default();
    let mut run = Run::new("jsonnet", checkout, &options)?;
    run.arguments.insert("file".into(), file.into());
    let bodies: Vec<Value> = run.output(checkout)?;
    for (index, body) in bodies.iter().enumerate() {
        if let Err(why) = normalize::check(body) {
            // The form that Tanka and `jsonnet -m` take.
            let is_nested = body["kind"].is_null() && body["apiVersion"].is_null();
            let remedy =
                if is_nested { "; if its fields are the objects, list them with std.objectValues" } else { "" };
            return Err(Trouble::content(format!("object {}: {why}{remedy}", index + 1)));
        }
    }
    Ok(bodies)
}
